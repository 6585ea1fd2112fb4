"""How a corpus's training texts use their words: which are names, and which negations deny."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from trainable.corpus.prepared import Corpus
from trainable.corpus.records import RECORDS, lexicon_of
from trainable.metrics.facts.denial import NEGATIONS
from trainable.metrics.facts.english import common_words, is_common
from trainable.metrics.facts.lexicon import Lexicon, Usage, lacks_usage
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.names import capitalised_words
from trainable.metrics.facts.phrases import field_words, plain_words
from trainable.metrics.scripts import is_english
from trainable.metrics.text import Fact, Record, tokenise_written

Train = Mapping[Record, Sequence[str]]

SAMPLE = 3_000
"""The most texts that are matched to learn one thing."""
FEWEST_INPUTS = 3
"""A habit shows in at least so many inputs."""
MOST_FREE_CAPITALS = 0.1
"""The share of the words outside values that may have a capital, if capitals are to mark names."""
NEGATING_SHARE = 0.3

_WORD = re.compile(r"[^\W\d_]\w*(?:'\w+)*")


def with_usage(lexicon: Lexicon, train: Train, written_fields: Collection[str]) -> Lexicon:
    """written_fields: those that a facts.toml describes. If it turns one off, that stays off."""
    usage = _word_usage(lexicon, train)
    unchecked = [name for name, wording in lexicon.fields.items() if not wording.checked]
    hopeful = replace(usage, respelt_fields=sorted(set(unchecked).difference(written_fields)))
    matcher = Matcher(replace(lexicon, usage=hopeful))
    negating_facts, idioms = _harmless_negations(matcher, train)
    usage = replace(
        usage,
        idioms=idioms,
        negating_facts=negating_facts,
        respelt_fields=_mostly_said(matcher, hopeful.respelt_fields, train),
    )
    return replace(lexicon, usage=usage)


def current_lexicon(corpus: Corpus) -> dict[str, Any] | None:
    """A prepared corpus's lexicon. An earlier release's learns its usage from the stored texts."""
    if not lacks_usage(corpus.lexicon):
        return corpus.lexicon
    train: dict[Record, list[str]] = {}
    for record, texts in RECORDS.background(corpus).training_inputs():
        train.setdefault(record, []).extend(texts)
    lexicon = lexicon_of(corpus.lexicon)
    # It does not say who turned a field off, and a user's choice must stand.
    return with_usage(lexicon, train, lexicon.fields).to_json()


def _word_usage(lexicon: Lexicon, train: Train) -> Usage:
    """Sort the training words by how many inputs' texts have them, and with what letter.

    A word is free where the input does not have it.
    """
    in_values = Counter[str]()
    capital = Counter[str]()
    free_capital = Counter[str]()
    free_small = Counter[str]()
    for record, references in train.items():
        text = "\n".join(references).replace("’", "'")
        own = set(_record_words(record))
        capitals = capitalised_words(text)
        small = _small_words(text)
        in_values.update(own & (capitals | small))
        capital.update(capitals)
        free_capital.update(capitals - own)
        free_small.update(small - own)

    english = is_english(islice(chain.from_iterable(train.values()), SAMPLE))
    free_words = free_capital.total() + free_small.total()
    capitals_mark_names = english or free_capital.total() <= MOST_FREE_CAPITALS * free_words
    habit = max(FEWEST_INPUTS, len(train) // 100)
    names = set()
    for word in in_values.keys() | capital.keys():
        if capital:
            is_name = (
                capital[word] > 2 * free_small[word] and free_capital[word] >= free_small[word]
            )
            is_name &= capitals_mark_names or in_values[word] > free_capital[word]
        else:
            is_name = english and in_values[word] > 2 * free_small[word] and not is_common(word)
        # Texts about games may say "ESRB" unasked, and all may say "I".
        is_habit = free_capital[word] >= max(habit, in_values[word] / 2)
        if is_name and not is_habit and len(word) > 1:
            names.add(word)
    titles = capital.keys() - names
    words = (free_small.keys() | in_values.keys()) - names - titles - common_words()
    return Usage(english, capitals_mark_names, sorted(names), sorted(titles), sorted(words))


def _small_words(text: str) -> set[str]:
    """The words that the text writes without a capital."""
    words = _WORD.findall(" ".join(set(text.split())))
    return {word.removesuffix("'s") for word in words if word.islower()}


def _record_words(record: Record) -> Iterator[str]:
    for field, value in record:
        yield from plain_words(field_words(field))
        yield from plain_words(value)


def _harmless_negations(matcher: Matcher, train: Train) -> tuple[list[list[str]], list[str]]:
    """The facts and the wordings with which references negate what their records say.

    References are taken to be right, so these deny nothing: "I have not played Moth".
    """
    texts_with = Counter[Fact]()
    negated_with = Counter[Fact]()
    found: list[tuple[Record, set[str]]] = []
    for record, text in _sample(train, 2 * SAMPLE):
        texts_with.update(record)
        if NEGATIONS.isdisjoint(text.lower().split()):
            continue
        if wordings := matcher.denied_wordings(record, tokenise_written(text)):
            negated_with.update(record)
            found.append((record, wordings))
    negating = set()
    for fact, count in negated_with.items():
        if count >= max(2 * FEWEST_INPUTS, NEGATING_SHARE * texts_with[fact]):
            negating.add(fact)
    uses = Counter[str]()
    for record, wordings in found:
        if negating.isdisjoint(record):
            uses.update(wordings)
    idioms = [wording for wording, count in uses.items() if wording and count >= FEWEST_INPUTS]
    return sorted(map(list, negating)), sorted(idioms)


def _mostly_said(matcher: Matcher, fields: Sequence[str], train: Train) -> list[str]:
    """Those of the fields whose facts the references say at least half of the time."""
    if not fields:
        return []
    facts = Counter[str]()
    missing = Counter[str]()
    for record, text in _sample(train, SAMPLE):
        found = matcher.check(record, tokenise_written(text))
        facts.update(field for field, _ in found.facts)
        missing.update(field for field, _ in found.missing)
    return [field for field in fields if facts[field] >= max(1, 2 * missing[field])]


def _sample(train: Train, size: int) -> list[tuple[Record, str]]:
    """At most so many texts with their records, evenly spaced."""
    pairs = []
    for record, references in train.items():
        pairs += [(record, text) for text in references]
    return pairs[:: len(pairs) // size + 1]
