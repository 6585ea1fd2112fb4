"""ROUGE-L (Lin, 2004) and CIDEr-D (Vedantam et al., 2015), as the COCO evaluation counts them.

Each is a mean of the inputs' own scores.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.standard.base import CocoMetric
from trainable.metrics.text import Tokens, ngram_counts

BETA = 1.2
ORDERS = range(1, 5)
SIGMA = 6


class RougeL(CocoMetric):
    heading = "ROUGE-L"

    @property
    def signature(self) -> str:
        return f"{self.words_signature}|beta:{BETA}|as:coco"

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        for output in outputs:
            # To COCO's program a text without words is one empty word, which another can match.
            words = self.words(output) or ("",)
            references = [each or ("",) for each in self.references[output.place]]
            lengths = list(common_lengths(words, references))
            if not any(lengths):
                yield 0, 1
                continue
            # Each is the best over the references, which need not be the same one's.
            precision = max(lengths) / len(words)
            recall = max(n / len(each) for n, each in zip(lengths, references, strict=True))
            f_score = (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)
            yield f_score, 1

    def score(self, totals: Statistics) -> float:
        return 100 * totals[0] / totals[1]


def common_lengths(words: Tokens, others: Sequence[Tokens]) -> Iterator[int]:
    """The length of the longest subsequence that the words have in common with each other text.

    A row of the usual table is kept as the bits of one number (Hyyrö, 2004).

    >>> list(common_lengths(tuple("abcde"), [tuple("xbdax"), ()]))
    [2, 0]
    """
    places: dict[str, int] = {}
    for at, word in enumerate(words):
        places[word] = places.get(word, 0) | (1 << at)
    every = (1 << len(words)) - 1
    for other in others:
        unmatched = every
        for word in other:
            matches = unmatched & places.get(word, 0)
            unmatched = ((unmatched + matches) | (unmatched - matches)) & every
        yield len(words) - unmatched.bit_count()


class _Vector(NamedTuple):
    """A text's n-grams, weighted by TF-IDF."""

    weights: dict[Tokens, float]
    norms: list[float]
    """The norm of the weights of each order."""
    length: int


class Cider(CocoMetric):
    heading = "CIDEr"
    is_percent = False

    def split(self, text: str) -> Tokens:
        # Unlike ROUGE-L's program, this one splits "1 1/2" at its no-break space.
        return tuple(" ".join(super().split(text)).split())

    @property
    def signature(self) -> str:
        return f"{self.words_signature}|n:{len(ORDERS)}|sigma:{SIGMA}|as:coco-cider-d"

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        for output in outputs:
            words = self.words(output)
            references = self._vectors[output.place]
            own = self._vector(ngram_counts(words, ORDERS), len(words))
            yield sum(_likeness(own, each) for each in references) / len(references), 1

    def score(self, totals: Statistics) -> float:
        return 10 * totals[0] / totals[1]

    @cached_property
    def _counts(self) -> list[list[Counter[Tokens]]]:
        """For each input, the n-grams of each of its references."""
        counts = []
        for references in self.references:
            counts.append([ngram_counts(words, ORDERS) for words in references])
        return counts

    @cached_property
    def _rarity(self) -> dict[Tokens, float]:
        """Each n-gram's IDF, by how many inputs have it in a reference."""
        inputs: Counter[Tokens] = Counter()
        for references in self._counts:
            inputs.update(set[Tokens]().union(*references))
        return {ngram: math.log(len(self._counts) / count) for ngram, count in inputs.items()}

    @cached_property
    def _vectors(self) -> list[list[_Vector]]:
        vectors = []
        for counts, references in zip(self._counts, self.references, strict=True):
            pairs = zip(counts, references, strict=True)
            vectors.append([self._vector(ngrams, len(words)) for ngrams, words in pairs])
        return vectors

    def _vector(self, counts: Counter[Tokens], length: int) -> _Vector:
        rarity = self._rarity
        unseen = math.log(len(self._counts))
        weights = {ngram: count * rarity.get(ngram, unseen) for ngram, count in counts.items()}
        squares = [0.0] * len(ORDERS)
        for ngram, weight in weights.items():
            squares[len(ngram) - 1] += weight * weight
        return _Vector(weights, list(map(math.sqrt, squares)), length)


def _likeness(output: _Vector, reference: _Vector) -> float:
    """The mean of each order's clipped cosine, less for a difference in length."""
    cosines = 0.0
    for ngram, ours in output.weights.items():
        if theirs := reference.weights.get(ngram):
            norms = output.norms[len(ngram) - 1] * reference.norms[len(ngram) - 1]
            cosines += min(ours, theirs) * theirs / norms
    gap = output.length - reference.length
    return cosines / len(ORDERS) * math.exp(-(gap**2) / (2 * SIGMA**2))
