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

    def __init__(self, name: str, count_facts: Callable[[Record, Tokens], FactCounts]) -> None:
        self._attribute = "errors" if name == "fact_errors" else name
        self._count_facts = count_facts

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        counts = self._count_facts(case.record, output)
        return getattr(counts, self._attribute), counts.facts


def fact_rates(lexicon: Lexicon) -> dict[str, Metric]:
    """All the fact metrics, which share one reading of each output."""
    count = lru_cache(maxsize=50_000)(Matcher(lexicon).count)
    return {name: FactRate(name, count) for name in FACT_METRICS}
