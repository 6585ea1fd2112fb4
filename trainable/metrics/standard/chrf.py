"""chrF++ (Popović, 2017), as sacrebleu counts it.

sacrebleu has no public call for one output's statistics, which resampling needs.
"""

import string
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.standard.base import StandardMetric

CHARACTER_ORDERS = range(1, 7)
BETA = 2
"""Recall counts so many times as much as precision."""

_Ngrams = list[Counter[Hashable]]
"""A text's n-grams of characters, and then of one and of two words, with a counter an order."""


class Chrf(StandardMetric):
    heading = "chrF++"

    @property
    def signature(self) -> str:
        from sacrebleu.metrics.chrf import CHRF

        theirs = CHRF(word_order=2, references=self.inputs.stand_in_references)
        return str(theirs.get_signature())

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        """Each output is counted against the reference that gives it the best score."""
        for output in outputs:
            ngrams = _ngrams(output.text)
            against_each = [_counts(ngrams, each) for each in self._references[output.place]]
            yield max(against_each, key=self.score)

    def score(self, totals: Statistics) -> float:
        """The F-score of precision and recall, each averaged over the orders that both have."""
        precision = 0.0
        recall = 0.0
        orders = 0
        for start in range(0, len(totals), 3):
            in_output, in_reference, matches = totals[start : start + 3]
            if in_output and in_reference:
                precision += matches / in_output
                recall += matches / in_reference
                orders += 1
        if not precision:
            return 0.0
        precision /= orders
        recall /= orders
        return 100 * ((1 + BETA**2) * precision * recall / (BETA**2 * precision + recall))

    @cached_property
    def _references(self) -> list[list[_Ngrams]]:
        return [list(map(_ngrams, own)) for own in self.inputs.texts]


def _counts(output: _Ngrams, reference: _Ngrams) -> list[int]:
    """For each order: the output's n-grams, the reference's, and their matches."""
    counts = []
    for ours, theirs in zip(output, reference, strict=True):
        matches = 0
        for ngram in ours.keys() & theirs.keys():
            matches += min(ours[ngram], theirs[ngram])
        # An order for which the reference is too short is not held against the output.
        in_output = ours.total() if theirs else 0
        counts += [in_output, theirs.total(), matches]
    return counts


def _ngrams(text: str) -> _Ngrams:
    characters = "".join(text.split())
    ngrams: _Ngrams = []
    for order in CHARACTER_ORDERS:
        starts = range(len(characters) - order + 1)
        ngrams.append(Counter([characters[start : start + order] for start in starts]))
    words = _words(text)
    return [*ngrams, Counter(words), Counter(pairwise(words))]


def _words(text: str) -> list[str]:
    """One mark of punctuation is split from a word's end, or else from its start.

    >>> _words('"Cheap" (and good')
    ['"Cheap', '"', '(', 'and', 'good']
    """
    words = []
    for word in text.split():
        if len(word) > 1 and word[-1] in string.punctuation:
            words += [word[:-1], word[-1]]
        elif len(word) > 1 and word[0] in string.punctuation:
            words += [word[0], word[1:]]
        else:
            words.append(word)
    return words
