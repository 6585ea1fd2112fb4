"""From stamped prices to the moments at which they were known. Leaks are stopped here.

The result's times are Unix minutes, rounded up. A comment's are rounded down.
"""

from calendar import FRIDAY, SATURDAY, SUNDAY
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.corpora.market.features import BAR_MINUTES, PriceSeries
from orchestrator.corpora.market.importing.dates import Stamp, find_zone
from orchestrator.corpora.market.importing.markets import MARKETS, MIDNIGHT, closing_time, is_daily
from orchestrator.corpora.market.importing.prices import Quotes
from orchestrator.corpora.market.importing.recipe import Clock
from trainable.corpus.prepared import Floats, Indices
from trainable.errors import InputError

LONGEST_BREAK_MINUTES = 90
"""The longest lunch break. A file that stops for longer before the close has ended."""
MONDAY_TO_FRIDAY = {market.zone for market in MARKETS}


class PriceHistory(NamedTuple):
    bars: PriceSeries | None
    closes: PriceSeries
    minutes: int | None
    """The minutes between bars. None for daily closes."""
    end: int
    """From this time on, a price that the file lacks may be known."""

    @property
    def finest(self) -> PriceSeries:
        return self.bars or self.closes


def known_prices(quotes: Quotes, clock: Clock) -> PriceHistory:
    """Each price at the moment when it became known. Rows left out go into the quotes' tally."""
    if is_daily(quotes.stamps):
        return _from_closes(quotes, clock)
    return _from_bars(quotes, clock)


def _from_closes(quotes: Quotes, clock: Clock) -> PriceHistory:
    days = np.array([_trading_day(stamp, clock) for stamp in quotes.stamps], "datetime64[D]")
    _check_weekdays(quotes, days.tolist(), clock)
    kept = _in_order(quotes, days.astype(float), np.arange(len(days)))
    if len(kept) > 2 and np.diff(days[kept]).min() > np.timedelta64(4, "D"):
        raise InputError(
            f"{quotes.path}: its prices are weekly or rarer, and such a row is often dated "
            "before its close. Export daily prices."
        )
    closings = [closing_time(day, clock) for day in days[kept].tolist()]
    stamped = [_not_before(quotes.stamps[each], clock) for each in kept]
    times = np.maximum.accumulate(_minutes(np.maximum(closings, stamped)))
    next_close = closing_time(_next_weekday(days[kept[-1]].item()), clock)
    return PriceHistory(
        bars=None,
        closes=PriceSeries(times, quotes.prices[kept]),
        minutes=None,
        end=max(int(next_close // 60), times[-1] + 1),
    )


def _trading_day(stamp: Stamp, clock: Clock) -> date:
    """The later of a daily row's dates: as it is written, and in its market's zone.

    Tokyo's 22 February may be written 2021-02-21 15:00+00:00, and New York's
    2021-02-22 00:00+00:00.
    """
    if not stamp.has_clock:
        return stamp.moment.date()
    instant = stamp.instants(find_zone(clock.zone))[1]
    local = datetime.fromtimestamp(instant, find_zone(clock.market_zone))
    return max(stamp.moment.date(), local.date())


def _check_weekdays(quotes: Quotes, days: list[date], clock: Clock) -> None:
    """Refuse rows that are dated a day early, which would give each close away."""
    weekdays = {day.weekday() for day in days}
    if SUNDAY not in weekdays or FRIDAY in weekdays or len(weekdays) < 5:
        return
    # Some markets do trade from Sunday to Thursday.
    has_hours = any(stamp.moment.time() != time() for stamp in quotes.stamps)
    if clock.market_zone in MONDAY_TO_FRIDAY or (has_hours and clock.closes == MIDNIGHT):
        raise InputError(
            f"{quotes.path}: its days run from Sunday to Thursday, as if they had been moved to "
            "a zone behind their market's. Save the market's own dates, without times. For a "
            "market that is known by name, the times' zone is enough: --timezone NAME=UTC."
        )


def _not_before(stamp: Stamp, clock: Clock) -> float:
    """The Unix time before which a daily row cannot be known, by its own time and offset."""
    if stamp.moment.tzinfo and clock.closes == MIDNIGHT:
        return (stamp.moment.replace(hour=0, minute=0, second=0) + timedelta(days=1)).timestamp()
    return stamp.instants(find_zone(clock.zone))[1]


def _from_bars(quotes: Quotes, clock: Clock) -> PriceHistory:
    kept, stamps = _placed(quotes, clock)
    zone = find_zone(clock.market_zone)
    ordinals = np.array([datetime.fromtimestamp(each, zone).toordinal() for each in stamps])
    days, day = np.unique(ordinals, return_inverse=True)
    closings = np.array([closing_time(date.fromordinal(each), clock) for each in days])
    lengths = _bar_lengths(stamps, day)
    ends = stamps + lengths[day] if clock.bar_time == "start" else stamps

    # Where trading stops at the close, so does the last bar, and one stamped then is the auction.
    runs_on = np.bincount(day, stamps > closings[day]) > 0
    if runs_on.mean() > 0.5 or clock.closes == MIDNIGHT:
        runs_on[:] = True
    late = runs_on[day] & (ends > closings[day])
    quotes.tally.drop("after the day's close", quotes.rows[kept[late]])
    if late.all():
        raise InputError(
            f"{quotes.path}: every price is after the day's close. Check --close and --timezone."
        )
    prices = quotes.prices[kept[~late]]
    ends = ends[~late]
    day = day[~late]

    rounded_up = np.ceil(_minutes(ends) / BAR_MINUTES).astype(np.int64) * BAR_MINUTES
    times = np.minimum(rounded_up, _minutes(closings[day]))
    sampled = _last_of_each(times)
    last = np.flatnonzero(_last_of_each(day))
    closes = PriceSeries(_minutes(closings[day[last]]), prices[last])
    early = closes.times - times[last]
    usually_early = np.median(early[:-1]) if len(early) > 1 else 0
    if early[-1] > usually_early:
        if len(early) == 1:
            raise InputError(f"{quotes.path}: no day in it has closed. Give a longer history.")
        # The file stops in mid-session, so its last price is no close.
        closes = PriceSeries(closes.times[:-1], closes.prices[:-1])
        end = times[-1] + min(LONGEST_BREAK_MINUTES, early[-1])
    else:
        opened = datetime.fromtimestamp(60 * times[day == day[-1]][0], zone)
        next_open = datetime.combine(_next_weekday(opened.date()), opened.timetz())
        end = next_open.timestamp() // 60
    minutes = max(BAR_MINUTES, round(lengths.min() / 60))
    return PriceHistory(PriceSeries(times[sampled], prices[sampled]), closes, minutes, int(end))


def _placed(quotes: Quotes, clock: Clock) -> tuple[Indices, Floats]:
    """The positions of the bars whose Unix time is certain, in order of time, and those times."""
    for row, stamp in zip(quotes.rows, quotes.stamps, strict=True):
        if not stamp.has_clock:
            raise InputError(
                f"{quotes.path}, row {row}: a date without a time, among bars. Give a file of "
                "bars or of daily closes, not of both."
            )
    zone = find_zone(clock.zone)
    earliest, latest = np.array([stamp.instants(zone) for stamp in quotes.stamps]).T
    quotes.tally.drop("in the hour when clocks changed", quotes.rows[earliest != latest])
    kept = _in_order(quotes, latest, np.flatnonzero(earliest == latest))
    if not len(kept):
        raise InputError(f"{quotes.path}: no price is left. {quotes.tally} Give a longer history.")
    return kept, latest[kept]


def _bar_lengths(stamps: Floats, day: Indices) -> Floats:
    """The seconds in each day's bars: the file's usual length, or the day's own if longer."""
    same_day = np.diff(day) == 0
    gaps = np.diff(stamps)[same_day]
    owners = day[1:][same_day]
    values, counts = np.unique(gaps, return_counts=True)
    shortest = np.full(day[-1] + 1, np.inf)
    np.minimum.at(shortest, owners, gaps)
    own = np.where(np.bincount(day) > 3, shortest, 0)
    # A day's only row may be its close, stamped at midnight.
    own[:-1][np.isinf(shortest[:-1])] = timedelta(days=1).total_seconds()
    usual = values[counts.argmax()] if len(gaps) else 60 * BAR_MINUTES
    lengths: Floats = np.maximum(own, usual)
    return lengths


def _in_order(quotes: Quotes, times: Floats, positions: Indices) -> Indices:
    """These positions in order of time, without the rows that repeat another."""
    positions = positions[np.argsort(times[positions], kind="stable")]
    again = np.flatnonzero(np.diff(times[positions]) == 0)
    for one, other in zip(positions[again], positions[again + 1], strict=True):
        if quotes.prices[one] != quotes.prices[other]:
            raise InputError(
                f"{quotes.path}, row {quotes.rows[other]}: row {quotes.rows[one]} has another "
                "price for the same time. Keep one of them, and one series in a file."
            )
    quotes.tally.drop("repeated", quotes.rows[positions[again + 1]])
    return np.delete(positions, again + 1)


def _last_of_each(ascending: Indices) -> NDArray[np.bool_]:
    return np.append(np.diff(ascending) != 0, True)


def _minutes(seconds: Floats) -> Indices:
    return np.ceil(seconds / 60).astype(np.int64)


def _next_weekday(day: date) -> date:
    days = {FRIDAY: 3, SATURDAY: 2}.get(day.weekday(), 1)
    return day + timedelta(days=days)
