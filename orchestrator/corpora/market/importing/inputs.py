"""A model's inputs at given times. An import and `generate` both get them here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from orchestrator.corpora.market.alignment import model_inputs
from orchestrator.corpora.market.features import WINDOWS, Scalings, Statistics, is_padded, views
from orchestrator.corpora.market.importing.dates import find_zone, given_time
from orchestrator.corpora.market.importing.history import PriceHistory, known_prices
from orchestrator.corpora.market.importing.prices import read_quotes
from orchestrator.corpora.market.importing.recipe import (
    PerFile,
    Recipe,
    Spelling,
    by_name,
    for_each,
)
from trainable.corpus.prepared import Floats, Indices, Sample, Split
from trainable.errors import InputError

MAX_AGE_DAYS = 14
"""No holiday is longer, so a price that is older than this comes before a hole in its file."""
CHUNK = 2_000
"""Times whose windows are in memory at once."""

Histories = Mapping[str, PriceHistory]
"""The first is the target's."""


def input_widths(histories: Histories) -> dict[str, int]:
    """Daily closes have no short window: zeros in its place would be weights that learn nothing."""
    return {
        key: width
        for key, width in model_inputs(histories).items()
        if key.endswith("_long") or histories[key.rpartition("___")[0]].bars
    }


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
    return np.where(newest < 0, -1, target.closes.newest(target.finest.times[newest] - 1))


def examples(
    histories: Histories, scalings: Scalings, seconds: Sequence[float], timezone: str
) -> Iterator[Sample]:
    """Without sentences. Their prices are the target's two windows, then its previous close."""
    zone = find_zone(timezone)
    keys = input_widths(histories)
    target_name, target = next(iter(histories.items()))
    for start in range(0, len(seconds), CHUNK):
        part = seconds[start : start + CHUNK]
        times = as_minutes(part)
        lists = dict[str, Floats]()
        for name, (bars, closes, *_) in histories.items():
            windows = WINDOWS if bars else ["long"]
            statistics = {each: Statistics.behind(scalings, name, each) for each in windows}
            for view, values in views(bars, closes, times, statistics).items():
                lists[f"{name}___{view}"] = values
        short = lists.get(f"{target_name}___raw_short", np.zeros((len(part), WINDOWS["short"])))
        previous = target.closes.prices[previous_closes(target, times)]
        prices = np.column_stack([short, lists[f"{target_name}___raw_long"], previous])
        features = np.hstack([lists[key] for key in keys])
        for row, moment in enumerate(datetime.fromtimestamp(each, zone) for each in part):
            name = moment.isoformat(timespec="seconds")
            yield Sample(name, features[row], moment.hour, prices[row], [])


def inputs_at(
    prices: Mapping[str, Path | str],
    times: Sequence[str | datetime],
    recipe: Recipe,
    scalings: Scalings,
    spellings: Mapping[str, Spelling],
    notice: Callable[[str], None],
    encoding: PerFile = None,
) -> Split:
    """From files like those that were imported. With no time, at the target's latest price."""
    paths = by_name("--prices", {name: str(path) for name, path in prices.items()}, recipe.series)
    encodings = for_each("--encoding", encoding, list(recipe.series))
    histories = {}
    for name, source in recipe.series.items():
        if name not in paths:
            raise InputError(f"The model reads {name}. Give --prices {name}=FILE.")
        pairs = zip(spellings[name], source.spelling, strict=True)
        spelling = Spelling(*(new or old for new, old in pairs))
        quotes = read_quotes(name, Path(paths[name]), spelling, encodings[name])
        for note in quotes.notes:
            notice(note)
        history = known_prices(quotes, source.clock)
        if source.minutes and history.minutes != source.minutes:
            raise InputError(
                f"{paths[name]}: the model reads a price of {name} every {source.minutes} minutes. "
                "Give bars like those that were imported."
            )
        histories[name] = history if source.minutes else history._replace(bars=None)

    seconds = [_instant(each, recipe.timezone) for each in times]
    seconds = seconds or [60.0 * histories[recipe.target].finest.times.max(initial=0)]
    minutes = as_minutes(seconds)
    checked = zip(seconds, faults(histories, minutes), strict=True)
    if refused := [(each, fault) for each, fault in checked if fault]:
        first, fault = refused[0]
        moment = datetime.fromtimestamp(first, find_zone(recipe.timezone))
        raise InputError(f"{moment} is {fault}. Give another --time, or more prices.")
    for name, history in histories.items():
        if is_padded(history.bars, history.closes, minutes):
            notice(
                f"{paths[name]} starts too late to fill the model's windows, so zeros stand for "
                f"earlier prices. Give {WINDOWS['long'] + 1} trading days before the first time."
            )
    return Split.of(examples(histories, scalings, seconds, recipe.timezone), {})


def _instant(text: str | datetime, timezone: str) -> float:
    stamp = given_time(text, "--time")
    if not stamp.has_clock:
        raise InputError(f'--time {text}: give the time of day too, like "2021-02-22 15:00".')
    return stamp.instants(find_zone(timezone))[0]
