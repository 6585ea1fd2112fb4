"""Fact errors as metrics."""

from collections.abc import Callable
from functools import lru_cache

from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import FACT_METRICS, FactCounts, Matcher
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Record, Tokens, written_text


class FactRate(Metric):
    """One kind of error, or all three, per fact of the records."""

    higher_is_better = False

    def __init__(self, name: str, count_facts: Callable[[Record, Tokens], FactCounts]) -> None:
        self._attribute = "errors" if name == "fact_errors" else name
        self._count_facts = count_facts

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        counts = self._count_facts(case.record, output)
        return getattr(counts, self._attribute), counts.facts


def remembering(matcher: Matcher) -> Callable[[Record, Tokens], FactCounts]:
    """The matcher's `count`, with which several metrics share one reading of each output."""

    @lru_cache(maxsize=50_000)
    def count(record: Record, tokens: Tokens, text: str) -> FactCounts:
        # Equal tokens may differ in their capitals, so the text is part of the key.
        return matcher.count(record, tokens)

    return lambda record, tokens: count(record, tokens, written_text(tokens))


def fact_rates(lexicon: Lexicon) -> dict[str, Metric]:
    count = remembering(Matcher(lexicon))
    return {name: FactRate(name, count) for name in FACT_METRICS}
