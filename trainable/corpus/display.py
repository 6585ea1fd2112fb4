"""An input and its sentences as people see them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from trainable.corpus.features import WINDOWS
from trainable.corpus.numbers import fill_numbers, previous_close
from trainable.corpus.prepared import Floats


class Chart(NamedTuple):
    title: str
    values: list[float]
    """Oldest first."""
    level: float | None = None
    """The previous close, against which a move is described."""


def spelled(tokens: Sequence[str], prices: Floats, hour: int) -> list[tuple[str, str]]:
    """Each token with its number filled in, and the space that goes before it, if any."""
    words = fill_numbers(tokens, prices, hour)
    return [(_space(before, word), word) for before, word in pairwise(["", *words])]


def as_sentence(tokens: Sequence[str], prices: Floats, hour: int) -> str:
    return "".join(space + word for space, word in spelled(tokens, prices, hour))


def charts(kind: str, prices: Floats, hour: int) -> list[Chart]:
    if kind == "truce":
        return [Chart("Prices", prices.tolist())]
    short, long = prices[: WINDOWS["short"]], prices[WINDOWS["short"] :]
    recent, closes = (window[window != 0][::-1].tolist() for window in (short, long))
    level = previous_close(prices, hour) or None
    return [Chart(f"Every 5 minutes, to hour {hour}", recent, level), Chart("Closes", closes)]


def _space(before: str, word: str) -> str:
    """Japanese has no spaces, and nor has punctuation one before it."""
    if not (before and word) or word in tuple(".,;:!?"):
        return ""
    return "" if {east_asian_width(before[-1]), east_asian_width(word[0])} & {"W", "F"} else " "
