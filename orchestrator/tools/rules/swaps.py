"""Which words two sets of texts put in each other's place, and whether that is mere wording.

Two words are swapped when texts about the same input have them between the same neighbours. The
swap is wording if each text picks one of the two whatever the other picked. It is a difference in
the facts if their picks go together, since the input is all that the two texts share.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import sqrt
from statistics import correlation
from typing import NamedTuple

from trainable.metrics.text import Tokens

MIN_CORRELATION = 0.5
"""For two equally common words, this is agreeing three times in four."""
MIN_Z = 3.0
"""Chance passes this about once in 700 pairs."""

Frame = tuple[str | None, str | None]
"""A word's two neighbours. None is an end of the sentence."""
TextCounts = Mapping[Tokens, int]
"""Sentences, each with the number of times that it was written."""


class Sides(NamedTuple):
    """Two sets of texts about one input."""

    input: int
    first: TextCounts
    second: TextCounts


class Agreement(NamedTuple):
    """How far the two sides' picks between two words go together."""

    correlation: float
    z: float
    """Its distance from chance, in standard deviations over shuffles of the inputs."""

    @property
    def is_clear(self) -> bool:
        return self.correlation >= MIN_CORRELATION and self.z >= MIN_Z

    def __str__(self) -> str:
        return f"r = {self.correlation:z.2f}, z = {self.z:z.1f}"


def framed(sentence: Tokens) -> Iterator[tuple[Frame, str]]:
    """Each word of the sentence, with its two neighbours.

    >>> list(framed(("it", "rises")))
    [((None, 'rises'), 'it'), (('it', None), 'rises')]
    """
    padded = (None, *sentence, None)
    return zip(zip(padded, padded[2:], strict=False), sentence, strict=True)


def fillers(texts: TextCounts) -> dict[Frame, Counter[str]]:
    """How often each word stands in each frame."""
    found: dict[Frame, Counter[str]] = defaultdict(Counter)
    for sentence, count in texts.items():
        for frame, word in framed(sentence):
            found[frame][word] += count
    return found


class SwapCounts:
    def __init__(self, sides: Iterable[Sides]) -> None:
        self.swapped: dict[tuple[str, str], set[int]] = defaultdict(set)
        """The inputs for which the second side has the second word in place of the first."""
        self._words: list[tuple[Counter[str], Counter[str]]] = []
        self._rows_with: dict[str, set[int]] = defaultdict(set)
        for row, (index, first, second) in enumerate(sides):
            ours = fillers(first)
            theirs = fillers(second)
            for frame in ours.keys() & theirs.keys():
                for pair in product(ours[frame], theirs[frame].keys() - ours[frame].keys()):
                    self.swapped[pair].add(index)
            self._words.append((_sentences_with(first), _sentences_with(second)))
            for word in self._words[row][0]:
                self._rows_with[word].add(row)

    def inputs_swapping(self, a: str, b: str) -> int:
        return len(self.swapped[a, b] | self.swapped[b, a])

    def agreement(self, a: str, b: str) -> Agreement | None:
        """The correlation of the sides' shares of `a`, wherever both use `a` or `b`.

        A side counts once however many texts it has, since they are not independent.
        None if one of them always picks alike.
        """
        first_shares = []
        second_shares = []
        for row in sorted(self._rows_with[a] | self._rows_with[b]):
            first, second = self._words[row]
            if a in second or b in second:
                first_shares.append(first[a] / (first[a] + first[b]))
                second_shares.append(second[a] / (second[a] + second[b]))
        if len(set(first_shares)) < 2 or len(set(second_shares)) < 2:
            return None
        r = correlation(first_shares, second_shares)
        return Agreement(r, r * sqrt(len(first_shares) - 1))


def _sentences_with(texts: TextCounts) -> Counter[str]:
    """How many of the texts have each word."""
    found: Counter[str] = Counter()
    for sentence, count in texts.items():
        for word in set(sentence):
            found[word] += count
    return found
