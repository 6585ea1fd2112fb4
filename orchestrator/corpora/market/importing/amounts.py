"""The amounts in a comment, and the tag for each that the prices explain."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

from orchestrator.corpora.market.tags import (
    MAX_PLACES,
    cent_values,
    exact_values,
    is_wide,
    nearest_tag,
    tag_values,
)

SHARE_OF_PRICE = 0.001
SHARE_OF_NUMBER = 0.1
"""By default, an amount gets a tag only if the gap between them is within both of these shares."""

DIGITS = r"\d{1,12}(?:[,，]\d{3}){0,4}(?:[.．]\d+)?"
NUMBER = rf"(?<![\d.,万千億兆])(?P<number>(?:{DIGITS} ?[万千] ?){{0,2}}{DIGITS}(?: ?[万千])?)"
NAMES_BEFORE = "".join(rf"(?<!{name} )" for name in ("nikkei", "s&p", "ftse", "nasdaq", "russell"))
MEASURES = r"%|(?:per ?cent|pct|[ap]\.?m|(?:day|session|week|month|year|[bm]illion)s?)\b"
BARE_NUMBER = rf"{NAMES_BEFORE}(?<![\w:/])(?<!\w-){NUMBER}(?![\w:/]|[.,]\d|-\w| ?(?:{MEASURES}))"
"""English gives a level no unit, so there any number is an amount, unless it is plainly not."""
POWERS = {"万": 4, "千": 3, "": 0}


class Amount(NamedTuple):
    span: tuple[int, int]
    digits: str
    value: Decimal
    places: int
    """How many decimals it is written with."""
    tag: str | None = None
    tag_value: Decimal | None = None


class Tagger:
    def __init__(self, unit: str, tolerance: float | None, *, is_exact: bool) -> None:
        """Unless `is_exact`, there are only the paper's twelve tags, which cut decimals off."""
        self._tolerance = tolerance
        self._is_exact = is_exact
        self._pattern = re.compile(_pattern(unit), re.IGNORECASE)

    def __call__(self, text: str, price: float, close: float) -> Iterator[Amount]:
        """The text's amounts, given the latest price and the close that it has moved from."""
        for found in self._pattern.finditer(text):
            value, places = _number(found["number"])
            cents = found.groupdict().get("cents")
            if cents:
                value = value + Decimal(cents) / 100
                places = 2
            values: Mapping[str, int | Decimal]
            if not self._is_exact:
                number = Decimal(int(value))
                values = tag_values(price, close)
            elif cents:
                number = value
                values = cent_values(price, close)
            else:
                number = value
                values = exact_values(price, close, min(places, MAX_PLACES))
            amount = Amount(found.span(), found["number"], value, places)
            name = nearest_tag(number, values)
            gap = float(abs(values[name] - number))
            if number and gap <= self._allowed(number, price):
                amount = amount._replace(tag=name, tag_value=Decimal(values[name]))
            yield amount

    def _allowed(self, number: Decimal, price: float) -> float:
        if self._tolerance is not None:
            return self._tolerance
        return min(SHARE_OF_PRICE * price, SHARE_OF_NUMBER * float(number))


def _pattern(unit: str) -> str:
    """Matches an amount. A Japanese unit is part of it, as in the paper. Any other stays a word."""
    if not unit:
        return BARE_NUMBER
    escaped = re.escape(unit)
    if is_wide(unit):
        return rf"{NUMBER} ?{escaped}(?: ?(?P<cents>\d\d?) ?(?:銭|セント))?"
    if unit[0].isalpha():
        return rf"{NUMBER}(?= ?{escaped.removesuffix('s')}s?\b)"
    return rf"(?:(?<={escaped})|(?<={escaped} )|(?={DIGITS} ?{escaped})){NUMBER}"


def _number(digits: str) -> tuple[Decimal, int]:
    """The value of a written number, and how many decimals that value is written with.

    >>> for text in ("19,852.60", "1万9852", "2万3千", "2.5万", "１４７"):
    ...     print(*_number(text))
    19852.60 2
    19852 0
    23000 0
    25000 0
    147 0
    """
    plain = re.sub("[ ,]", "", normalize("NFKC", digits))
    value = Decimal(0)
    places = 0
    for part, mark in re.findall(r"([\d.]+)([万千]?)", plain):
        value += Decimal(part).scaleb(POWERS[mark])
        places = max(places, len(part.partition(".")[2]) - POWERS[mark])
    return value, places
