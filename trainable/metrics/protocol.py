"""What a metric of outputs is: some statistics of each input, and a function of their sums."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from trainable.metrics.text import Record, Tokens


class Case(NamedTuple):
    """One input, as a metric sees it."""

    references: tuple[Tokens, ...]
    prices: NDArray[np.float64]
    """The described series as people read it. Empty for a record."""
    record: Record
    """(field, value) pairs. Empty for a series."""
    controls: dict[str, str]
    """The control attributes that the model was asked for."""


@runtime_checkable
class CorpusMetric(Protocol):
    """Any metric that a split's summed statistics decide, as they do BLEU and chrF."""

    higher_is_better: bool = True

    def statistics(self, output: Tokens, case: Case) -> Sequence[float]:
        """This output's numbers. Every output has equally many."""
        raise NotImplementedError("a corpus metric needs a statistics(output, case)")

    def score(self, totals: Sequence[float]) -> float | None:
        """The score, from the sum of each statistic. None if there is nothing to score."""
        raise NotImplementedError("a corpus metric needs a score(totals)")


@runtime_checkable
class Metric(Protocol):
    """Its score is 100 × the sum of the parts / the sum of the wholes, over a split's inputs."""

    higher_is_better: bool = True

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        """This output's part and whole."""
        raise NotImplementedError("a metric needs a count(output, case)")


class Ratio(CorpusMetric):
    """A `Metric`, as the corpus metric whose statistics are its part and its whole."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self.higher_is_better = metric.higher_is_better

    def statistics(self, output: Tokens, case: Case) -> Sequence[float]:
        return self._metric.count(output, case)

    def score(self, totals: Sequence[float]) -> float | None:
        part, whole = totals
        return 100 * part / whole if whole else None
