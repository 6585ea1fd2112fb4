"""Finding phrases in a sentence, in one pass over a trie of words.

A pattern is only a short way to list phrases, so none can make a search slow.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, count, product
from math import prod
from typing import Any, Generic, TypeVar

from trainable.metrics.text import Tokens, tokenise

Meaning = TypeVar("Meaning")

_GROUP = re.compile(r"\(([^()]*)\)")
# The minus of a grade, a credit rating or a blood group is part of its word.
_WORD = re.compile(r"^[a-fo]{1,3}-$|(?:^-)?\d+(?:[.,]\d+)*|\w+(?:'\w+)*|[^\s'-]")
_NUMBER_PADDING = re.compile(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\d)\.00?$")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.\s]+")


def expand(pattern: str) -> Iterator[str]:
    """
    >>> list(expand("(kid|child)(s|) welcome"))
    ['kids welcome', 'kid welcome', 'childs welcome', 'child welcome']
    """
    return map("".join, product(*_choices(pattern)))


def count_phrases(pattern: str) -> int:
    return prod(map(len, _choices(pattern)))


def is_pattern(text: str) -> bool:
    """Whether its brackets pair up without nesting, and hold every "|"."""
    return not set(_GROUP.sub("", text)) & set("(|)")


def _choices(pattern: str) -> list[list[str]]:
    return [part.split("|") for part in _GROUP.split(pattern)]


class Normaliser:
    """Reduces tokens to the words that are compared.

    >>> Normaliser(["the"], {"price": ["priced"]}).words_of_text("The Mill's priced: £1,200.00")
    ('mill', 'price', ':', '£', '1200')
    """

    def __init__(self, ignored: Collection[str], synonyms: Mapping[str, Iterable[str]]) -> None:
        self._stands_for: dict[Tokens, Tokens] = {}
        for word, others in synonyms.items():
            for other in others:
                self._stands_for[plain_words(other)] = plain_words(word)
        for word in ignored:
            self._stands_for[plain_words(word)] = ()
        self._ignored = set(chain.from_iterable(map(plain_words, ignored)))
        self._words_of_token = lru_cache(maxsize=100_000)(self._reduce)
        self.words_of_text = lru_cache(maxsize=100_000)(self._reduce_text)

    def words_of(self, tokens: Tokens) -> Tokens:
        return tuple(chain.from_iterable(map(self._words_of_token, tokens)))

    def kept(self, plain: Tokens) -> Sequence[int]:
        """For each word that `words_of` gives, its place among the text's plain words."""
        if not self._ignored:
            return range(len(plain))
        return [at for at, word in enumerate(plain) if word not in self._ignored]

    def _reduce_text(self, text: str) -> Tokens:
        return self.words_of(tokenise(text))

    def _reduce(self, token: str) -> Tokens:
        words: list[str] = []
        for word in _split(token):
            words += self._stands_for.get((word,), [word])
        return tuple(words)


@lru_cache(maxsize=100_000)
def plain_words(text: str) -> Tokens:
    return plain_words_of(tokenise(text))


def plain_words_of(tokens: Tokens) -> Tokens:
    return tuple(chain.from_iterable(map(_split, tokens)))


def token_places(tokens: Tokens) -> list[int]:
    """For each plain word, the place of the token that it came from."""
    places = []
    for place, token in enumerate(tokens):
        places += [place] * len(_split(token))
    return places


def field_words(field: str) -> str:
    """
    >>> field_words("1st_runway_lengthFeet")
    '1st runway length Feet'
    """
    return _BETWEEN_WORDS.sub(" ", field)


@lru_cache(maxsize=100_000)
def _split(token: str) -> Tokens:
    words = _WORD.findall(token.replace("’", "'"))
    return tuple(_NUMBER_PADDING.sub("", word.removesuffix("'s")) for word in words)


class Trie(Generic[Meaning]):
    """Phrases, each with one or more meanings."""

    def __init__(self, entries: Iterable[tuple[Tokens, Meaning]]) -> None:
        # Each node maps a word to the next node, and None to the meanings of a phrase ending there.
        self.root: dict[str | None, Any] = {}
        for words, meaning in entries:
            node = self.root
            for word in words:
                node = node.setdefault(word, {})
            if words:
                node.setdefault(None, {})[meaning] = None


def find_phrases(
    words: Tokens, tries: Sequence[Trie[Meaning]]
) -> list[tuple[int, int, list[Meaning]]]:
    """Each phrase's start, end and meanings. The leftmost wins an overlap, and then the longest."""
    roots = [trie.root for trie in tries if trie.root]
    starts: set[int] = set()
    for root in roots:
        starts.update(compress(count(), map(root.__contains__, words)))
    padded = (*words, "")
    phrases = []
    end = 0
    for start in sorted(starts):
        if start < end:
            continue
        meanings: list[Meaning] = []
        for root in roots:
            node = root.get(padded[start])
            at = start + 1
            while node:
                if None in node and at > end:
                    meanings = [*node[None]]
                    end = at
                elif None in node and at == end:
                    meanings += node[None]
                node = node.get(padded[at])
                at += 1
        if meanings:
            phrases.append((start, end, meanings))
    return phrases
