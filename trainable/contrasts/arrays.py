"""A split's contrastive sentences in a small model's ids, as flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trainable.contrasts.facts import ContrastSource
from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import UNKNOWN, Edit, Encoded, Sentences


class FirstDifferences(NamedTuple):
    """The first token at which each contrast differs from its gold sentence.

    UNLIKE and TOKEN compare these, since that is where decoding decides, and length plays no part.
    Against "went up", the contrasts "went down" and "went down sharply" make one entry, "down".
    """

    places: Indices  # (differences,) ascending
    tokens: Indices  # (differences,)
    is_used: NDArray[np.bool_]  # (trials, differences)


@dataclass(frozen=True)
class ContrastArrays:
    """A contrast is its gold sentence up to a place, then its own words, then gold again.

    Places are positions in `Sentences.tokens`. The contrasts are in order of place.
    """

    sentences: Indices  # (contrasts,)
    places: Indices  # (contrasts,) of the first token that differs
    steps: Indices  # (contrasts,) how many tokens it has from there on, END included
    is_used: NDArray[np.bool_]  # (trials, contrasts)
    _pool: Indices  # the gold tokens, and then the contrasts' own words
    _word_starts: Indices  # (contrasts,) where in the pool its own words are
    _word_counts: Indices  # (contrasts,)
    _resumes: Indices  # (contrasts,) the place from which it follows the gold sentence again

    @classmethod
    def of(cls, gold: Sentences, edits_by_trial: Sequence[Iterable[Edit]]) -> Self:
        tokens = gold.tokens.tolist()
        used_by_trial = [_usable(edits, tokens) for edits in edits_by_trial]
        every: set[Edit] = set().union(*used_by_trial)
        edits = sorted(every, key=lambda edit: (edit.start, edit.words, edit.end))

        is_used = np.zeros((len(used_by_trial), len(edits)), bool)
        for trial, used in enumerate(used_by_trial):
            is_used[trial] = [edit in used for edit in edits]

        places = np.array([edit.start for edit in edits], np.int64)
        resumes = np.array([edit.end for edit in edits], np.int64)
        word_counts = np.array([len(edit.words) for edit in edits], np.int64)
        words = np.fromiter(chain.from_iterable(edit.words for edit in edits), np.int64)
        sentences = np.searchsorted(gold.starts, places) - 1
        sentence_ends = gold.starts + gold.steps + 1
        return cls(
            sentences=sentences,
            places=places,
            steps=word_counts + sentence_ends[sentences] - resumes,
            is_used=is_used,
            _pool=np.concatenate([gold.tokens, words]),
            _word_starts=len(tokens) + np.cumsum(word_counts) - word_counts,
            _word_counts=word_counts,
            _resumes=resumes,
        )

    def tokens(self, contrasts: Indices, steps: Indices | int) -> Indices:
        """For each of these contrasts, its token so many steps after its place."""
        counts = self._word_counts[contrasts]
        origins: Indices = np.where(
            steps < counts, self._word_starts[contrasts], self._resumes[contrasts] - counts
        )
        return self._pool[origins + np.asarray(steps, np.int64)]

    @cached_property
    def first_differences(self) -> FirstDifferences:
        first_tokens = self.tokens(np.arange(len(self.places)), 0)
        pairs = np.stack([self.places, first_tokens], 1)
        distinct, difference_of = np.unique(pairs, axis=0, return_inverse=True)
        is_used = np.zeros((len(self.is_used), len(distinct)), bool)
        trials, contrasts = self.is_used.nonzero()
        is_used[trials, difference_of.ravel()[contrasts]] = True
        return FirstDifferences(distinct[:, 0].copy(), distinct[:, 1].copy(), is_used)


def encode_contrasts(split: Encoded, sources: Sequence[ContrastSource]) -> ContrastArrays:
    """sources: one for each trial. One that several trials share is encoded once."""
    distinct = list(dict.fromkeys(sources))
    arrays = ContrastArrays.of(split.sentences, [_edits(split, source) for source in distinct])
    rows = [distinct.index(source) for source in sources]
    return replace(arrays, is_used=arrays.is_used[rows])


def _edits(split: Encoded, source: ContrastSource) -> list[Edit]:
    edits = []
    for sentence in range(len(split.sentences.starts)):
        for contrast in source(sentence):
            edits.append(split.edit(sentence, contrast.start, contrast.end, contrast.words))
    return edits


def _usable(edits: Iterable[Edit], gold: list[int]) -> set[Edit]:
    """The edits, trimmed, less those that change nothing or need a word that the model lacks."""
    usable = set()
    for edit in edits:
        if UNKNOWN in edit.words:
            continue
        trimmed = _trimmed(edit, gold)
        if trimmed is not None:
            usable.add(trimmed)
    return usable


def _trimmed(edit: Edit, gold: list[int]) -> Edit | None:
    """The same change, starting where the sentences first differ. None if they never do."""
    start, end, words = edit
    while words and words[0] == gold[start]:
        start += 1
        words = words[1:]
    if words:
        return Edit(start, end, words)
    if start == end:
        return None
    while gold[start] == gold[end]:
        start += 1
        end += 1
    return Edit(start, end, ())
