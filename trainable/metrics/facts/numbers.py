"""Reading a number from a text's plain words, in any of its usual spellings."""

import re
from decimal import Decimal
from enum import Enum, auto
from math import isclose
from typing import NamedTuple

from trainable.metrics.text import Tokens

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINAL_UNITS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"
)
ORDINALS = {word: value for value, word in enumerate(_ORDINAL_UNITS.split(), start=1)}
ORDINALS |= {f"{word[:-1]}ieth": 10 * tens for tens, word in enumerate(_TENS.split(), start=2)}
_CARDINALS = {word: value for value, word in enumerate(_UNITS.split())}
_CARDINALS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)}
_SMALL = _CARDINALS | ORDINALS
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "bn": 10**9}
NUMBER_WORDS = frozenset([*_SMALL, *_SCALES])
_ORDINAL_ENDINGS = frozenset(["st", "nd", "rd", "th"])
_BOUND_REACH = 0.1
"""However exact a bound is, it says a value within this share of it: "over 25" says 27."""
_MOST_DIGITS = 30
_DIGITS = re.compile(r"-?\d+(?:\.\d+)?")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_ONE_DOT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_SPACED_DIGITS = re.compile(r"\d+(?: (?:, )?\d{3}(?![\d,])){0,5}(?: \. \d+|\.\d+)?")


class Hedge(Enum):
    ABOUT = auto()
    MORE = auto()
    AT_LEAST = auto()
    LESS = auto()
    AT_MOST = auto()


class Number(NamedTuple):
    """The words from `start` up to `end` are a number."""

    start: int
    end: int
    readings: tuple[float, ...]
    """What it may mean, the likeliest first: "5 m" may be five or five million."""
    step: float = 0
    """What its spelling may have rounded it to: 0.1 for 1.9, and 1,000 for "four thousand"."""
    hedge: Hedge | None = None

    def means(self, value: float) -> bool:
        return any(self._means(each, value) for each in self.readings)

    def _means(self, reading: float, value: float) -> bool:
        if self.hedge is None:
            return isclose(reading, value, abs_tol=self.step * 0.5001)
        if isclose(reading, value):
            return self.hedge not in (Hedge.MORE, Hedge.LESS)
        # A hedged number is as round as its value, whatever its spelling.
        step = _last_place(reading)
        if self.hedge is Hedge.ABOUT:
            return isclose(reading, value, abs_tol=step * 0.5001)
        # A bound that is far off is true of too many numbers to say any one of them.
        reach = max(step, _BOUND_REACH * abs(reading))
        is_near = abs(value - reading) < reach and abs(value) >= abs(reading) / 2
        return is_near and (value > reading) == (self.hedge in (Hedge.MORE, Hedge.AT_LEAST))


def is_numeral(word: str) -> bool:
    return word.lstrip("-")[:1].isdecimal()


def number_at(words: Tokens, start: int) -> Number | None:
    """The number that starts here, if one does, without regard to the words around it.

    >>> [number_at(tuple(text.split()), 0)[1:3] for text in ("two hundred and six", "1.5 million")]
    [(4, (206,)), (2, (1500000.0,))]
    """
    read = _in_digits if is_numeral(words[start]) else _in_words
    return read(words, start)


def with_dotted_thousands(number: Number, words: Tokens) -> Number:
    """Outside English, "4.012" may also be 4012."""
    word = words[number.start]
    if number.end > number.start + 1 or not _ONE_DOT.fullmatch(word.removeprefix("-")):
        return number
    return number._replace(readings=(*number.readings, float(word.replace(".", ""))))


def joined_with_next(number: Number, words: Tokens) -> Number | None:
    """The longer number of which this may be the start: "1 777", "1. 5", "nineteen thirty"."""
    value = number.readings[0]
    end = number.end
    if words[number.start].isdecimal():
        if found := _SPACED_DIGITS.match(" ".join(words[number.start :])):
            value = float(re.sub("[ ,]", "", found[0]))
            end = number.start + len(found[0].split())
    elif end < len(words) and (rest := _in_words(words, end)):
        value = 100 * value + rest.readings[0]
        end = rest.end
    return Number(number.start, end, (value,)) if end > number.end else None


def _last_place(value: float) -> float:
    """
    >>> _last_place(4000), _last_place(4012), _last_place(1.9)
    (1000.0, 1.0, 0.1)
    """
    return 10.0 ** int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)


def _in_digits(words: Tokens, start: int) -> Number | None:
    word = words[start]
    readings = _readings(word)
    if not readings:
        return None
    end = start + 1
    decimals = word.partition(".")[2]
    step = 10.0 ** -len(decimals) if decimals.isdecimal() else 0
    following = words[end] if end < len(words) else ""
    if following in _SCALES:
        scale = _SCALES[following]
        return Number(start, end + 1, (readings[0] * scale,), (step or 1) * scale)
    if following in _SHORT_SCALES:
        readings.append(readings[0] * _SHORT_SCALES[following])
    if following in _ORDINAL_ENDINGS:
        end += 1
    return Number(start, end, tuple(readings), step)


def _readings(word: str) -> list[float]:
    """
    >>> _readings("1.500"), _readings("1.500.000"), _readings("3,5"), _readings("1.2.3")
    ([1.5], [1500000.0], [3.5], [])
    """
    readings = []
    if len(word) <= _MOST_DIGITS:
        if _DIGITS.fullmatch(word) or _DECIMAL_COMMA.fullmatch(word):
            readings.append(float(word.replace(",", ".")))
        elif _DOTTED_THOUSANDS.fullmatch(word):
            readings.append(float(word.replace(".", "").replace(",", ".")))
    return readings


def _in_words(words: Tokens, start: int) -> Number | None:
    total = 0
    group = 0  # The part under a thousand that is being read.
    end = start
    last_scale = 0
    for at in range(start, min(len(words), start + _MOST_DIGITS)):
        word = words[at]
        if word == "and" and last_scale and at == end:
            continue
        if word in _SMALL and _may_follow(group, _SMALL[word]):
            group += _SMALL[word]
            last_scale = 0
        elif word in _SCALES and at == end:
            last_scale = _SCALES[word]
            group = (group or 1) * last_scale
            if last_scale >= _SCALES["thousand"]:
                total += group
                group = 0
        else:
            break
        end = at + 1
        if word in ORDINALS or word == "zero":
            break
    if end == start:
        return None
    is_rounded = last_scale >= _SCALES["thousand"]
    return Number(start, end, (total + group,), last_scale if is_rounded else 0)


def _may_follow(group: int, value: int) -> bool:
    """Whether a word adds to the number, as in "twenty five", or starts one, as in "five five"."""
    rest = group % 100
    return rest == 0 or (rest >= 20 and rest % 10 == 0 and value < 10)
