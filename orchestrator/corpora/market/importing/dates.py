"""Dates and times as people and programs write them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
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
YEARS = range(1800, 2200)
OFFSETS = {"z": 0, "utc": 0, "gmt": 0, "jst": 9, "edt": -4, "cest": 2}
"""In hours. Those that several zones share, such as CST and IST, are left unread."""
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
"""In seconds, milliseconds, microseconds or nanoseconds."""
COMPACT = re.compile(
    r"(?P<year>19\d\d|20\d\d)(?P<month>\d\d)(?P<day>\d\d)[ t-]?(?P<hour>\d\d)"
    r"(?:(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[. ]?\d{3})?)?)?(?:\.0)?(?P<zone>z|[+-][\d:]+)?"
)
"""Such as 202102221500."""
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
        one, other = (self.moment.replace(tzinfo=zone, fold=n).timestamp() for n in (0, 1))
        return min(one, other), max(one, other)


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
    clock = found and _clock(found[0])
    if not clock or clock[1] or clock[0] > timedelta(days=1):
        raise InputError(f'{flag}: "{text}" is no time of day. Write it like 15:00.')
    return clock[0]


def given_time(text: str | datetime, flag: str) -> Stamp:
    """One from the command line, where the year must come first or the month be a word."""
    day, clock = _parts(_spelled_out({0: str(text)})[0])
    stamp = _stamp(_day(day, None), clock)
    if stamp is None:
        raise InputError(f'{flag}: cannot read "{text}". Write it like "2021-02-22 15:00".')
    return stamp


def is_date(text: str) -> bool:
    day, _ = _parts(_spelled_out({0: text})[0])
    return any(_day(day, order) for order in ORDERED_DATES)


def time_cells(sheet: Sheet, columns: list[int]) -> tuple[dict[int, str], list[int]]:
    """Each row's time, and where it is from: a column of dates, and any that has just clocks."""
    sample = list(islice(sheet.rows.values(), 20))
    dates = [at for at in columns if any(is_date(row[at]) for row in sample)] or columns[:1]

    def distinct_clocks(at: int) -> int:
        texts = _spelled_out(dict(enumerate(row[at] for row in sample)))
        return len({_parts(text)[1] for text in texts.values()})

    # Beside a column of whole times there may be one of their dates.
    dated = max(dates, key=distinct_clocks)
    cells = _spelled_out({number: row[dated] for number, row in sheet.rows.items()})
    for at in columns:
        if at not in dates and sheet.names[at] not in DATE_COLUMNS:
            clocks = _with_colons([row[at] for row in sheet.rows.values()])
            if any(map(CLOCK.match, clocks[:20])):
                pairs = zip(cells.items(), clocks, strict=True)
                return {row: f"{_parts(day)[0]} {clock}" for (row, day), clock in pairs}, [
                    dated,
                    at,
                ]
    return cells, [dated]


def read_stamps(
    sheet: Sheet, cells: Mapping[int, str], order: str | None, name: str
) -> tuple[dict[int, Stamp], str | None]:
    """Those that can be read, by row, and the order of day and month if that matters.

    order: settles what the column leaves open. name: the file's in `--date-order NAME=`.
    """
    parts = {row: _parts(text) for row, text in cells.items()}
    rows = {day: row for row, (day, _) in reversed(parts.items())}
    days = {text: _day(text, None) for text in rows}
    readings = {
        each: {text: day for text in rows if not days[text] and (day := _day(text, each))}
        for each in ORDERED_DATES
    }
    if unsettled := sorted(set().union(*readings.values()), key=rows.__getitem__):
        fits = [each for each in readings if len(readings[each]) == len(unsettled)]
        if not fits:
            most = max(readings, key=lambda each: len(readings[each]))
            row = next(rows[text] for text in unsettled if text not in readings[most])
            raise InputError(
                f'{sheet.place(row)}: "{cells[row]}" is not in the order of the other dates '
                f"({most}). Write them all one way."
            )
        ambiguous = [text for text in unsettled if len({readings[at][text] for at in fits}) > 1]
        if ambiguous and order not in fits:
            text = ambiguous[0]
            meanings = (f"{name}={each} for {readings[each][text]:%Y-%m-%d}" for each in fits)
            raise InputError(
                f'{sheet.place(rows[text])}: "{cells[rows[text]]}" can be read in more than '
                f"one order. Give --date-order {', or '.join(meanings)}."
            )
        days |= readings[order if order in fits else fits[0]]
        order = fits[0] if len(fits) == 1 else order
    stamps = {row: _stamp(days[day], clock) for row, (day, clock) in parts.items()}
    if not any(stamps.values()):
        row, text = next(iter(cells.items()))
        is_serial = re.fullmatch(r"\d{5}([.,]\d+)?", text.strip())
        remedy = "That is a spreadsheet's count of days: format the column as dates"
        raise InputError(
            f'{sheet.place(row)}: cannot read the time "{text:.40}", or any below it. '
            f"{remedy if is_serial else 'Write them like 2021-02-22 or 2021-02-22 15:00'}."
        )
    return {row: stamp for row, stamp in stamps.items() if stamp}, order


def _with_colons(clocks: list[str]) -> list[str]:
    """A column of numbers has lost its leading zeros, so its longest says if there are seconds.

    >>> _with_colons(["930", "1500"]), _with_colons(["500", "93000", "9:30"])
    (['09:30', '15:00'], ['00:05:00', '09:30:00', '9:30'])
    """
    clocks = list(map(folded, clocks))
    longest = max((len(clock) for clock in clocks if re.fullmatch(r"\d{3,6}", clock)), default=0)
    if not longest:
        return clocks
    width = 6 if longest > 4 else 4
    return [
        ":".join(re.findall("..", clock.zfill(width))) if clock.isdecimal() else clock
        for clock in clocks
    ]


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
        numbers += bool(UNIX.fullmatch(text))
        if found := COMPACT.fullmatch(text):
            day = "-".join(found.group("year", "month", "day"))
            clock = f"{found['hour']}:{found['minute'] or '00'}:{found['second'] or '00'}"
            spelled[row] = f"{day} {clock}{found['zone'] or ''}"
            with suppress(ValueError):
                datetime.fromisoformat(f"{day} {clock}")
                valid += 1
    return cells | spelled if 2 * valid > numbers else cells


def _parts(text: str) -> tuple[str, str]:
    """The date and the clock, each of which recurs, and so is parsed only once."""
    text = folded(text[:100]).lstrip("'")
    if unix := UNIX.fullmatch(text):
        text = str(datetime.fromtimestamp(int(unix["seconds"]), UTC))
    found = CLOCK.search(text)
    return (text[: found.start()].strip(), found[0]) if found else (text, "")


def _day(text: str, order: str | None) -> datetime | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1 \2 \3", DECORATION.sub("", text))
    words = [word[:3] if word.isalpha() else word for word in re.split(r"[-/.,\s年月日]+", text)]
    for pattern in [*PLAIN_DATES, *ORDERED_DATES.get(order or "", [])]:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(filter(None, words)), pattern)
            return day if day.year in YEARS else None
    return None


@lru_cache(maxsize=4096)
def _clock(text: str) -> tuple[timedelta, tzinfo | None] | None:
    found = CLOCK.match(text)
    if not found or (hour := int(found["hour"])) > 24:
        return None
    if half := found["half"] or found["before"]:
        hour = hour % 12 + (12 if half in ("p", "午後") else 0)
    since = timedelta(hours=hour, minutes=int(found["minute"]), seconds=float(found["second"] or 0))
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return since, timezone(-offset if found["sign"] == "-" else offset)
    if found["zone"] in LOCAL_TIMES:
        return since, find_zone(found["zone"])
    return since, timezone(timedelta(hours=OFFSETS[found["zone"]])) if found["zone"] else None


def _stamp(day: datetime | None, clock: str) -> Stamp | None:
    if day and not clock:
        return Stamp(day, False)
    if day and (read := _clock(clock)):
        return Stamp((day + read[0]).replace(tzinfo=read[1]), True)
    return None
