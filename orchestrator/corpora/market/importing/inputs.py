"""A model's inputs at given times. An import and `generate` both get them here."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from orchestrator.corpora.market.alignment import model_inputs
from orchestrator.corpora.market.features import WINDOWS, Scalings, Statistics, is_padded, views
from orchestrator.corpora.market.importing.dates import find_zone, given_time
from orchestrator.corpora.market.importing.history import PriceHistory, known_prices
from orchestrator.corpora.market.importing.prices import read_quotes
from orchestrator.corpora.market.importing.recipe import (
    PriceFiles,
    PriceFormat,
    Recipe,
    by_name,
    for_each,
    price_formats,
)
from trainable.corpus.prepared import Floats, Indices, Sample, Split
from trainable.errors import InputError

MAX_AGE_DAYS = 14
"""No holiday is longer, so a price that is older than this comes before a hole in its file."""
CHUNK = 2_000
"""Times whose windows are in memory at once."""

Histories = Mapping[str, PriceHistory]
"""Each series' prices, by its name. The first series is the target."""


def input_widths(histories: Histories) -> dict[str, int]:
    """The width of each list that the model reads. Daily closes have no short window."""
    widths = {}
    for key, width in model_inputs(histories).items():
        name, _, view = key.rpartition("___")
        if view.endswith("_long") or histories[name].bars:
            widths[key] = width
    return widths


def as_minutes(seconds: Sequence[float]) -> Indices:
    return np.asarray(np.array(seconds) // 60, np.int64)


def faults(histories: Histories, times: Indices) -> list[str]:
    """For each time, why the prices cannot describe it, or "" if they can."""
    found = np.full(len(times), "", object)
    for name, history in reversed(list(histories.items())):
        newest = history.finest.newest(times)
        is_old = times - history.finest.times[newest] > MAX_AGE_DAYS * 24 * 60
        found[is_old] = f"over {MAX_AGE_DAYS} days after a price of {name}"
        found[history.closes.newest(times) < 0] = f"before the first close of {name}"
    name, target = next(iter(histories.items()))
    found[times >= target.end] = f"after the prices of {name} end"
    found[previous_closes(target, times) < 0] = f"before {name} has a previous close"
    return list(found)


def previous_closes(target: PriceHistory, times: Indices) -> Indices:
    """The position of the close against which the latest price at each time has moved."""
    newest = target.finest.newest(times)
    previous = target.closes.newest(target.finest.times[newest] - 1)
    return np.where(newest < 0, -1, previous)


def examples(
    histories: Histories, scalings: Scalings, seconds: Sequence[float], timezone: str
) -> Iterator[Sample]:
    """The input at each Unix time. Its `prices` are the target's windows and previous close."""
    zone = find_zone(timezone)
    keys = input_widths(histories)
    target_name, target = next(iter(histories.items()))
    for start in range(0, len(seconds), CHUNK):
        part = seconds[start : start + CHUNK]
        times = as_minutes(part)
        lists = _all_views(histories, scalings, times)
        short = lists.get(f"{target_name}___raw_short", np.zeros((len(part), WINDOWS["short"])))
        previous = target.closes.prices[previous_closes(target, times)]
        prices = np.column_stack([short, lists[f"{target_name}___raw_long"], previous])
        features = np.hstack([lists[key] for key in keys])
        for row, instant in enumerate(part):
            moment = datetime.fromtimestamp(instant, zone)
            name = moment.isoformat(timespec="seconds")
            yield Sample(name, features[row], moment.hour, prices[row], [])


def _all_views(histories: Histories, scalings: Scalings, times: Indices) -> dict[str, Floats]:
    """Every `<series>___<view>_<window>`, each (times, window)."""
    lists = {}
    for name, history in histories.items():
        windows = WINDOWS if history.bars else ["long"]
        statistics = {each: Statistics.from_scalings(scalings, name, each) for each in windows}
        for view, values in views(history.bars, history.closes, times, statistics).items():
            lists[f"{name}___{view}"] = values
    return lists


def inputs_at(files: PriceFiles, recipe: Recipe, scalings: Scalings) -> Split:
    """A trained model's inputs at the files' times, or else at the target's latest price."""
    given = {name: str(path) for name, path in files.prices.items()}
    paths = by_name("--prices", given, recipe.series)
    histories = _read_histories(files, paths, recipe)
    seconds = [_instant(each, recipe.timezone) for each in files.times]
    if not seconds:
        seconds = [60.0 * histories[recipe.target].finest.times.max(initial=0)]
    minutes = as_minutes(seconds)
    for instant, fault in zip(seconds, faults(histories, minutes), strict=True):
        if fault:
            moment = datetime.fromtimestamp(instant, find_zone(recipe.timezone))
            raise InputError(f"{moment} is {fault}. Give another --time, or more prices.")
    for name, history in histories.items():
        if is_padded(history.bars, history.closes, minutes):
            files.notice(
                f"{paths[name]} starts too late to fill the model's windows, so zeros stand for "
                f"earlier prices. Give {WINDOWS['long'] + 1} trading days before the first time."
            )
    return Split.of(examples(histories, scalings, seconds, recipe.timezone), {})


def _read_histories(files: PriceFiles, paths: Mapping[str, str], recipe: Recipe) -> Histories:
    """Read each of the recipe's series as it was imported, unless the user says otherwise."""
    names = list(recipe.series)
    formats = price_formats(names, files.price_column, files.date_order, files.decimal)
    encodings = for_each("--encoding", files.encoding, names)
    histories = {}
    for name, source in recipe.series.items():
        if name not in paths:
            raise InputError(f"The model reads {name}. Give --prices {name}=FILE.")
        format = PriceFormat(
            price_column=formats[name].price_column or source.format.price_column,
            date_order=formats[name].date_order or source.format.date_order,
            decimal=formats[name].decimal or source.format.decimal,
        )
        quotes = read_quotes(name, Path(paths[name]), format, encodings[name])
        for note in quotes.notes:
            files.notice(note)
        history = known_prices(quotes, source.clock)
        if source.minutes and history.minutes != source.minutes:
            raise InputError(
                f"{paths[name]}: the model reads a price of {name} every {source.minutes} minutes. "
                "Give bars like those that were imported."
            )
        histories[name] = history if source.minutes else history._replace(bars=None)
    return histories


def _instant(text: str | datetime, timezone: str) -> float:
    stamp = given_time(text, "--time")
    if not stamp.has_clock:
        raise InputError(f'--time {text}: give the time of day too, like "2021-02-22 15:00".')
    return stamp.instants(find_zone(timezone))[0]
