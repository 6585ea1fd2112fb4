"""Which phrases of a text a negation covers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trainable.metrics.text import Tokens

_CLAUSE_ENDS = frozenset({*".,;:!?", "but", "though", "although"})
_JOINERS = frozenset({*",/&", "and", "or", "nor"})
_ALTERNATIVES = frozenset({"or", "nor"})
_WORDS_AROUND_OR = 3


class Negatable(NamedTuple):
    """A phrase whose value has an opposite, by its place in the text's words."""

    start: int
    end: int
    field: str
    previous_end: int
    """The end of the phrase before it, of whatever kind. No negation reaches over that."""


class Negation:
    """
    >>> words = tuple("not on steam or mac but on linux".split())
    >>> phrases = [Negatable(2, 3, "steam", 0), Negatable(4, 5, "mac", 3), Negatable(7, 8, "", 5)]
    >>> sorted(Negation(["not"], [], reach=3).covered(words, phrases))
    [2, 4]
    """

    def __init__(self, before: Iterable[str], after: Iterable[Tokens], reach: int) -> None:
        self._before = set(before)
        self._after = set(after)
        self._reach = reach
        self._lengths_after = set(map(len, self._after))
        self._cues = self._before | {phrase[-1] for phrase in self._after}

    def covered(self, words: Tokens, phrases: Iterable[Negatable]) -> set[int]:
        """The starts of those phrases that are negated."""
        starts: set[int] = set()
        if self._cues.isdisjoint(words):
            return starts
        for items in _lists(words, phrases):
            is_negated = self._has_negation_after(words, items[-1])
            for item in items:
                is_negated = is_negated or self._has_negation_before(words, item)
                if is_negated:
                    starts.add(item.start)
        return starts

    def _has_negation_before(self, words: Tokens, phrase: Negatable) -> bool:
        earliest = max(phrase.previous_end, phrase.start - self._reach)
        for word in reversed(words[earliest : phrase.start]):
            if word in self._before or word in _CLAUSE_ENDS:
                return word in self._before
        return False

    def _has_negation_after(self, words: Tokens, phrase: Negatable) -> bool:
        end = phrase.end
        return any(words[end : end + length] in self._after for length in self._lengths_after)


def _lists(words: Tokens, phrases: Iterable[Negatable]) -> Iterator[list[Negatable]]:
    """Group the phrases into lists, such as "Steam, Linux or Mac", which one negation covers."""
    items: list[Negatable] = []
    for phrase in phrases:
        if items and not _continues(items, phrase, words):
            yield items
            items = []
        items.append(phrase)
    if items:
        yield items


def _continues(items: list[Negatable], phrase: Negatable, words: Tokens) -> bool:
    # A list has each field once: "not for children and adults only" says one thing twice.
    is_new_field = all(item.field != phrase.field for item in items)
    is_next = items[-1].end == phrase.previous_end
    return is_new_field and is_next and _joins(words[phrase.previous_end : phrase.start])


def _joins(between: Tokens) -> bool:
    """Whether these words only join two items of a list.

    An "or" may have other words around it. After "and" or a comma they could start a new claim.
    """
    others = [word for word in between if word not in _JOINERS]
    if _ALTERNATIVES.isdisjoint(between):
        return bool(between) and not others
    return len(others) <= _WORDS_AROUND_OR and _CLAUSE_ENDS.isdisjoint(others)
