"""Reading a date from a text's plain words, in any of its usual spellings."""

import re
from typing import NamedTuple

from trainable.metrics.facts.entities import MONTHS
from trainable.metrics.facts.numbers import ORDINALS, number_at
from trainable.metrics.text import Tokens

FULL_MONTHS = {name.lower(): number for number, name in enumerate(MONTHS, start=1)}
MONTH_WORDS = FULL_MONTHS | {name[:3]: number for name, number in FULL_MONTHS.items()} | {"sept": 9}
_ALSO_VERBS = frozenset(["may", "march", "august"])
_BEFORE_A_MONTH = frozenset(["in", "since", "until", "last", "next", "early", "late", "during"])
_LINKS = frozenset([",", ".", "/", "of", "the", "in"])
_MOST_LINKS = 2
_LONGEST_DAY = 2
_IN_FIGURES = re.compile(r"(\d{4}|\d\d?)( / | |\.)(\d\d?)\2(\d{4}|\d\d?)(?![\d.,])")
_YEAR = re.compile(r"\d{3,4}")


class Day(NamedTuple):
    """A date, of which a part may be unknown. A year under 100 is of any century."""

    year: int | None
    month: int
    day: int | None

    def is_part_of(self, other: "Day") -> bool:
        """Whether the other date has all that this one says."""
        years = (None, other.year, other.year and other.year % 100)
        return self.month == other.month and self.day in (None, other.day) and self.year in years

    def is_all_of(self, other: "Day") -> bool:
        return self.is_part_of(other) and self.count(None) == other.count(None)


class Date(NamedTuple):
    """The words from `start` up to `end` are a date."""

    start: int
    end: int
    readings: tuple[Day, ...]
    """02/01/1930 has two."""


def date_at(words: Tokens, start: int) -> Date | None:
    """The date that starts here, if one does.

    >>> texts = "1930 01 20", "20 / 1 / 1930", "jan . 20 th , 1930", "twentieth of january 1930"
    >>> {date_at(tuple(text.split()), 0).readings for text in texts}
    {(Day(year=1930, month=1, day=20),)}
    """
    if words[start] in MONTH_WORDS:
        return _month_first(words, start)
    if MONTH_WORDS.keys().isdisjoint(words[start : start + _LONGEST_DAY + 2]):
        return _in_figures(words, start)
    return _in_figures(words, start) or _day_first(words, start)


def _in_figures(words: Tokens, start: int) -> Date | None:
    found = _IN_FIGURES.match(" ".join(words[start : start + 5]))
    if not found:
        return None
    first, mark, second, third = found.groups()
    if len(first) == 4:
        orders = [(first, second, third)]
    elif len(third) == 4 or (len(third) == 2 and mark != " "):
        orders = [(third, second, first), (third, first, second)]
    else:
        return None
    readings = []
    for order in orders:
        year, month, day = map(int, order)
        if 1 <= month <= 12 and 1 <= day <= 31:
            readings.append(Day(year, month, day))
    end = start + len(found[0].split())
    return Date(start, end, tuple(readings)) if readings else None


def _month_first(words: Tokens, start: int) -> Date | None:
    word = words[start]
    day, end = _day_at(words, start + 1)
    year, end = _year_at(words, end)
    if not (day or year):
        is_placed = start > 0 and words[start - 1] in _BEFORE_A_MONTH
        if word not in FULL_MONTHS or (word in _ALSO_VERBS and not is_placed):
            return None
    return Date(start, end, (Day(year, MONTH_WORDS[word], day),))


def _day_first(words: Tokens, start: int) -> Date | None:
    day, end = _day_at(words, start)
    at = end + 1 if words[end : end + 1] in (("of",), (".",), ("/",)) else end
    if not day or at >= len(words) or words[at] not in MONTH_WORDS:
        return None
    year, end = _year_at(words, at + 1)
    return Date(start, end, (Day(year, MONTH_WORDS[words[at]], day),))


def _day_at(words: Tokens, start: int) -> tuple[int | None, int]:
    """The day of a month that comes next, if one does, and where the date then ends."""
    at = _after_links(words, start)
    number = number_at(words, at) if at < len(words) else None
    if number is None or number.readings[0] not in range(1, 32):
        return None, start
    if words[at].isdecimal() or words[number.end - 1] in ORDINALS:
        return int(number.readings[0]), number.end
    return None, start


def _year_at(words: Tokens, start: int) -> tuple[int | None, int]:
    """The year that comes next, if one does, and where the date then ends."""
    at = _after_links(words, start)
    if at < len(words) and _YEAR.fullmatch(words[at]):
        return int(words[at]), at + 1
    return None, start


def _after_links(words: Tokens, start: int) -> int:
    at = start
    while at < min(len(words), start + _MOST_LINKS) and words[at] in _LINKS:
        at += 1
    return at
