"""The numbers and dates of a text, and whether a record has them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from trainable.metrics.facts.dates import MONTH_WORDS, Date, Day, date_at
from trainable.metrics.facts.entities import short_name
from trainable.metrics.facts.numbers import (
    NUMBER_WORDS,
    Number,
    is_numeral,
    joined_with_next,
    number_at,
    with_dotted_thousands,
)
from trainable.metrics.facts.phrases import field_words, plain_words
from trainable.metrics.facts.qualifiers import qualified, signed_words
from trainable.metrics.text import Record, Tokens, tokenise

Quantity = Number | Date
QUANTITY_WORDS = NUMBER_WORDS.union(MONTH_WORDS)
_NO_CLAIMS = frozenset(["one", "first", "second", "zero"])
"""Alone, these seldom count anything: "one of them", "at first"."""
_LONGEST_UNIT = 2
_YEARS = range(1000, 2100)


def may_start_quantity(word: str) -> bool:
    return word in QUANTITY_WORDS or is_numeral(word)


def quantities(
    words: Tokens,
    starts: Iterable[int],
    is_expected: Callable[[Number], bool] = lambda _: False,
    *,
    is_english: bool = True,
) -> Iterator[Quantity]:
    """The dates and numbers that start at these places, which ascend. None overlaps another.

    words: as `signed_words` gives them.
    is_expected: decides whether "12 345" is one number or two.
    """
    end = 0
    for start in starts:
        if start < end:
            continue
        found = date_at(words, start) or number_at(words, start)
        if isinstance(found, Number):
            joined = joined_with_next(found, words)
            if joined and is_expected(qualified(joined, words)):
                found = joined
            elif not is_english:
                found = with_dotted_thousands(found, words)
            found = qualified(found, words)
        if found:
            end = found.end
            yield found


def is_claim(quantity: Quantity, words: Tokens) -> bool:
    """Whether a record must have it."""
    return quantity.end - quantity.start > 1 or words[quantity.start] not in _NO_CLAIMS


@lru_cache(maxsize=50_000)
def quantities_in(value: str) -> tuple[Quantity, ...]:
    words = signed_words(tokenise(value))
    starts = [at for at, word in enumerate(words) if may_start_quantity(word)]
    return tuple(quantities(words, starts))


@lru_cache(maxsize=50_000)
def as_quantity(value: str) -> Quantity | None:
    """The number or date that a value is, but for a sign before it or a unit after it.

    >>> [bool(as_quantity(each)) for each in ("$4,000", "83.2 (metres)", "Apollo 11", "1 of 5")]
    [True, True, False, False]
    """
    name = short_name(value)
    found = quantities_in(name)
    if len(found) != 1:
        return None
    words = plain_words(name)
    (quantity,) = found
    has_name = any(map(str.isalpha, words[: quantity.start]))
    # A capital makes a name of "11 Diagonal Street", and of "Seven Seas".
    rest = words[quantity.end :]
    is_unit = len(rest) <= _LONGEST_UNIT and not any(
        len(word) > 1 and word.title() in name for word in rest
    )
    return quantity if is_unit and not has_name else None


def says(said: Quantity, value: Quantity) -> bool:
    """Whether a text's number or date is the whole of a record's."""
    if isinstance(said, Date) and isinstance(value, Date):
        return any(day.is_all_of(own) for day in said.readings for own in value.readings)
    if isinstance(said, Number) and isinstance(value, Number):
        number = value.readings[0]
        return number in said.readings if value.hedge else said.means(number)
    return False


class RecordQuantities:
    """Every number and date in a record, whether in a value or in a field's name."""

    def __init__(self, record: Record) -> None:
        self._days: list[Day] = []
        # A text may count a field's values: "two ethnic groups".
        counts = Counter(field for field, _ in record).values()
        self._numbers: set[float] = {count for count in counts if count > 1}
        self._amounts: set[float] = set()
        """The numbers that are whole values, and so have a sign and a size to be true to."""
        for field, value in record:
            amount = as_quantity(value)
            if isinstance(amount, Number) and not amount.hedge:
                self._amounts.update(amount.readings)
            for quantity in (*quantities_in(value), *quantities_in(field_words(field))):
                self._add(quantity)
            # "B52" has a number too, and "1,2,3" has three.
            self._numbers.update(_runs_of_digits(value))

    def has(self, quantity: Quantity, words: Tokens) -> bool:
        if isinstance(quantity, Date):
            return any(map(self._has_day, quantity.readings))
        if self.has_number(quantity):
            return True
        value = quantity.readings[0]
        if words[quantity.end : quantity.end + 1] == ("s",) and value % 10 == 0:
            return any(self._is_in_decade(each, value) for each in self._numbers)
        # "Less than £25" is true to "£20-25".
        return not (self._numbers - self._amounts).isdisjoint([value, -value])

    def has_number(self, number: Number) -> bool:
        return any(map(number.means, self._numbers))

    def _add(self, quantity: Quantity) -> None:
        if isinstance(quantity, Number):
            self._numbers.update(quantity.readings)
            return
        for day in quantity.readings:
            self._days.append(day)
            self._numbers.update(part for part in (day.year, day.day) if part)

    def _has_day(self, day: Day) -> bool:
        if any(map(day.is_part_of, self._days)):
            return True
        # Some records have a field for each part of a date, with its month as a name or a number.
        has_month = Day(None, day.month, None) in self._days
        has_month |= not self._days and day.day is not None and day.month in self._numbers
        return has_month and self._numbers.issuperset(filter(None, (day.year, day.day)))

    @staticmethod
    def _is_in_decade(year: float, decade: float) -> bool:
        return year in _YEARS and decade in (year // 10 * 10, year % 100 // 10 * 10)


@lru_cache(maxsize=50_000)
def _runs_of_digits(value: str) -> tuple[float, ...]:
    runs: list[str] = []
    for word in plain_words(value):
        if number_at((word,), 0) is None:
            runs += "".join(each if each.isdecimal() else " " for each in word).split()
    return tuple(map(float, runs))
