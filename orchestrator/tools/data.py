"""Working with a corpus outside a study: describing, simulating and importing one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.corpora.kinds import kind_named
from orchestrator.corpora.market import alignment
from orchestrator.corpora.market.importing.build import (
    build_corpus,
    cuts_at,
    cuts_by_share,
    number_counts,
    priced_comments,
    settle_amounts,
    tagged_sentences,
)
from orchestrator.corpora.market.importing.comments import CommentColumns, read_comments
from orchestrator.corpora.market.importing.history import known_prices
from orchestrator.corpora.market.importing.markets import Told, describe, settle_clock
from orchestrator.corpora.market.importing.prices import read_quotes
from orchestrator.corpora.market.importing.recipe import (
    ALL,
    COMMENTS,
    PerFile,
    Recipe,
    SeriesSource,
    by_name,
    chosen,
    for_each,
    series_names,
    spellings,
)
from orchestrator.corpora.market.importing.words import settle_unit
from orchestrator.corpora.market.simulator import Simulation
from orchestrator.corpora.settings import SIMULATED, DataSettings
from orchestrator.outputs import new_folder
from orchestrator.report.tables.corpus import split_counts
from orchestrator.study.schema import checked
from orchestrator.tools.rules.coverage import corpus_and_table
from trainable.corpus.records import matcher_of
from trainable.corpus.storage import write_corpus_files
from trainable.errors import InputError
from trainable.files import as_meant, read_json_lines, refuse_url, write_json


def corpus_stats(
    source: Path | str = SIMULATED, rules: str | Path | None = None, *, language: str | None = None
) -> dict[str, Any]:
    """The paper's Table 2 for a corpus. The rule table defaults to its own."""
    corpus, _, table = corpus_and_table(DataSettings(str(source), language=language), rules)
    return {
        "kind": corpus.kind,
        "simulated": kind_named(corpus.kind).is_simulated,
        "fingerprint": corpus.fingerprint,
        "training_words": len(corpus.frequent_words(1)),
        "splits": split_counts(corpus, table.terms(matcher_of(corpus.lexicon))),
        "notes": corpus.notes,
    }


def simulate_corpus(folder: Path | str, *, scale: float = 1.0, seed: int = 0) -> None:
    """Write the simulated corpus in the authors' format. It never replaces a real one."""
    scale = checked("data.scale", scale, "--scale")
    seed = checked("data.seed", seed, "--seed")
    for path in (as_meant(folder) / name for name in alignment.FILES.values()):
        first = next(read_json_lines(path), None) if path.is_file() else None
        if first and not alignment.is_simulated(first[1]):
            raise InputError(
                f"{path}: this is not simulated data. Choose another folder with --out."
            )
    Simulation(scale, seed).write(Path(folder))


def import_corpus(
    prices: Mapping[str, Path | str],
    comments: Path | str,
    *,
    out: Path | str,
    timezone: str | Mapping[str, str],
    language: str = "en",
    time_column: str = "time",
    text_column: str = "text",
    comment_time: str | None = None,
    close: PerFile = None,
    bar_time: PerFile = None,
    price_column: PerFile = None,
    date_order: PerFile = None,
    decimal: PerFile = None,
    unit: str | None = None,
    tolerance: float | None = None,
    valid_from: str | None = None,
    test_from: str | None = None,
    encoding: PerFile = None,
    amounts: str | None = None,
) -> dict[str, Any]:
    """Write a corpus of comments on the first series, and say what became of every row.

    An option about files is one value, or a mapping by series in which "" stands for the rest.
    The result's "notes" are to be shown: they name an encoding other than UTF-8, for one.
    """
    refuse_url(out)
    names = series_names(prices)
    language = chosen("--language", language)
    amounts = None if amounts is None else chosen("--amounts", amounts)
    zones = by_name("--timezone", timezone, [*names, COMMENTS])
    if ALL not in zones:
        raise InputError("--timezone: give the comments' zone too, with no NAME=.")
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"--tolerance {tolerance}: give 0 or more.")
    closes = by_name("--close", close, names)
    bar_times = for_each("--bar-time", bar_time, names)
    spelled = spellings([*names, COMMENTS], price_column, date_order, decimal)
    encodings = for_each("--encoding", encoding, [*names, COMMENTS])

    with new_folder(Path(out)) as folder:
        written, account, notes = read_comments(
            Path(comments),
            CommentColumns(time_column, text_column),
            zones.get(COMMENTS, zones[ALL]),
            spelled[COMMENTS].date_order,
            comment_time,
            encodings[COMMENTS],
        )
        unit = settle_unit(unit, language, [comment.text for comment in written])
        histories = {}
        sources = {}
        files = {}
        for name in names:
            is_target = name == names[0]
            quotes = read_quotes(name, Path(prices[name]), spelled[name], encodings[name])
            notes += quotes.notes
            closing = closes.get(name, closes.get(ALL) if is_target else None)
            told = Told(zones.get(name), closing, bar_times[name])
            clock = settle_clock(name, quotes, told, zones[ALL], is_target)
            histories[name] = known_prices(quotes, clock)
            sources[name] = SeriesSource(quotes.spelling, clock, histories[name].minutes)
            assumed = f"{describe(name, sources[name])} {quotes.columns}"
            files[name] = quotes.account.as_dict() | {"note": assumed}

        recipe = Recipe(zones[ALL], language, unit, tolerance, sources)
        priced = priced_comments(written, histories, account)
        recipe = recipe._replace(amounts=amounts or settle_amounts(priced, recipe))
        sentences = tagged_sentences(priced, recipe, account)
        if valid_from or test_from:
            cuts = cuts_at(sentences, valid_from, test_from, recipe.timezone)
        else:
            cuts = cuts_by_share(sentences, histories, Path(comments), account)
        corpus = build_corpus(histories, sentences, cuts, recipe)
        summary = {
            "fingerprint": corpus.fingerprint,
            "prices": files,
            "comments": account.as_dict(),
            "notes": notes,
            "amounts": recipe.amounts,
            **number_counts(sentences),
            "splits": {
                name: {"comments": len(part.ids), "from": str(part.ids[0]), "to": str(part.ids[-1])}
                for name, part in corpus.splits.items()
            },
        }
        write_corpus_files(corpus, folder)
        write_json(folder / "import.json", summary)
    return summary
