"""One import, from its settings to the corpus's folder and a summary of what became of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.corpora.market.importing.build import (
    build_corpus,
    cuts_at,
    cuts_by_share,
    number_counts,
    priced_comments,
    settle_amounts,
    tagged_sentences,
)
from orchestrator.corpora.market.importing.comments import CommentFile, read_comments
from orchestrator.corpora.market.importing.history import PriceHistory, known_prices
from orchestrator.corpora.market.importing.markets import SeriesOptions, describe, settle_clock
from orchestrator.corpora.market.importing.prices import read_quotes
from orchestrator.corpora.market.importing.recipe import (
    ALL,
    COMMENTS,
    PerFile,
    PriceFormat,
    Recipe,
    SeriesSource,
    by_name,
    chosen,
    for_each,
    price_formats,
    series_names,
)
from orchestrator.corpora.market.importing.words import settle_unit
from orchestrator.outputs import new_folder
from trainable.corpus.prepared import Split
from trainable.corpus.storage import write_corpus_files
from trainable.drafts import write_json
from trainable.errors import InputError
from trainable.files import refuse_url


@dataclass(frozen=True, kw_only=True)
class ImportSettings:
    """The flags of `data import`. A `PerFile` is one value, or values by the name of a series."""

    prices: Mapping[str, Path | str]
    """Each series' file, by its name. The comments describe the first."""
    comments: Path | str
    timezone: str | Mapping[str, str]
    """The zone of times that have no offset."""
    language: str = "en"
    """How comments are split into tokens: en, ja or split."""
    time_column: str = "time"
    text_column: str = "text"
    comment_time: str | None = None
    """The time of day of comments that have only a date."""
    close: PerFile = None
    """A series' closing time. One without a name is the first series'."""
    bar_time: PerFile = None
    """Whether a bar's time marks its start or its end."""
    price_column: PerFile = None
    date_order: PerFile = None
    decimal: PerFile = None
    encoding: PerFile = None
    unit: str | None = None
    """Only amounts in this unit become tags."""
    tolerance: float | None = None
    """How far an amount may be from its tag's value."""
    amounts: str | None = None
    """Whether tags are whole or exact. Default: as the comments are."""
    valid_from: str | None = None
    test_from: str | None = None


class _PriceFile(NamedTuple):
    """One series' file, with the user's options for it."""

    path: Path
    format: PriceFormat
    encoding: str | None
    options: SeriesOptions


class _Series(NamedTuple):
    """One series, once it is read."""

    history: PriceHistory
    source: SeriesSource
    summary: dict[str, Any]
    notes: list[str]


def run_import(settings: ImportSettings, out: Path | str) -> dict[str, Any]:
    """Write the corpus to the new folder `out`, and give what `data import --json` prints."""
    refuse_url(out)
    language = chosen("--language", settings.language)
    amounts = None if settings.amounts is None else chosen("--amounts", settings.amounts)
    if settings.tolerance is not None and not settings.tolerance >= 0:
        raise InputError(f"--tolerance {settings.tolerance}: give 0 or more.")
    timezone, comment_file, price_files = _files(settings)

    with new_folder(Path(out)) as folder:
        comments, tally, notes = read_comments(comment_file)
        unit = settle_unit(settings.unit, language, [comment.text for comment in comments])
        series = {}
        for name, file in price_files.items():
            series[name] = _read_series(name, file, timezone)
            notes += series[name].notes
        histories = {name: each.history for name, each in series.items()}
        sources = {name: each.source for name, each in series.items()}

        recipe = Recipe(timezone, language, unit, settings.tolerance, sources)
        priced = priced_comments(comments, histories, tally)
        recipe = recipe._replace(amounts=amounts or settle_amounts(priced, recipe))
        sentences = tagged_sentences(priced, recipe, tally)
        if settings.valid_from or settings.test_from:
            cuts = cuts_at(sentences, settings.valid_from, settings.test_from, timezone)
        else:
            cuts = cuts_by_share(sentences, histories, comment_file.path, tally)
        corpus = build_corpus(histories, sentences, cuts, recipe)
        summary = {
            "fingerprint": corpus.fingerprint,
            "prices": {name: each.summary for name, each in series.items()},
            "comments": tally.as_dict(),
            "notes": notes,
            "amounts": recipe.amounts,
            **number_counts(sentences),
            "splits": {name: _span(split) for name, split in corpus.splits.items()},
        }
        write_corpus_files(corpus, folder)
        write_json(folder / "import.json", summary)
    return summary


def _files(settings: ImportSettings) -> tuple[str, CommentFile, dict[str, _PriceFile]]:
    """The corpus's zone, and each file with the options that apply to it. No file is read yet."""
    names = series_names(settings.prices)
    every = [*names, COMMENTS]
    zones = by_name("--timezone", settings.timezone, every)
    if ALL not in zones:
        raise InputError("--timezone: give the comments' zone too, with no NAME=.")
    closes = by_name("--close", settings.close, names)
    if ALL in closes:
        closes.setdefault(names[0], closes[ALL])
    bar_times = for_each("--bar-time", settings.bar_time, names)
    formats = price_formats(every, settings.price_column, settings.date_order, settings.decimal)
    encodings = for_each("--encoding", settings.encoding, every)

    comment_file = CommentFile(
        path=Path(settings.comments),
        time_column=settings.time_column,
        text_column=settings.text_column,
        timezone=zones.get(COMMENTS, zones[ALL]),
        date_order=formats[COMMENTS].date_order,
        comment_time=settings.comment_time,
        encoding=encodings[COMMENTS],
    )
    price_files = {}
    for name, path in settings.prices.items():
        options = SeriesOptions(
            zone=zones.get(name),
            close=closes.get(name),
            bar_time=bar_times[name],
            is_target=name == names[0],
        )
        price_files[name] = _PriceFile(Path(path), formats[name], encodings[name], options)
    return zones[ALL], comment_file, price_files


def _read_series(name: str, file: _PriceFile, timezone: str) -> _Series:
    quotes = read_quotes(name, file.path, file.format, file.encoding)
    clock = settle_clock(name, quotes, file.options, timezone)
    history = known_prices(quotes, clock)
    source = SeriesSource(quotes.format, clock, history.minutes)
    assumed = f"{describe(name, source)} {quotes.columns}"
    return _Series(history, source, quotes.tally.as_dict() | {"note": assumed}, quotes.notes)


def _span(split: Split) -> dict[str, Any]:
    return {"comments": len(split.ids), "from": str(split.ids[0]), "to": str(split.ids[-1])}
