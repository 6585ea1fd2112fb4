"""Metrics that prepare a split's references once, and then take many outputs at a time."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple, Protocol

import numpy as np

from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.protocol import Case, CorpusMetric
from trainable.metrics.resampling import Resampled, Values, resample
from trainable.metrics.scripts import Script, is_english, script_of
from trainable.metrics.text import Record, Tokens, composed

Statistics = Sequence[float]
MOST_REMEMBERED = 200_000


class OutputToScore(NamedTuple):
    place: int
    """The position of its input in the evaluation set."""
    tokens: Tokens
    text: str
    """The output as it was written, with its accents composed."""


@dataclass(frozen=True, eq=False)
class Background:
    """What a corpus of records tells a metric beside the inputs that are scored."""

    lexicon: Lexicon
    training_inputs: Callable[[], Iterable[tuple[Record, Sequence[str]]]]
    """Gives each training record with its texts. Few metrics need them."""


@dataclass(frozen=True)
class EvaluationSet:
    """The inputs of one split, with their references."""

    cases: Sequence[Case]
    written: Sequence[Sequence[str]] | None = None
    """Each input's references as people wrote them. None if they are only known as tokens."""
    background: Background | None = None

    @cached_property
    def texts(self) -> Sequence[Sequence[str]]:
        """Each input's references as text: as they were written, or else their tokens joined."""
        if self.written:
            return [list(map(composed, own)) for own in self.written]
        return [list(map(as_text, case.references)) for case in self.cases]

    @cached_property
    def script(self) -> Script:
        return script_of(chain.from_iterable(self.texts))

    @cached_property
    def is_english(self) -> bool:
        return is_english(chain.from_iterable(self.texts))

    @property
    def has_references(self) -> bool:
        return any(case.references for case in self.cases)

    @property
    def references_signature(self) -> str:
        counts = {len(case.references) for case in self.cases}
        return f"nrefs:{min(counts) if len(counts) == 1 else 'var'}"

    @property
    def stand_in_references(self) -> Any:
        """From these sacrebleu signs the right number of references, without reading ours."""
        counts = {len(case.references) for case in self.cases}
        return list(zip_longest(*(["word"] * count for count in counts)))


class SplitMetric(Protocol):
    """A metric that is prepared for one evaluation set."""

    higher_is_better: bool = True

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterable[Statistics]:
        """Each output's statistics, in order, and as soon as they are known."""

    def score(self, totals: Statistics) -> float | None: ...


class PerOutputMetric(SplitMetric):
    """A metric that needs nothing but an output and its own input."""

    def __init__(self, metric: CorpusMetric, inputs: EvaluationSet) -> None:
        self._metric = metric
        self._cases = inputs.cases
        self.higher_is_better = metric.higher_is_better

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterable[Statistics]:
        return (self._metric.statistics(each.tokens, self._cases[each.place]) for each in outputs)

    def score(self, totals: Statistics) -> float | None:
        return self._metric.score(totals)


class Unscored(SplitMetric):
    """Stands for a metric that needs references, on a split that has none."""

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterable[Statistics]:
        return [(0, 0)] * len(outputs)

    def score(self, totals: Statistics) -> float | None:
        return None


class MemoisedMetric:
    """Counts each distinct output once. Epochs, seeds and systems have many in common."""

    def __init__(self, metric: SplitMetric) -> None:
        self.metric = metric
        self._known: dict[OutputToScore, Statistics] = {}

    def statistics(self, outputs: Sequence[OutputToScore]) -> Values:
        """Returns (statistics, outputs)."""
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        new = [each for each in dict.fromkeys(outputs) if each not in self._known]
        if new:
            self._known.update(zip(new, self.metric.statistics(new), strict=True))
        return np.array([self._known[each] for each in outputs], float).T


def bootstrapped(statistics: Values, score: Callable[[Statistics], float | None]) -> Resampled:
    """Resample a metric whose `score` takes the totals of one resample at a time."""

    def formula(totals: Values) -> Values:
        return np.array([score(own) for own in totals.T.tolist()], float)

    return resample(statistics, formula)


def as_text(tokens: Tokens) -> str:
    """Join tokens so that splitting the text at white space gives as many again.

    >>> as_text(("up", '<yen val="z"/>'))
    'up <yen_val="z"/>'
    """
    return " ".join(re.sub(r"\s", "_", token) for token in tokens)
