"""A model's vocabulary, and a split's sentences and rules in its ids."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from trainable.corpus.prepared import Corpus, Indices, Split
from trainable.rules import Rules

UNKNOWN, START, END = 0, 1, 2
PADDING = START
"""No sentence predicts START, so as a target it marks a place that counts for nothing."""
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")


@dataclass(frozen=True)
class Sentences:
    """Sentences end to end, each between START and END."""

    tokens: Indices
    starts: Indices  # (sentences,) where each START is
    steps: Indices  # (sentences,) how many tokens each predicts: its words and END
    owners: Indices  # (sentences,) the input that each describes


class Vocabulary:
    """The training split's words and the rule tables'. Every other word is UNKNOWN."""

    def __init__(self, corpus: Corpus, rule_words: Iterable[str], min_count: int) -> None:
        known = sorted(corpus.frequent_words(min_count).union(rule_words))
        self.words = [*SPECIAL_WORDS, *known]
        # Tokens are opaque, so a corpus's own "</s>" is a word like any other.
        self.ids = {word: index for index, word in enumerate(known, start=len(SPECIAL_WORDS))}
        self._from_corpus = np.array([self.ids.get(w, UNKNOWN) for w in corpus.words], np.int64)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, split: Split) -> Sentences:
        lengths = np.diff(split.offsets)
        sentence = np.arange(len(lengths))
        starts = split.offsets[:-1] + 2 * sentence
        tokens = np.full(len(split.tokens) + 2 * len(lengths), END)
        tokens[starts] = START
        places = np.arange(len(split.tokens)) + np.repeat(2 * sentence + 1, lengths)
        tokens[places] = self._from_corpus[split.tokens]
        return Sentences(tokens, starts, lengths + 1, split.owners)

    def contrasts(self, rules: Rules) -> Indices:
        """(words, most contrasts): each word's contrasts. UNKNOWN fills the rest of a row."""
        table = np.full((len(self), max(map(len, rules.values()), default=0)), UNKNOWN)
        for term, contrasts in rules.items():
            table[self.ids[term], : len(contrasts)] = [self.ids[word] for word in contrasts]
        return table
