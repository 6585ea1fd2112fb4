"""The words that the COCO evaluation scores: those of Stanford's PTBTokenizer 3.4.1, without Java.

Tests hold the two to each other, on many scripts and all kinds of punctuation.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from trainable.metrics.standard.treebank.characters import LETTER, shape_of
from trainable.metrics.text import Tokens

PUNCTUATION = frozenset(["", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
"""What the evaluation drops. It means to drop brackets too, but misses them once lowercased."""

_PLAIN = re.compile(
    rf" *(?!(?i:cannot|gonna|wanna|gotta|lemme|gimme))([A-Za-z{LETTER}]+|\.(?! \.)),?[ \n]"
)
"""A bare word or full stop. Most tokens are, and need no rule."""


@lru_cache(maxsize=100_000)
def treebank_words(text: str) -> Tokens:
    """The words, lowercased, split as in the Penn Treebank, and without punctuation.

    >>> " ".join(treebank_words("It isn't Aromi's: family-friendly, £20-25 (St. Ives)!"))
    "it is n't aromi 's family-friendly # 20-25 -lrb- st. ives -rrb-"
    """
    lowered = (token.lower() for token in _tokens(text))
    return tuple(token for token in lowered if token not in PUNCTUATION)


def _tokens(text: str) -> Iterator[str]:
    line = " ".join(text.splitlines())
    shape = shape_of(line) + "\n\n"
    start = 0
    while start < len(line):
        if plain := _PLAIN.match(shape, start):
            yield line[plain.start(1) : plain.end(1)]
            start = plain.end()
        elif shape[start] == " ":
            start += 1
        else:
            token, start = _longest_token(line, shape, start)
            yield token


def _longest_token(line: str, shape: str, start: int) -> tuple[str, int]:
    """The token that starts here, and its end. A character that no rule knows is dropped."""
    # Imported late, as reports need this module but not the time that its patterns take.
    from trainable.metrics.standard.treebank.rules import RULES

    token = ""
    end = start + 1
    longest = start
    for rule in RULES:
        match = rule.pattern.match(shape, start)
        if match and match.end() > longest:
            longest = match.end()
            end = match.end("token")
            token = rule.respell(line[start:end])
    return token, end
