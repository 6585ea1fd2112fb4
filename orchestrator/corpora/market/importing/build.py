"""Pairing comments with the prices known at their times, and splitting them by time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from orchestrator.corpora.market import english
from orchestrator.corpora.market.features import Scalings, find_statistics
from orchestrator.corpora.market.importing.amounts import Amount
from orchestrator.corpora.market.importing.comments import Comment
from orchestrator.corpora.market.importing.dates import find_zone, given_time
from orchestrator.corpora.market.importing.inputs import (
    Histories,
    as_minutes,
    examples,
    faults,
    input_widths,
    previous_closes,
)
from orchestrator.corpora.market.importing.recipe import EXACT, WHOLE, Recipe
from orchestrator.corpora.market.importing.tally import RowTally
from orchestrator.corpora.market.importing.words import Tokeniser
from orchestrator.corpora.market.tags import is_tag
from trainable.corpus.prepared import SPLITS, Corpus, Sample, checked_sentence, period
from trainable.corpus.spelling import learn_spellings
from trainable.errors import InputError
from trainable.metrics.text import Tokens
from trainable.settings import MAX_TOKENS

TRAIN_SHARE = 0.8
VALID_SHARE = 0.1
FEWEST_ROUNDED = 0.05
"""Writers are taken to round to the nearest if only that explains this share of their amounts."""


class PricedComment(NamedTuple):
    comment: Comment
    price: float
    """The target's latest price at the comment's time."""
    close: float
    """The close from which that price has moved."""


class Sentence(NamedTuple):
    time: float
    """Unix time."""
    tokens: Tokens
    text: str
    tagged: list[Amount]


def build_corpus(
    histories: Histories, sentences: list[Sentence], cuts: Sequence[int], recipe: Recipe
) -> Corpus:
    """cuts: the positions of the first validation sentence and the first test one."""
    spans = pairwise([0, *cuts, len(sentences)])
    parts = {name: sentences[start:end] for name, (start, end) in zip(SPLITS, spans, strict=True)}
    train = parts["train"]
    scalings = _scalings(histories, train)

    # The other languages keep their case and their spaces in their tokens.
    is_english = recipe.language == "en"

    def labelled(part: list[Sentence]) -> Iterator[Sample]:
        seen = Counter[str]()
        inputs = examples(histories, scalings, [each.time for each in part], recipe.timezone)
        for example, sentence in zip(inputs, part, strict=True):
            seen[example.id] += 1
            suffix = f"#{seen[example.id]}" if seen[example.id] > 1 else ""
            yield example._replace(
                id=example.id + suffix,
                references=[sentence.tokens],
                written=[sentence.text] if is_english else [],
            )

    splits = {name: labelled(part) for name, part in parts.items()}
    corpus = Corpus.of("imported", input_widths(histories), splits, has_hours=True)
    periods = {}
    for name, part in parts.items():
        periods[name] = period(datetime.fromtimestamp(each.time, UTC) for each in part)
    spacing = english.learn_spacing(each.text for each in train) if is_english else None
    return replace(
        corpus,
        periods=periods,
        scalings=scalings,
        recipe=recipe._replace(grouped=_is_grouped(train), spacing=spacing).as_dict(),
        spellings=_spellings(train) if is_english else [],
    )


def _scalings(histories: Histories, train: list[Sentence]) -> Scalings:
    """How each view is scaled, by the statistics of the training period alone."""
    first, last = as_minutes([train[0].time, train[-1].time]).tolist()
    scalings: Scalings = {}
    for name, history in histories.items():
        by_window = find_statistics(history.bars, history.closes, last, first)
        for window, statistics in by_window.items():
            scalings |= statistics.scalings(name, window)
    return scalings


def _tagged_amounts(sentences: list[Sentence]) -> list[Amount]:
    return list(chain.from_iterable(each.tagged for each in sentences))


def _is_grouped(sentences: list[Sentence]) -> bool:
    """Whether the comments mostly write 4,512 rather than 4512."""
    large = [amount for amount in _tagged_amounts(sentences) if amount.value >= 1000]
    return 2 * sum("," in amount.digits for amount in large) >= len(large)


def _spellings(sentences: list[Sentence]) -> list[str]:
    # Normalised as the tokens were, or S&P’s would not be found as a spelling of s&p's.
    nothing = np.zeros(0)
    return learn_spellings(
        Sample("", nothing, 0, nothing, [each.tokens], written=[english.normalised(each.text)])
        for each in sentences
    )


def priced_comments(
    comments: list[Comment], histories: Histories, tally: RowTally
) -> list[PricedComment]:
    """The comments that the prices can describe. The others are counted as dropped."""
    target = next(iter(histories.values()))
    times = as_minutes([each.time for each in comments])
    latest = target.finest.at(times).tolist()
    previous = previous_closes(target, times)
    priced = []
    for index, fault in enumerate(faults(histories, times)):
        if fault:
            tally.drop(fault, [comments[index].row])
        else:
            close = float(target.closes.prices[previous[index]])
            priced.append(PricedComment(comments[index], latest[index], close))
    return priced


def settle_amounts(priced: list[PricedComment], recipe: Recipe) -> str:
    """EXACT if the comments have decimals or round to the nearest, and otherwise WHOLE."""
    inexact = {}
    for amounts in (EXACT, WHOLE):
        tokeniser = Tokeniser(recipe.language, recipe.unit, recipe.tolerance, amounts)
        tagged: list[Amount] = []
        for comment, price, close in priced:
            tagged += tokeniser.tagged(comment.text, price, close)
        if any(amount.places for amount in tagged):
            return EXACT
        inexact[amounts] = sum(amount.tag_value != amount.value for amount in tagged)
    # A few amounts are explained by chance, where a writer saw a slightly earlier price.
    explained = inexact[WHOLE] - inexact[EXACT]
    return EXACT if explained > max(inexact[EXACT], FEWEST_ROUNDED * len(tagged)) else WHOLE


def tagged_sentences(
    priced: list[PricedComment], recipe: Recipe, tally: RowTally
) -> list[Sentence]:
    """The comments as tokens, by time and then by text, so that the file's order has no effect."""
    tokeniser = Tokeniser(recipe.language, recipe.unit, recipe.tolerance, recipe.amounts)
    sentences = []
    for (time, text, row), price, close in priced:
        tokens = tokeniser(text, price, close)
        if len(tokens) > MAX_TOKENS:
            tally.drop("too long", [row])
        else:
            tagged = tokeniser.tagged(text, price, close)
            sentences.append(Sentence(time, checked_sentence(tokens, f"row {row}"), text, tagged))
    return sorted(sentences)


def number_counts(sentences: list[Sentence]) -> dict[str, Any]:
    """What became of the comments' numbers."""
    words = list(chain.from_iterable(each.tokens for each in sentences))
    tagged = _tagged_amounts(sentences)
    by_places = Counter(amount.places for amount in tagged)
    return {
        "tags": sum(map(is_tag, words)),
        "tags_by_decimals": {str(places): by_places[places] for places in sorted(by_places)},
        "inexact_tags": sum(amount.tag_value != amount.value for amount in tagged),
        "other_numbers": sum(word[0].isdecimal() for word in words),
    }


def cuts_by_share(
    sentences: list[Sentence], histories: Histories, path: Path, tally: RowTally
) -> list[int]:
    """Where validation and test start: between trading days, so that no day is in two splits."""
    target = next(iter(histories.values()))
    times = as_minutes([each.time for each in sentences])
    starts = np.flatnonzero(np.diff(previous_closes(target, times))) + 1
    if len(starts) < 2:
        raise InputError(
            f"{path}: the comments that can be used are about fewer than three trading days. "
            f"{tally} Give more, check --timezone, or split with --valid-from and --test-from."
        )
    valid = np.abs(starts[:-1] - TRAIN_SHARE * len(times)).argmin()
    later = starts[valid + 1 :]
    test = np.abs(later - (TRAIN_SHARE + VALID_SHARE) * len(times)).argmin()
    return [int(starts[valid]), int(later[test])]


def cuts_at(
    sentences: list[Sentence], valid_from: str | None, test_from: str | None, timezone: str
) -> list[int]:
    """The positions of the first sentences at or after these two times."""
    if not (valid_from and test_from):
        raise InputError("Give both --valid-from and --test-from, or neither.")
    stamps = [given_time(valid_from, "--valid-from"), given_time(test_from, "--test-from")]
    starts = [stamp.instants(find_zone(timezone))[0] for stamp in stamps]
    cuts: list[int] = np.searchsorted([each.time for each in sentences], starts).tolist()
    for name, size in zip(SPLITS, np.diff([0, *cuts, len(sentences)]), strict=True):
        if size <= 0:
            raise InputError(
                f"--valid-from {valid_from} --test-from {test_from}: no comment is left for "
                f"{name}. Give two times, in order, within the comments' own."
            )
    return cuts
