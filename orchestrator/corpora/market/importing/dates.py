"""Dates and times as people and programs write them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from orchestrator.corpora.sheets import Sheet, folded
from trainable.errors import InputError

PLAIN_DATES = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"]
ORDERED_DATES = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d"],
}
SAMPLED_ROWS = 20
YEARS = range(1800, 2200)
OFFSETS = {"z": 0, "utc": 0, "gmt": 0, "jst": 9, "edt": -4, "cest": 2}
"""Hours from UTC. Abbreviations that several zones share, such as CST and IST, are not read."""
LOCAL_TIMES = {"et": "America/New_York", "est": "America/New_York", "cet": "Europe/Berlin"}
"""People write these all year, for whatever the clocks there show."""
CLOCK = re.compile(
    r"(?:t|(?<![\d:+-]))(?P<before>午前|午後)?(?P<hour>\d\d?)[:時](?P<minute>[0-5]\d)分?"
    r"(?::?(?P<second>[0-5]\d(?:\.\d+)?)秒?)? ?(?P<half>[ap])?(?(half)\.?m\.?) ?"
    rf"(?P<zone>{'|'.join([*OFFSETS, *LOCAL_TIMES])})? ?"
    r"(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>\d\d)?)?$"
)
DECORATION = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\(\w+\)|(?<=\d)(?:st|nd|rd|th)\b|\bat\b"
)
UNIX = re.compile(r"(?P<seconds>\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?")
"""A Unix time, in seconds, milliseconds, microseconds or nanoseconds."""
COMPACT = re.compile(
    r"(?P<year>19\d\d|20\d\d)(?P<month>\d\d)(?P<day>\d\d)[ t-]?(?P<hour>\d\d)"
    r"(?:(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[. ]?\d{3})?)?)?(?:\.0)?(?P<zone>z|[+-][\d:]+)?"
)
"""A time without separators, such as 202102221500."""
DATE_COLUMNS = ("date", "dates", "observation date", "day", "datum", "データ日付", "日付", "年月日")
TIME_COLUMNS = ("time", "datetime", "date time", "timestamp", "zeit", "日時", "時刻", "時間")


class Stamp(NamedTuple):
    moment: datetime
    """It has a zone only if the text gave an offset."""
    has_clock: bool

    def instants(self, zone: tzinfo) -> tuple[float, float]:
        """The earliest and the latest Unix time that it may mean. They differ as clocks change."""
        if self.moment.tzinfo:
            return self.moment.timestamp(), self.moment.timestamp()
        one = self.moment.replace(tzinfo=zone, fold=0).timestamp()
        other = self.moment.replace(tzinfo=zone, fold=1).timestamp()
        return min(one, other), max(one, other)


class _TimeOfDay(NamedTuple):
    since_midnight: timedelta
    zone: tzinfo | None


def find_zone(name: str) -> ZoneInfo:
    # The zone that is called EST has no daylight saving.
    name = LOCAL_TIMES.get(name.lower(), name)
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    nearest = get_close_matches(name.title(), available_timezones(), n=1)
    raise InputError(
        f'--timezone: unknown zone "{name}". '
        f"Give a name such as {nearest[0] if nearest else 'Asia/Tokyo'}."
    )


def time_of_day(text: str, flag: str) -> timedelta:
    """
    >>> str(time_of_day("3:30 PM", "--close"))
    '15:30:00'
    """
    found = CLOCK.match(folded(text))
    clock = _clock(found[0]) if found else None
    if not clock or clock.zone or clock.since_midnight > timedelta(days=1):
        raise InputError(f'{flag}: "{text}" is no time of day. Write it like 15:00.')
    return clock.since_midnight


def given_time(text: str | datetime, flag: str) -> Stamp:
    """A time from the command line, where the year must come first or the month be a word."""
    day, clock = _parts_of_one(str(text))
    stamp = _stamp(_day(day, None), clock)
    if stamp is None:
        raise InputError(f'{flag}: cannot read "{text}". Write it like "2021-02-22 15:00".')
    return stamp


def is_date(text: str) -> bool:
    day, _ = _parts_of_one(text)
    return any(_day(day, order) for order in ORDERED_DATES)


def time_cells(sheet: Sheet, columns: list[int]) -> tuple[dict[int, str], list[int]]:
    """Each row's time as text, and the columns that gave it: one of dates, and any of clocks."""
    sample = list(islice(sheet.rows.values(), SAMPLED_ROWS))
    dates = [at for at in columns if has_dates(sheet, at)] or columns[:1]

    def distinct_clocks(at: int) -> int:
        texts = _spelled_out(dict(enumerate(row[at] for row in sample)))
        return len({clock for _, clock in map(_parts, texts.values())})

    # Beside a column of whole times there may be one of their dates.
    dated = max(dates, key=distinct_clocks)
    cells = _spelled_out({number: row[dated] for number, row in sheet.rows.items()})
    for at in columns:
        if at in dates or sheet.names[at] in DATE_COLUMNS:
            continue
        clocks = _with_colons([row[at] for row in sheet.rows.values()])
        if any(map(CLOCK.match, clocks[:SAMPLED_ROWS])):
            joined = {}
            for (row, text), clock in zip(cells.items(), clocks, strict=True):
                day, _ = _parts(text)
                joined[row] = f"{day} {clock}"
            return joined, [dated, at]
    return cells, [dated]


def has_dates(sheet: Sheet, column: int) -> bool:
    """Whether any of the column's first cells is a date."""
    return any(is_date(row[column]) for row in islice(sheet.rows.values(), SAMPLED_ROWS))


def read_stamps(
    sheet: Sheet, cells: Mapping[int, str], order: str | None, name: str
) -> tuple[dict[int, Stamp], str | None]:
    """The times that can be read, by row, and the order of day and month if that matters.

    order: settles what the column leaves open. name: the file's, as in `--date-order NAME=`.
    """
    parts = {row: _parts(text) for row, text in cells.items()}
    first_rows: dict[str, int] = {}
    for row, (day, _) in parts.items():
        first_rows.setdefault(day, row)
    days = {text: _day(text, None) for text in first_rows}
    unread = {text: row for text, row in first_rows.items() if not days[text]}
    ordered_days, order = _in_one_order(sheet, cells, unread, order, name)
    days.update(ordered_days)

    stamps = {}
    for row, (day, clock) in parts.items():
        if stamp := _stamp(days[day], clock):
            stamps[row] = stamp
    if not stamps:
        row, text = next(iter(cells.items()))
        remedy = "Write them like 2021-02-22 or 2021-02-22 15:00"
        if re.fullmatch(r"\d{5}([.,]\d+)?", text.strip()):
            remedy = "That is a spreadsheet's count of days: format the column as dates"
        raise InputError(
            f'{sheet.place(row)}: cannot read the time "{text:.40}", or any below it. {remedy}.'
        )
    return stamps, order


def _in_one_order(
    sheet: Sheet, cells: Mapping[int, str], rows: Mapping[str, int], order: str | None, name: str
) -> tuple[dict[str, datetime], str | None]:
    """Read dates such as 02/03/2021 in the one order that fits them all, and give that order.

    rows: the first row of each such date, in ascending order.
    """
    readings: dict[str, dict[str, datetime]] = {each: {} for each in ORDERED_DATES}
    for text, each in product(rows, ORDERED_DATES):
        if day := _day(text, each):
            readings[each][text] = day
    readable = set().union(*readings.values())
    texts = [text for text in rows if text in readable]
    if not texts:
        return {}, order

    fits = [each for each in readings if len(readings[each]) == len(texts)]
    if not fits:
        commonest = max(readings, key=lambda each: len(readings[each]))
        row = next(rows[text] for text in texts if text not in readings[commonest])
        raise InputError(
            f'{sheet.place(row)}: "{cells[row]}" is not in the order of the other dates '
            f"({commonest}). Write them all one way."
        )
    if len(fits) == 1:
        return readings[fits[0]], fits[0]
    if order in fits:
        return readings[order], order
    for text in texts:
        meanings = {each: readings[each][text] for each in fits}
        if len(set(meanings.values())) > 1:
            flags = [f"{name}={each} for {day:%Y-%m-%d}" for each, day in meanings.items()]
            raise InputError(
                f'{sheet.place(rows[text])}: "{cells[rows[text]]}" can be read in more than '
                f"one order. Give --date-order {', or '.join(flags)}."
            )
    return readings[fits[0]], order


def _with_colons(clocks: list[str]) -> list[str]:
    """Clocks written as numbers, with their colons. The longest tells whether there are seconds.

    >>> _with_colons(["930", "1500"]), _with_colons(["500", "93000", "9:30"])
    (['09:30', '15:00'], ['00:05:00', '09:30:00', '9:30'])
    """
    clocks = list(map(folded, clocks))
    longest = max((len(clock) for clock in clocks if re.fullmatch(r"\d{3,6}", clock)), default=0)
    if not longest:
        return clocks
    width = 6 if longest > 4 else 4
    written = []
    for clock in clocks:
        if clock.isdecimal():
            clock = ":".join(re.findall("..", clock.zfill(width)))
        written.append(clock)
    return written


def _spelled_out(cells: dict[int, str]) -> dict[int, str]:
    """The column with times such as 202102221500 written in full.

    That is also a Unix time, of 1976 in milliseconds. Few of those would be valid as dates, so
    most of the column decides.

    >>> _spelled_out({1: "202102221500"}), _spelled_out({1: "202867200000"})
    ({1: '2021-02-22 15:00:00'}, {1: '202867200000'})
    """
    spelled = {}
    valid = 0
    numbers = 0
    for row, text in cells.items():
        text = folded(text[:100]).lstrip("'")
        if UNIX.fullmatch(text):
            numbers += 1
        if found := COMPACT.fullmatch(text):
            day = "-".join(found.group("year", "month", "day"))
            clock = f"{found['hour']}:{found['minute'] or '00'}:{found['second'] or '00'}"
            spelled[row] = f"{day} {clock}{found['zone'] or ''}"
            with suppress(ValueError):
                datetime.fromisoformat(f"{day} {clock}")
                valid += 1
    if 2 * valid > numbers:
        return cells | spelled
    return cells


def _parts_of_one(text: str) -> tuple[str, str]:
    """The date and the clock of a time that is in no column."""
    (spelled,) = _spelled_out({0: text}).values()
    return _parts(spelled)


def _parts(text: str) -> tuple[str, str]:
    """A time's date and its clock, as texts. Each recurs in a column, and is parsed only once."""
    text = folded(text[:100]).lstrip("'")
    if unix := UNIX.fullmatch(text):
        text = str(datetime.fromtimestamp(int(unix["seconds"]), UTC))
    found = CLOCK.search(text)
    if not found:
        return text, ""
    return text[: found.start()].strip(), found[0]


def _day(text: str, order: str | None) -> datetime | None:
    """The date, if it is unambiguous or can be read in this order of day, month and year."""
    text = DECORATION.sub("", text)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1 \2 \3", text)
    words = [word[:3] if word.isalpha() else word for word in re.split(r"[-/.,\s年月日]+", text)]
    for pattern in [*PLAIN_DATES, *ORDERED_DATES.get(order or "", [])]:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(filter(None, words)), pattern)
            return day if day.year in YEARS else None
    return None


@lru_cache(maxsize=4096)
def _clock(text: str) -> _TimeOfDay | None:
    found = CLOCK.match(text)
    if not found:
        return None
    hour = int(found["hour"])
    if hour > 24:
        return None
    if half := found["half"] or found["before"]:
        hour = hour % 12 + (12 if half in ("p", "午後") else 0)
    since = timedelta(hours=hour, minutes=int(found["minute"]), seconds=float(found["second"] or 0))
    return _TimeOfDay(since, _zone_of(found))


def _zone_of(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    if clock["zone"] in LOCAL_TIMES:
        return find_zone(clock["zone"])
    if clock["zone"]:
        return timezone(timedelta(hours=OFFSETS[clock["zone"]]))
    return None


def _stamp(day: datetime | None, clock: str) -> Stamp | None:
    if day is None:
        return None
    if not clock:
        return Stamp(day, has_clock=False)
    read = _clock(clock)
    if read is None:
        return None
    moment = day + read.since_midnight
    return Stamp(moment.replace(tzinfo=read.zone), has_clock=True)
