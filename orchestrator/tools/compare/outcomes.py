"""Each system's scores on some inputs, and the verdicts on its differences from the first's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, stdev
from typing import Any

from orchestrator.comparison.verdicts import NullHypothesis, Side, Verdict, judge
from orchestrator.runs.trials import is_silent
from orchestrator.tools.compare.systems import Entrant, why_untested
from orchestrator.tools.score.panel import Panel
from trainable.metrics.batched import bootstrapped
from trainable.metrics.resampling import Values
from trainable.store.retention import WON_BY_SILENCE

Counts = Mapping[str, Sequence[Values]]
"""One system's: by metric, each seed's (statistics, inputs)."""
FEWEST_IN_A_GROUP = 5
"""Resampling fewer inputs gives far too narrow an interval."""


@dataclass
class Outcome:
    """One system on one metric."""

    seeds: list[float | None]
    is_silent: bool = False
    """Whether it may owe the score to naming few terms."""
    hypothesis: NullHypothesis | None = None
    """The baseline has none, and nor has a group that is too small to test."""
    verdict: Verdict = field(default_factory=Verdict)

    @property
    def score(self) -> float | None:
        scores = [each for each in self.seeds if each is not None]
        return fmean(scores) if len(scores) == len(self.seeds) else None

    @property
    def spread(self) -> float | None:
        scores = [each for each in self.seeds if each is not None]
        return stdev(scores) if len(scores) == len(self.seeds) > 1 else None

    def as_dict(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "sd": self.spread,
            **self.verdict.numbers(),
            "significant": self.verdict.is_significant,
        }


@dataclass
class Group:
    """All the inputs, or those with one value of a column."""

    value: str | None
    inputs: list[int]
    outcomes: list[dict[str, Outcome]] = field(default_factory=list)
    """For each system, by metric."""

    @property
    def is_tested(self) -> bool:
        return self.value is None or len(self.inputs) >= FEWEST_IN_A_GROUP


def score_group(
    group: Group,
    panel: Panel,
    shown: Sequence[str],
    entrants: Sequence[Entrant],
    systems: Sequence[Counts],
) -> None:
    """Give it its outcomes. Their verdicts come later, since they depend on all the other tests."""
    baseline: dict[str, Side] = {}
    for entrant, counts in zip(entrants, systems, strict=True):
        statistics = {}
        outcomes = {}
        for name in panel.names:
            statistics[name] = [seed[:, group.inputs] for seed in counts[name]]
            totals = [seed.sum(axis=1).tolist() for seed in statistics[name]]
            outcomes[name] = Outcome(list(map(panel.metric(name).score, totals)))
        group.outcomes.append(outcomes)
        for name in shown:
            outcome = outcomes[name]
            outcome.is_silent = entrant.row is not None and entrant.row.silent
            if name in WON_BY_SILENCE:
                baseline_recall = group.outcomes[0]["recall"].score
                outcome.is_silent |= is_silent(outcomes["recall"].score, baseline_recall)
            if not group.is_tested:
                continue
            metric = panel.metric(name)
            resampled = [bootstrapped(seed, metric.score) for seed in statistics[name]]
            side = Side(resampled, entrant.seed_numbers, outcome.is_silent)
            if entrant is entrants[0]:
                baseline[name] = side
            else:
                withheld = why_untested(entrant, entrants[0])
                higher = metric.higher_is_better
                outcome.hypothesis = NullHypothesis(side, baseline[name], higher, withheld)


def judge_groups(family: Sequence[Group]) -> int:
    """Give their verdicts, corrected for every system and metric. Returns the number of tests."""
    outcomes = []
    hypotheses = []
    for group in family:
        for outcome in chain.from_iterable(own.values() for own in group.outcomes):
            if outcome.hypothesis:
                outcomes.append(outcome)
                hypotheses.append(outcome.hypothesis)
    for outcome, verdict in zip(outcomes, judge(hypotheses), strict=True):
        outcome.verdict = verdict
    return sum(outcome.verdict.difference is not None for outcome in outcomes)
