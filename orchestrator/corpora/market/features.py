"""The four views of a price series, over a short and a long window, newest first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from trainable.corpus.prepared import Floats, Indices

WINDOWS = {"short": 62, "long": 7}
BAR_MINUTES = 5
MODEL_VIEWS = {"normalized_moving_reference": "moving_reference", "standardized": "raw"}
"""The views that the model reads, each with the view of which it is a scaled copy."""

Scalings = dict[str, list[float]]
"""By input, the centre and the scale in (source - centre) / scale."""


@dataclass(frozen=True)
class PriceSeries:
    """Prices in order of time. Times are minutes, and a price is known from its time on."""

    times: Indices
    prices: Floats

    def newest(self, times: Indices) -> Indices:
        """The position of the latest price known at each time, or -1."""
        return np.searchsorted(self.times, times, side="right") - 1

    def at(self, times: Indices) -> Floats:
        """The latest price known at each time."""
        return self.prices[self.newest(times)]


class Statistics(NamedTuple):
    """The range of the moves, and the mean and spread of the prices, of one index and window."""

    low: float
    high: float
    mean: float
    deviation: float

    def scalings(self, index: str, window: str) -> Scalings:
        middle = (self.high + self.low) / 2
        reach = (self.high - self.low or 1.0) / 2
        return {
            f"{index}___normalized_moving_reference_{window}": [middle, reach],
            f"{index}___standardized_{window}": [self.mean, self.deviation or 1.0],
        }

    @classmethod
    def from_scalings(cls, scalings: Scalings, index: str, window: str) -> Self:
        middle, reach = scalings[f"{index}___normalized_moving_reference_{window}"]
        mean, deviation = scalings[f"{index}___standardized_{window}"]
        return cls(middle - reach, middle + reach, mean, deviation)


def find_statistics(
    bars: PriceSeries | None, closes: PriceSeries, train_end: int, train_start: int | None = None
) -> dict[str, Statistics]:
    """Each window's statistics over the training period.

    That runs from the oldest price in the window at `train_start`, or else from the very first,
    to the latest price known at `train_end`.
    """
    found = {}
    for window, series, moves in _windows(bars, closes):
        first, last = series.newest(np.array([train_start or 0, train_end]))
        oldest = 0 if train_start is None else max(0, first + 1 - WINDOWS[window])
        moves = moves[oldest : last + 1]
        prices = series.prices[oldest : last + 1]
        found[window] = Statistics(
            low=float(moves.min()),
            high=float(moves.max()),
            mean=float(prices.mean()),
            deviation=float(prices.std()),
        )
    return found


def views(
    bars: PriceSeries | None,
    closes: PriceSeries,
    times: Indices,
    statistics: Mapping[str, Statistics],
) -> dict[str, Floats]:
    """Every `<view>_<window>` of one index at these times, each (times, window).

    Where the history is shorter than a window, its end is zeros. The short one needs bars.
    """
    found = {}
    for window, series, moves in _windows(bars, closes):
        low, high, mean, deviation = statistics[window]
        columns = {
            "raw": series.prices,
            "moving_reference": moves,
            "normalized_moving_reference": (2 * moves - high - low) / (high - low or 1.0),
            "standardized": (series.prices - mean) / (deviation or 1.0),
        }
        rows = series.newest(times)[:, None] - np.arange(WINDOWS[window])
        for view, column in columns.items():
            found[f"{view}_{window}"] = np.where(rows >= 0, column[rows.clip(min=0)], 0.0)
    return found


def is_padded(bars: PriceSeries | None, closes: PriceSeries, times: Indices) -> bool:
    """Whether a window at any of the times lacks a price, or the close before its oldest one."""
    for window, series, _ in _windows(bars, closes):
        oldest = series.newest(times).min() + 1 - WINDOWS[window]
        if oldest < 0 or series.times[oldest] <= closes.times[0]:
            return True
    return False


def _windows(
    bars: PriceSeries | None, closes: PriceSeries
) -> Iterator[tuple[str, PriceSeries, Floats]]:
    """Each window's series, and how far each of its prices is from the previous close."""
    for window, series in (("short", bars), ("long", closes)):
        if series:
            # The close of the day before a price's own is the last one strictly before it.
            previous = closes.newest(series.times - 1)
            moves = np.where(previous >= 0, series.prices - closes.prices[previous], 0.0)
            yield window, series, moves
