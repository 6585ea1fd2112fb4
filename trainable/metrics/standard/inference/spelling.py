"""One spelling for what a record and a text write differently.

An inference model takes "1923-11-18" and "November 18th, 1923" for two dates, and "2900" and
"2,900" for two numbers. So both sides are respelt before it reads them.
"""

import re
from collections.abc import Iterable
from unicodedata import normalize

from trainable.metrics.facts.entities import MONTHS

_MONTH = f"(?P<month>{'|'.join(MONTHS)})"
_DAY = r"(?P<day>[0-3]?\d)(st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_DATES = (
    re.compile(rf"\b{_YEAR}-(?P<month>0[1-9]|1[0-2])-{_DAY}\b"),
    re.compile(rf"\b{_DAY} (of )?{_MONTH} ?,? {_YEAR}\b", re.IGNORECASE),
    re.compile(rf"\b{_MONTH} (the )?{_DAY} ?,? {_YEAR}\b", re.IGNORECASE),
)
_GROUPED_DIGITS = re.compile(r"(?<![\d,.])\d{1,3}(,\d{3})+(?!,?\d)")
_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+(?!\.?\d)")
_LATIN_ACCENTS = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")


def respelt(text: str, values: Iterable[str] = ()) -> str:
    """values: the record's, already respelt. The text gets their capitals.

    >>> respelt("On 1923-11-08, or the 8th of november 1923, 2,900 ran 5.0 km.")
    'On November 8, 1923, or the November 8, 1923, 2900 ran 5 km.'
    >>> respelt("it is in são paulo", ["Sao Paulo"])
    'it is in Sao Paulo'
    """
    text = normalize("NFC", _LATIN_ACCENTS.sub("", normalize("NFD", text)))
    for date in _DATES:
        text = date.sub(_in_words, text)
    text = _GROUPED_DIGITS.sub(lambda number: number[0].replace(",", ""), text)
    text = _ZERO_DECIMALS.sub("", text)
    for value in values:
        if not value.islower():
            parts = re.split(rf"(?<!\w){re.escape(value.lower())}(?!\w)", text)
            text = value.join(parts)
    return text


def _in_words(date: re.Match[str]) -> str:
    month = date["month"]
    name = MONTHS[int(month) - 1] if month.isdigit() else month.capitalize()
    return f"{name} {int(date['day'])}, {date['year']}"
