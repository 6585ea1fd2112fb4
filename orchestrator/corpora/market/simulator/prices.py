"""A simulated market: ten correlated indices, each trading in its own sessions.

Log prices move every five minutes around the clock, driven by a few shared factors and by
volatility that clusters, within a daily limit. An index shows its price only while it trades,
which makes the gaps at its open. Times are minutes in Japan Standard Time since midnight on
FIRST_DAY, a Monday.
"""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from orchestrator.corpora.market.features import PriceSeries
from trainable.corpus.prepared import Floats, Indices

FIRST_DAY = datetime(2101, 1, 3, tzinfo=timezone(timedelta(hours=9)))
BAR = 5
HOUR = 60
DAY = 24 * 60
HOLIDAY_RATE = 0.04
DAILY_LIMIT = 1.5
"""How far a price can get from its last close, in units of its daily volatility.

The model's view of a move is scaled by the largest one, so one crash would flatten all the others.
"""
HALF_LIFE_DAYS = 120
"""How fast prices return to their usual level, which keeps the splits' ranges alike."""


class Index(NamedTuple):
    level: float
    daily_volatility: float
    loadings: tuple[float, float, float, float]
    """Its loadings on four factors: the world, Japan, America and the yen's weakness."""
    calendar: str
    sessions: tuple[tuple[float, float], ...]
    """Opening and closing hours. Past 24 is the next morning."""


TOKYO = ((9, 11.5), (12.5, 15))
NEW_YORK = ((23.5, 30),)
ALL_DAY = ((7, 30.5),)

TARGET = "N225"
AMERICA = "DJI"
DOLLAR = "JPYUSD"
INDICES = {
    TARGET: Index(16_000, 0.013, (0.60, 0.68, 0.15, 0.38), "japan", TOKYO),
    "N225F": Index(16_000, 0.013, (0.60, 0.67, 0.15, 0.38), "japan", ((9, 15.25),)),
    "JNIc1": Index(16_000, 0.013, (0.60, 0.67, 0.15, 0.38), "japan", ((8.75, 15.25), (16.5, 27))),
    "TOPX": Index(1_300, 0.012, (0.58, 0.68, 0.12, 0.36), "japan", TOKYO),
    "SPX": Index(1_900, 0.009, (0.70, 0.00, 0.69, 0.10), "america", NEW_YORK),
    AMERICA: Index(17_000, 0.009, (0.69, 0.00, 0.68, 0.10), "america", NEW_YORK),
    "FTSE": Index(6_400, 0.010, (0.72, 0.00, 0.25, 0.05), "britain", ((17, 25.5),)),
    "HSI": Index(22_000, 0.012, (0.62, 0.20, 0.05, 0.00), "hong kong", ((10.5, 13), (14, 17))),
    DOLLAR: Index(105, 0.006, (0.25, 0.00, 0.05, 0.90), "currencies", ALL_DAY),
    "EURJPY": Index(125, 0.007, (0.35, 0.00, 0.00, 0.70), "currencies", ALL_DAY),
}


class IndexPrices(NamedTuple):
    bars: PriceSeries
    closes: PriceSeries


def simulate_market(days: int, random: np.random.Generator) -> dict[str, IndexPrices]:
    """Each index's five-minute bars and daily closes over this many calendar days."""
    bars_per_day = DAY // BAR
    shape = (days + 2, bars_per_day)  # The last day's sessions run into the next.
    turbulence = np.exp(_decaying_sum(random.normal(0, 0.05, shape[0]), 0.95))
    # Most of the day's movement falls in Tokyo's and New York's hours; little on weekends.
    hours = np.arange(bars_per_day) * BAR / HOUR
    activity = np.select([(hours >= 9) & (hours <= 15), (hours >= 23) | (hours <= 6)], [3, 2], 0.5)
    weekdays = np.arange(shape[0]) % 7 < 5
    scale = np.outer(turbulence * np.where(weekdays, 1, 0.3), np.sqrt(activity / activity.sum()))
    factors = random.standard_normal((*shape, 4))
    calendars = {}
    for index in INDICES.values():
        if index.calendar not in calendars:
            is_open = weekdays[:days] & (random.random(days) > HOLIDAY_RATE)
            calendars[index.calendar] = np.flatnonzero(is_open)

    market = {}
    for name, index in INDICES.items():
        own_share = np.sqrt(1 - np.square(index.loadings).sum())
        shocks = (factors * index.loadings).sum(axis=2) + own_share * random.standard_normal(shape)
        minutes = [np.arange(start * HOUR, end * HOUR + 1, BAR) for start, end in index.sessions]
        times = calendars[index.calendar][:, None] * DAY + np.concatenate(minutes).astype(np.int64)
        path = _limited_path((scale * shocks).ravel(), closes=times[:, -1] // BAR)
        prices = np.round(index.level * np.exp(index.daily_volatility * path), 2)
        bars = PriceSeries(times.ravel(), prices[times.ravel() // BAR])
        closes = PriceSeries(times[:, -1], prices[times[:, -1] // BAR])
        market[name] = IndexPrices(bars, closes)
    return market


def _limited_path(moves: Floats, closes: Indices) -> Floats:
    """The running sum of the moves, eased into DAILY_LIMIT of its value at the last close."""
    free = moves.cumsum()
    day = np.searchsorted(closes, np.arange(len(moves)))
    since_close = DAILY_LIMIT * np.tanh((free - np.append(0, free[closes])[day]) / DAILY_LIMIT)
    at_close = _decaying_sum(since_close[closes], 0.5 ** (1 / HALF_LIFE_DAYS))
    path: Floats = np.append(0, at_close)[day] + since_close
    return path


def _decaying_sum(shocks: Floats, persistence: float) -> Floats:
    sums = []
    total = 0.0
    for shock in shocks.tolist():
        total = persistence * total + shock
        sums.append(total)
    return np.array(sums)
