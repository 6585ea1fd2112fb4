"""PARENT (Dhingra et al., 2019): n-gram precision and recall, given both references and the input.

An n-gram is entailed by the input to the degree that its words are in the input's values, which is
the paper's word-overlap model. Each score is a mean of the inputs' own, each against the reference
that gives the best F-score.
"""

from abc import ABC
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from statistics import fmean, geometric_mean
from typing import ClassVar, NamedTuple

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.facts.structure import NO_FACTS, facts_of, triples_in
from trainable.metrics.standard.base import WordMetric
from trainable.metrics.standard.captions import common_lengths
from trainable.metrics.text import Record, Tokens, ngram_counts, tokenise

ORDERS = range(1, 5)
SMOOTHING = 1e-5
"""Stands for a zero, which would make a whole geometric mean zero."""
LEAST_VALUES_SAID = 0.25
"""Of their inputs' values. With less in the references, a right text scores next to nothing."""


class ParentScores(NamedTuple):
    precision: float
    recall: float
    f_score: float


class _Reference(NamedTuple):
    ngrams: list[Counter[Tokens]]
    """For each order."""
    entailed: list[float]
    """For each order, how many of those n-grams the input entails."""
    table_weight: float
    """The paper's λ. The less of the table a reference says, the more the table itself counts."""


class ParentInput:
    """One input and its references, ready to score any output."""

    def __init__(
        self, entries: Sequence[Tokens], known_words: Collection[str], references: Sequence[Tokens]
    ) -> None:
        """entries: the values that a text should say. known_words: all that the input entails.

        Those are the entries' words, unless only a part of a table is to be described.
        """
        self._entries = [entry for entry in entries if entry]
        self._known_words = frozenset(known_words)
        self._references = list(map(self._prepare, references))

    @property
    def values_said(self) -> float:
        """The share of the values that its fullest reference has word for word."""
        return max((1 - each.table_weight for each in self._references), default=1.0)

    def score(self, output: Tokens) -> ParentScores:
        ngrams = _ngrams(output)
        entailed = list(map(self._entailed, ngrams))
        table_recall = self._table_recall(output) or SMOOTHING
        scores = []
        for reference in self._references:
            precision, reference_recall = self._against(reference, ngrams, entailed)
            weight = reference.table_weight
            recall = reference_recall ** (1 - weight) * table_recall**weight
            f_score = 2 * precision * recall / (precision + recall)
            scores.append(ParentScores(precision, recall, f_score))
        return max(scores, key=lambda each: each.f_score)

    def _prepare(self, reference: Tokens) -> _Reference:
        ngrams = _ngrams(reference)
        entailed = list(map(self._entailed, ngrams))
        return _Reference(ngrams, entailed, table_weight=1 - self._table_recall(reference))

    def _against(
        self, reference: _Reference, ngrams: list[Counter[Tokens]], entailed: list[float]
    ) -> tuple[float, float]:
        """An output's entailed precision, and its entailed recall of the reference."""
        precisions = []
        recalls = []
        for order, ours in enumerate(ngrams):
            shared = ours & reference.ngrams[order]
            shared_and_entailed = self._entailed(shared)
            # An n-gram is right if the reference has it, and otherwise as far as it is entailed.
            right = shared.total() + entailed[order] - shared_and_entailed
            precisions.append(right / ours.total() if ours else 0.0)
            wanted = reference.entailed[order]
            recalls.append(shared_and_entailed / wanted if wanted else 1.0)
        return _over_orders(precisions), _over_orders(recalls) or SMOOTHING

    def _entailed(self, ngrams: Counter[Tokens]) -> float:
        """Count n-grams, each by the share of its words that the input has."""
        total = 0.0
        for ngram, count in ngrams.items():
            total += count * sum(map(self._known_words.__contains__, ngram)) / len(ngram)
        return total

    def _table_recall(self, text: Tokens) -> float:
        """The mean share of an entry that the text has in order. No entries are all said."""
        lengths = common_lengths(text, self._entries)
        shares = [length / len(each) for length, each in zip(lengths, self._entries, strict=True)]
        return fmean(shares) if shares else 1.0


def _ngrams(words: Tokens) -> list[Counter[Tokens]]:
    return [ngram_counts(words, [order]) for order in ORDERS]


def _over_orders(scores: Sequence[float]) -> float:
    """Their geometric mean. Only single words are not smoothed."""
    of_words, *of_longer = scores
    if not of_words:
        return 0.0
    return geometric_mean([of_words, *(score or SMOOTHING for score in of_longer)])


def entries_of(record: Record) -> list[str]:
    """The values that PARENT reads. A triple's are its subject and object together.

    >>> entries_of((("act", "inform"), ("name", "Aromi"), ("food", "Thai")))
    ['Aromi', 'Thai']
    >>> entries_of((("subject", "Ada"), ("predicate", "born"), ("object", "Bath")))
    ['Ada Bath']
    """
    if triples := triples_in(record):
        return [f"{triple.subject} {triple.object}" for triple in triples]
    return [value for field, value in facts_of(record) if field not in NO_FACTS]


class _Parent(WordMetric, ABC):
    is_ratio = True
    needs_records = True
    splitting = "case:lc|tok:13a"
    part: ClassVar[str]
    """Which of `ParentScores` it is."""

    @property
    def signature(self) -> str:
        return f"{self.words_signature}|entail:overlap|lambda:auto"

    def split(self, text: str) -> Tokens:
        return tokenise(text)

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        for output in outputs:
            scores = self._prepared[output.place].score(self.words(output))
            yield getattr(scores, self.part), 1

    def score(self, totals: Statistics) -> float:
        return 100 * totals[0] / totals[1]

    def warnings(self) -> list[str]:
        said = fmean(each.values_said for each in self._prepared)
        if said >= LEAST_VALUES_SAID:
            return super().warnings()
        return [
            f"PARENT looks for the records' values word for word, and the references have only "
            f"{said:.0%} of them. So right texts score low too: report BLEU and chrF++ instead."
        ]

    @cached_property
    def _prepared(self) -> list[ParentInput]:
        prepared = []
        for case, references in zip(self.inputs.cases, self.references, strict=True):
            entries = list(map(self.split, entries_of(case.record)))
            prepared.append(ParentInput(entries, set[str]().union(*entries), references))
        return prepared


class Parent(_Parent):
    heading = "PARENT"
    part = "f_score"


class ParentPrecision(_Parent):
    heading = "PARENT precision"
    part = "precision"


class ParentRecall(_Parent):
    heading = "PARENT recall"
    part = "recall"
