"""Contrastive sentences, each kept as the way in which it leaves its gold sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import UNKNOWN, Edit, Sentences


class Rivals(NamedTuple):
    """The tokens with which twins leave their gold sentences: what UNLIKE and TOKEN compare.

    That is where decoding decides, and no length comes into it. Twins that leave alike are one.
    """

    places: Indices  # (rivals,) ascending
    tokens: Indices  # (rivals,)
    is_used: NDArray[np.bool_]  # (users, rivals)


@dataclass(frozen=True)
class Twins:
    """A twin is its gold sentence up to its place, then its own words, then the gold one again.

    Places are in `Sentences.tokens`. The twins are in order of place.
    """

    sentences: Indices  # (twins,)
    places: Indices  # (twins,) of the first token that differs
    steps: Indices  # (twins,) its tokens from there on, END included
    is_used: NDArray[np.bool_]  # (users, twins)
    _pool: Indices  # the gold tokens, and then the twins' own words
    _firsts: Indices  # (twins,) where in the pool its own words are
    _sizes: Indices  # (twins,) how many they are
    _resumes: Indices  # (twins,) the place from which it goes on

    @classmethod
    def of(cls, gold: Sentences, edits_by_user: Sequence[Iterable[Edit]]) -> Self:
        """Left out are an edit that changes nothing, and one that the model cannot write."""
        tokens = gold.tokens.tolist()
        used = [
            {_trimmed(edit, tokens) for edit in own if UNKNOWN not in edit.words}
            for own in edits_by_user
        ]
        edits = sorted(
            (edit for edit in set().union(*used) if edit), key=lambda e: (e.start, e.words, e.end)
        )
        columns = [(edit.start, edit.end, len(edit.words)) for edit in edits]
        places, resumes, sizes = np.array(columns, np.int64).reshape(-1, 3).T
        sentences = np.searchsorted(gold.starts, places) - 1
        words = np.fromiter(chain.from_iterable(edit.words for edit in edits), np.int64)
        return cls(
            sentences,
            places,
            sizes + (gold.starts + gold.steps + 1)[sentences] - resumes,
            np.array([[edit in own for edit in edits] for own in used], bool),
            np.concatenate([gold.tokens, words]),
            len(tokens) + np.cumsum(sizes) - sizes,
            sizes,
            resumes,
        )

    def for_users(self, users: list[int]) -> Self:
        return replace(self, is_used=self.is_used[users])

    def tokens(self, twins: Indices, steps: Indices | int) -> Indices:
        """Each one's token so many steps after its place."""
        sizes = self._sizes[twins]
        first: Indices = np.where(steps < sizes, self._firsts[twins], self._resumes[twins] - sizes)
        return self._pool[first + np.asarray(steps, np.int64)]

    @cached_property
    def rivals(self) -> Rivals:
        pairs = np.stack([self.places, self.tokens(np.arange(len(self.places)), 0)], 1)
        distinct, which = np.unique(pairs, axis=0, return_inverse=True)
        is_used = np.zeros((len(self.is_used), len(distinct)), bool)
        users, twins = self.is_used.nonzero()
        is_used[users, which.ravel()[twins]] = True
        return Rivals(distinct[:, 0].copy(), distinct[:, 1].copy(), is_used)


def _trimmed(edit: Edit, gold: list[int]) -> Edit | None:
    """The same change, starting where the sentences first differ. None if they never do."""
    start, end, words = edit
    while words and words[0] == gold[start]:
        start = start + 1
        words = words[1:]
    if words:
        return Edit(start, end, words)
    if start == end:
        return None
    while gold[start] == gold[end]:
        start = start + 1
        end = end + 1
    return Edit(start, end, ())
