"""Fact errors as metrics."""

from collections.abc import Callable
from functools import lru_cache

from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import FACT_METRICS, FactCounts, Matcher
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Record, Tokens


class FactRate(Metric):
    """One kind of error, or all three, per fact of the records."""

    higher_is_better = False

    def __init__(self, kind: str, matcher: Callable[[Record, Tokens], FactCounts]) -> None:
        self._kind = kind.removeprefix("fact_")
        self._matcher = matcher

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        counts = self._matcher(case.record, output)
        return getattr(counts, self._kind), counts.facts


def fact_rates(lexicon: Lexicon) -> dict[str, Metric]:
    """They share one reading of each output."""
    count = lru_cache(maxsize=50_000)(Matcher(lexicon).count)
    return {kind: FactRate(kind, count) for kind in FACT_METRICS}
