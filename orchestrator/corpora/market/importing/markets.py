"""When markets close, and in which zone a price file's times are."""

import re
from datetime import date, datetime, time, timedelta
from math import ceil
from typing import NamedTuple

from orchestrator.corpora.market.importing.dates import Stamp, find_zone, time_of_day
from orchestrator.corpora.market.importing.prices import Quotes
from orchestrator.corpora.market.importing.recipe import Clock, SeriesSource
from trainable.errors import InputError

ALWAYS = date.min.isoformat()
MIDNIGHT = {ALWAYS: "24:00"}
LAST_ZONE = "Etc/GMT+12"
"""A day that has ended here has ended everywhere."""


class Market(NamedTuple):
    names: str
    zone: str
    hours: range
    """The hours of the day in which it has prices."""
    closes: dict[str, str]
    """The closing time, after any auction, by the ISO date from which it holds."""


MARKETS = (
    Market(
        "N225 NIKKEI NIKKEI225 NI225 NKY TOPIX TOPX TPX",
        "Asia/Tokyo",
        range(9, 16),
        {ALWAYS: "15:00", "2024-11-05": "15:30"},
    ),
    Market(
        "SPX GSPC SP500 DJI DJIA DOW IXIC NASDAQ NDX RUT",
        "America/New_York",
        range(9, 17),
        {ALWAYS: "16:00"},
    ),
    # These funds used to trade on after shares. Each change is dated late, which is the safe side.
    Market("SPY QQQ", "America/New_York", range(9, 17), {ALWAYS: "16:15", "2009-01-01": "16:00"}),
    Market(
        "FTSE FTSE100 UKX", "Europe/London", range(8, 17), {ALWAYS: "17:00", "1991-01-01": "16:35"}
    ),
    Market(
        "DAX GDAXI",
        "Europe/Berlin",
        range(9, 18),
        {ALWAYS: "17:35", "2000-06-01": "20:15", "2003-11-03": "17:35"},
    ),
    Market("HSI", "Asia/Hong_Kong", range(9, 17), {ALWAYS: "16:10"}),
)


class SeriesOptions(NamedTuple):
    """What the user said of one series."""

    zone: str | None
    close: str | None
    bar_time: str | None
    is_target: bool


def settle_clock(name: str, quotes: Quotes, options: SeriesOptions, timezone: str) -> Clock:
    """When the series' prices become known: as given, as its market has it, or else late."""
    plain = re.sub(r"[\W_]", "", name).upper()
    market = next((each for each in MARKETS if plain in each.names.split()), None)
    zone = options.zone or timezone
    if market and not options.zone:
        zone = _zone_of_bars(name, quotes, market, timezone)
    if options.close:
        since_midnight = time_of_day(options.close, "--close")
        # A close at 00:00 ends its day.
        minutes = ceil(since_midnight / timedelta(minutes=1)) or 24 * 60
        market_zone = options.zone or (market.zone if market else timezone)
        closes = {ALWAYS: f"{minutes // 60:02}:{minutes % 60:02}"}
    elif market:
        market_zone = market.zone
        closes = market.closes
    else:
        is_placed = options.is_target or options.zone or not is_daily(quotes.stamps)
        market_zone = zone if is_placed else LAST_ZONE
        closes = MIDNIGHT
    return Clock(zone, market_zone, closes, options.bar_time or "start")


def closing_time(day: date, clock: Clock) -> float:
    """The day's close as a Unix time. A half day keeps the usual one, which is later, so safe."""
    since = max(start for start in clock.closes if start <= day.isoformat())
    moment = datetime.combine(day, time()) + time_of_day(clock.closes[since], "--close")
    _, latest = Stamp(moment, has_clock=True).instants(find_zone(clock.market_zone))
    return latest


def is_daily(stamps: list[Stamp]) -> bool:
    """Whether the rows are daily closes, with about one time for each date."""
    moments = {stamp.moment for stamp in stamps}
    return len(moments) < 1.5 * len({moment.date() for moment in moments})


def describe(name: str, source: SeriesSource) -> str:
    """What was assumed of a series, for the user to check."""
    format, clock, minutes = source
    closes = [at if day == ALWAYS else f"{at} from {day}" for day, at in clock.closes.items()]
    text = f"A day's close is known at {', and at '.join(closes)}, {clock.market_zone}."
    if clock.closes == MIDNIGHT:
        where = "in every zone" if clock.market_zone == LAST_ZONE else f"in {clock.market_zone}"
        text = (
            f"A day's close is used only once that day has ended {where}. "
            f"To use it sooner, give --close {name}=HH:MM and --timezone {name}=ZONE."
        )
    if minutes is None:
        return f'Daily closes from "{format.price_column}", so no short window. {text}'
    other = " If they mark the end, give --bar-time end." if clock.bar_time == "start" else ""
    stamps = f"Times without an offset are in {clock.zone}, and mark a bar's {clock.bar_time}."
    return f'Bars from "{format.price_column}". {stamps}{other} {text}'


def _zone_of_bars(name: str, quotes: Quotes, market: Market, timezone: str) -> str:
    """The market's zone or the user's: whichever puts the bars in the market's hours."""
    moments = [stamp.moment for stamp in quotes.stamps[:5_000] if not stamp.moment.tzinfo]
    if not moments or is_daily(quotes.stamps):
        return market.zone

    def overlap(zone: str) -> float:
        written = find_zone(zone)
        local = find_zone(market.zone)
        hours = {moment.replace(tzinfo=written).astimezone(local).hour for moment in moments}
        return len(hours & set(market.hours)) / min(len(hours), len(market.hours))

    def first_moment(zone: str) -> datetime:
        return moments[0].replace(tzinfo=find_zone(zone))

    # On a tie, the zone that makes the prices known later.
    zones = sorted({market.zone, timezone}, key=first_moment)
    best = max(reversed(zones), key=overlap)
    if overlap(best) <= 0.5:
        raise InputError(
            f"{quotes.path}: in {' or '.join(zones)}, its times are not the hours in which {name} "
            f"trades. Give their zone, such as --timezone {name}=UTC."
        )
    return best
