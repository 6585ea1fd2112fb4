"""An input and its sentences as people see them, whatever the kind of corpus."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from orchestrator.corpora.market.tags import is_wide
from trainable.corpus.spelling import locate
from trainable.metrics.text import Tokens


class Chart(NamedTuple):
    title: str
    values: list[float] | None
    """Oldest first. None if the title is all there is to show."""
    level: float | None = None
    """The previous close, against which a move is described."""
    today: int | None = None
    """The place of today's first value, if that is known."""

    @property
    def is_text(self) -> bool:
        return self.values is None


class Word(NamedTuple):
    token: str
    space: str
    """What goes before it."""
    written: str


def spaced(tokens: Sequence[str], written: Sequence[str]) -> list[Word]:
    pairs = zip(tokens, pairwise(["", *written]), strict=True)
    return [Word(token, _space(before, word), word) for token, (before, word) in pairs]


def as_written(tokens: Tokens, text: str) -> list[Word]:
    """The text, cut at its tokens. What is no token's goes before the next, or ends the last."""
    spans = locate(tokens, text)
    ends = [0, *(end for _, end in spans)]
    words = [
        Word(token, text[before:start], text[start:end])
        for token, before, (start, end) in zip(tokens, ends, spans, strict=False)
    ]
    return [*words, Word("", text[ends[-1] :], "")]


def as_line(words: Iterable[Word]) -> str:
    return "".join(word.space + word.written for word in words)


def _space(before: str, word: str) -> str:
    """Japanese has no spaces, and nor has punctuation one on its inner side."""
    if not (before and word) or word in tuple(".,;:!?%)") or before in tuple("($£€"):
        return ""
    return "" if is_wide(before[-1]) or is_wide(word) else " "
