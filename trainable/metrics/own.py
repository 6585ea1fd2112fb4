"""A user's metric, with what it returns checked and its faults traced to their line."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from trainable import usercode
from trainable.errors import InputError
from trainable.metrics.protocol import Case, CorpusMetric, Metric, Ratio
from trainable.metrics.text import Tokens


class OwnMetric(CorpusMetric):
    def __init__(self, code: dict[str, usercode.Sources]) -> None:
        """code: the source of one metric, under its module:name."""
        (self._reference,) = code
        self._sources = code[self._reference]
        written = usercode.instance(self._reference, self._sources, Metric, CorpusMetric)
        if not isinstance(written.higher_is_better, bool):
            raise InputError(f"{self._reference}: its higher_is_better must be True or False.")
        self.higher_is_better = written.higher_is_better
        self.needs_references = bool(getattr(written, "needs_references", True))
        self.is_ratio = isinstance(written, Metric)
        self._metric: CorpusMetric = Ratio(written) if self.is_ratio else written
        self._size = 2 if self.is_ratio else 0
        """How many statistics an output has. A corpus metric's first output tells."""

    def statistics(self, output: Tokens, case: Case) -> Sequence[float]:
        with usercode.blaming(self._reference, self._sources):
            found = self._metric.statistics(output, case)
            numbers = list(found) if isinstance(found, tuple | list | np.ndarray) else []
            self._size = self._size or len(numbers)
            if not numbers or len(numbers) != self._size or not all(map(isfinite, numbers)):
                raise ValueError(f"{self._expected}, not {found!r:.60}")
            return list(map(float, numbers))

    def score(self, totals: Sequence[float]) -> float | None:
        with usercode.blaming(self._reference, self._sources):
            try:
                score = self._metric.score(totals)
            except ZeroDivisionError:
                return None  # As for any ratio of nothing.
            return float(score) if score is not None and isfinite(score) else None

    @property
    def _expected(self) -> str:
        if self.is_ratio:
            return (
                "unless it is a CorpusMetric, count must return two finite numbers, (part, whole)"
            )
        return "statistics must return a list of finite numbers, equally long for every output"
