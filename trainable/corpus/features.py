"""The four views of a price series, over a short and a long window, newest first."""

from dataclasses import dataclass

import numpy as np

from trainable.corpus.prepared import Floats, Indices

WINDOWS = {"short": 62, "long": 7}
MODEL_VIEWS = {"normalized_moving_reference": "moving_reference", "standardized": "raw"}
"""The views that the model reads, each with the view of which it is a scaled copy."""

Scalings = dict[str, list[float]]
"""By input, the centre and the scale in (source - centre) / scale."""


@dataclass(frozen=True)
class Series:
    """Prices in order of time. Times are minutes, and a price is known from its time on."""

    times: Indices
    prices: Floats

    def at(self, times: Indices) -> Floats:
        """The latest price known at each time."""
        return self.prices[np.searchsorted(self.times, times, side="right") - 1]


def views(bars: Series, closes: Series, times: Indices, train_end: int) -> dict[str, Floats]:
    """Every `<view>_<window>` of one index at these times, each (times, window).

    Statistics come from the prices known by `train_end`. Where the history is shorter than
    a window, its end is zeros.
    """
    found = {}
    for window, series in (("short", bars), ("long", closes)):
        # The close of the day before a price's own is the last one strictly before it.
        previous = np.searchsorted(closes.times, series.times, side="left") - 1
        moves = np.where(previous >= 0, series.prices - closes.prices[previous], 0.0)
        train = series.times <= train_end
        low, high = moves[train].min(), moves[train].max()
        mean, deviation = series.prices[train].mean(), series.prices[train].std()
        columns = {
            "raw": series.prices,
            "moving_reference": moves,
            "normalized_moving_reference": (2 * moves - high - low) / (high - low or 1.0),
            "standardized": (series.prices - mean) / (deviation or 1.0),
        }
        newest = np.searchsorted(series.times, times, side="right") - 1
        rows = newest[:, None] - np.arange(WINDOWS[window])
        for view, column in columns.items():
            found[f"{view}_{window}"] = np.where(rows >= 0, column[rows.clip(min=0)], 0.0)
    return found
