"""The metrics of one request. Each prepares the references once, for all systems."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from orchestrator.models.finding import find_model
from orchestrator.study.declaration import metric_name
from orchestrator.study.metrics import misleading_names
from orchestrator.tools.score.costly import CostlyMetric
from orchestrator.tools.score.request import TERM_METRICS, ScoringRequest
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError
from trainable.metrics.batched import (
    MemoisedMetric,
    OutputToScore,
    PerOutputMetric,
    SplitMetric,
    Statistics,
    Unscored,
)
from trainable.metrics.bleu import Bleu, checked_protocol
from trainable.metrics.facts.matcher import FACT_METRICS
from trainable.metrics.facts.rates import FactRate, remembering
from trainable.metrics.own import OwnMetric
from trainable.metrics.paper import FORMULAS, TermCounts, merit, score_of
from trainable.metrics.protocol import Ratio
from trainable.metrics.resampling import Values
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import StandardMetric
from trainable.metrics.terms import Terms, Truth
from trainable.usercode import find_sources, is_reference

NO_RECORDS = "needs records. Give --data a corpus of them, or leave it out."


class MetricSuite:
    """Metrics by name. The name of a user's metric is that of its class, in lower case."""

    def __init__(
        self, texts: PairedTexts, keys: Sequence[str], terms: Terms | None, request: ScoringRequest
    ) -> None:
        """texts: any one system's, for their inputs and references."""
        if request.bleu is not None and "bleu" not in keys:
            raise InputError("--bleu: BLEU is none of --metrics. Add bleu, or omit --bleu.")
        self._texts = texts
        self._keys = keys
        self._terms = terms
        self._request = request
        self._inputs = texts.evaluation_set()
        # Several metrics share one model, or one reading of an output.
        self._find_model = cache(find_model)
        self._count_terms = cache(self._term_counts)
        self._count_facts = remembering(texts.matcher) if texts.matcher else None
        self._standard: list[StandardMetric] = []
        self.signatures: dict[str, str] = {}
        self._metrics = {metric_name(key): MemoisedMetric(self._prepare(key)) for key in keys}

    def __getitem__(self, name: str) -> SplitMetric:
        return self._metrics[name].metric

    @property
    def names(self) -> list[str]:
        return list(self._metrics)

    @property
    def warnings(self) -> list[str]:
        """Some are only known once the outputs have been counted."""
        warnings = list(misleading_names(self._keys))
        for metric in self._standard:
            warnings += metric.warnings()
        return warnings

    def statistics(self, name: str, outputs: Sequence[OutputToScore]) -> Values:
        """Returns (statistics, outputs)."""
        return self._metrics[name].statistics(outputs)

    def _prepare(self, key: str) -> SplitMetric:
        lacks_references = not self._inputs.has_references
        if is_reference(key):
            own = OwnMetric({key: find_sources(key, [Path()])})
            if lacks_references and own.needs_references:
                return Unscored()
            return PerOutputMetric(own, self._inputs)
        needs_references = key == "bleu" or (key in STANDARD and STANDARD[key].needs_references)
        if lacks_references and needs_references:
            return Unscored()
        if key in STANDARD:
            return self._standard_metric(key)
        if key in FACT_METRICS:
            return self._fact_metric(key)
        if key in TERM_METRICS:
            return self._term_metric(key)
        return self._bleu()

    def _standard_metric(self, key: str) -> SplitMetric:
        kind = STANDARD[key]
        if kind.needs_records and self._texts.matcher is None:
            raise InputError(f"--metrics: {key} {NO_RECORDS}")
        model = None
        if kind.model_option:
            named = self._request.models[kind.model_option]
            model = self._find_model(named or kind.default_model(self._inputs))
        metric = kind(self._inputs, model)
        self.signatures[key] = metric.signature
        self._standard.append(metric)
        return CostlyMetric(metric, self._request.notice) if kind.is_costly else metric

    def _fact_metric(self, key: str) -> SplitMetric:
        if self._count_facts is None:
            raise InputError(f"--metrics: {key} {NO_RECORDS}")
        return PerOutputMetric(Ratio(FactRate(key, self._count_facts)), self._inputs)

    def _term_metric(self, key: str) -> SplitMetric:
        if self._terms is None:
            raise InputError(f"--metrics: {key} needs a table of terms. Give one with --rules.")
        needed, _ = FORMULAS[key]

        def count(output: OutputToScore) -> Statistics:
            counts = self._count_terms(output)
            return [getattr(counts, name) for name in needed]

        return _PaperMetric(key, count)

    def _term_counts(self, output: OutputToScore) -> TermCounts:
        assert self._terms is not None
        case = self._inputs.cases[output.place]
        return self._terms.count(output.tokens, Truth(case.references, case.record))

    def _bleu(self) -> SplitMetric:
        protocol = None
        if self._request.bleu is not None:
            protocol = checked_protocol(self._request.bleu, "--bleu")
        elif self._texts.gold:
            protocol = self._texts.gold.bleu_protocol
        bleu = Bleu(self._inputs, protocol, running_text=self._texts.is_running_text)
        self.signatures["bleu"] = bleu.signature
        return _PaperMetric("bleu", bleu.count)


class _PaperMetric(SplitMetric):
    """BLEU or a term metric, scored by the formula that studies use."""

    def __init__(self, name: str, count: Callable[[OutputToScore], Statistics]) -> None:
        self._name = name
        self._count = count
        self.higher_is_better = merit(name, 1) > 0

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        return map(self._count, outputs)

    def score(self, totals: Statistics) -> float | None:
        return score_of(self._name, totals)
