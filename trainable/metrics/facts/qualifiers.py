"""What the words around a number make of it: its sign, a bound or a hedge, and other readings."""

import re
from functools import lru_cache

from trainable.metrics.facts.numbers import Hedge, Number, is_numeral
from trainable.metrics.facts.phrases import plain_words_of
from trainable.metrics.text import Tokens

MINUS = "\u2212"
_SIGNS = frozenset([MINUS, "minus", "negative"])
_CURRENCIES = frozenset("$£€¥")
_DASH = re.compile(r"[\u2010-\u2013\u2212\uff0d]")
_DASH_AS_SIGN = re.compile(rf"(?<!\w){_DASH.pattern}(?=[£€¥]?\d)")
_RANGE_UNITS = frozenset('%°")')
_LONGEST_HEDGE = 3
_HEDGE_WORDINGS = {
    Hedge.ABOUT: "about, around, roughly, approximately, nearly, almost, some, close to",
    Hedge.MORE: "more than, greater than, higher than, in excess of",
    Hedge.LESS: "less than, fewer than, lower than",
    # "Over" and "under" may be no bounds at all: "spread over 5 floors".
    Hedge.AT_LEAST: "at least, over, above, upwards of, no less than, not less than, no fewer than",
    Hedge.AT_MOST: "at most, under, below, no more than, not more than",
}
_HEDGES_BEFORE = {
    tuple(wording.split()): hedge
    for hedge, wordings in _HEDGE_WORDINGS.items()
    for wording in wordings.split(", ")
}
_HEDGES_AFTER: dict[Tokens, Hedge] = {
    ("or", "so"): Hedge.ABOUT,
    ("or", "more"): Hedge.AT_LEAST,
    ("or", "less"): Hedge.AT_MOST,
    ("or", "fewer"): Hedge.AT_MOST,
}
FALSIFIERS = _SIGNS.union(["than", "excess", "below"])
"""Only beside one of these is a value's own spelling wrong: "minus 5", "fewer than 5"."""


def signed_words(tokens: Tokens) -> Tokens:
    """The plain words, in which a dash is MINUS if, and only if, it opens a number.

    >>> signed_words(("\u20135", "1\u22125", "\u2212", "5")).count(MINUS)
    1
    """
    if "".join(tokens).isascii():
        return plain_words_of(tokens)
    return plain_words_of(tuple(map(_with_signs, tokens)))


def qualified(number: Number, words: Tokens) -> Number:
    """A bare number as its neighbours have it. Its span takes in its sign, but no hedge."""
    number = _signed(number, words)
    value = number.readings[0]
    after = words[number.end : number.end + 2]
    readings = list(number.readings)
    if after[:1] in (("%",), ("percent",)) or after == ("per", "cent"):
        readings.append(value / 100)
    if after[:1] == ("pm",) or after == ("p", "."):
        readings.append(value + 12)
    hedge = _hedge_before(words, number.start) or _HEDGES_AFTER.get(after)
    return number._replace(readings=tuple(readings), hedge=hedge)


@lru_cache(maxsize=100_000)
def _with_signs(token: str) -> str:
    return _DASH_AS_SIGN.sub(MINUS, _DASH.sub("\u2013", token))


def _signed(number: Number, words: Tokens) -> Number:
    start = number.start
    readings = number.readings
    flipped = tuple(-each for each in readings)
    if words[start].startswith("-"):
        return number._replace(readings=flipped + readings) if _ends_range(words, start) else number
    sign = _before_currency(words, start) - 1
    if sign >= 0 and words[sign] in _SIGNS and words[:sign][-2:] != ("plus", "or"):
        if _ends_range(words, sign):
            return number._replace(readings=readings + flipped)
        return number._replace(start=sign, readings=flipped)
    after = words[number.end : number.end + 4]
    if "below" in after and not any(map(is_numeral, after[: after.index("below")])):
        below = number.end + after.index("below")
        if words[below + 1 : below + 2] in (("zero",), ("freezing",)):
            return number._replace(readings=flipped)
        if below == number.end:
            return number._replace(readings=readings + flipped)
    return number


def _ends_range(words: Tokens, sign: int) -> bool:
    """Whether a sign may only join two numbers, as in "20 -25", "5%-10%" and "9 a.m.-5 p.m."."""
    second_last, last = ("", "", *words[:sign])[-2:]
    if last in _RANGE_UNITS:
        return is_numeral(second_last)
    return is_numeral(last) or (second_last, last) == ("m", ".")


def _hedge_before(words: Tokens, start: int) -> Hedge | None:
    before = words[: _before_currency(words, start)]
    for length in range(_LONGEST_HEDGE, 0, -1):
        if hedge := _HEDGES_BEFORE.get(before[-length:]):
            return hedge
    return None


def _before_currency(words: Tokens, start: int) -> int:
    return start - 1 if start and words[start - 1] in _CURRENCIES else start
