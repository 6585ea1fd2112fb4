"""Each system's scores on some inputs, and its differences from the first system's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from orchestrator.runs.status import WON_BY_SILENCE, is_silent
from orchestrator.selection.rows import SIGNIFICANCE
from orchestrator.selection.significance import Difference, holm, paired_bootstrap
from orchestrator.tools.score.panel import Panel
from trainable.metrics.batched import bootstrapped
from trainable.metrics.resampling import Resampled, Values

Counts = Mapping[str, Sequence[Values]]
"""One system's: by metric, each seed's (statistics, inputs)."""
FEWEST_IN_A_GROUP = 5
"""Resampling fewer inputs gives far too narrow an interval."""


@dataclass
class Outcome:
    """One system on one metric."""

    seeds: list[float | None]
    difference: Difference | None = None
    p_holm: float | None = None
    is_ahead: bool = False
    is_silent: bool = False
    """Whether it may owe the score to naming few terms."""

    @property
    def score(self) -> float | None:
        scores = [each for each in self.seeds if each is not None]
        return fmean(scores) if len(scores) == len(self.seeds) else None

    @property
    def spread(self) -> float | None:
        scores = [each for each in self.seeds if each is not None]
        return stdev(scores) if len(scores) == len(self.seeds) > 1 else None

    @property
    def differs(self) -> bool:
        return self.p_holm is not None and self.p_holm < SIGNIFICANCE

    @property
    def is_gain(self) -> bool:
        return self.differs and self.is_ahead and not self.is_silent

    def as_dict(self) -> dict[str, Any]:
        tested = zip(
            ("difference", "low", "high", "p_value"), self.difference or [None] * 4, strict=True
        )
        return {"score": self.score, "sd": self.spread, **dict(tested), "p_holm": self.p_holm}


@dataclass
class Group:
    """All the inputs, or those with one value of a column."""

    value: str | None
    inputs: int
    outcomes: list[dict[str, Outcome]] = field(default_factory=list)
    """For each system, by metric."""

    @property
    def is_tested(self) -> bool:
        return self.value is None or self.inputs >= FEWEST_IN_A_GROUP


def judged(
    panel: Panel,
    shown: Sequence[str],
    systems: Sequence[Counts],
    value: str | None,
    inputs: list[int],
) -> Group:
    """Not yet corrected for the number of tests."""
    group = Group(value, len(inputs))
    baseline: dict[str, list[Resampled]] = {}
    for counts in systems:
        outcomes = {}
        for name in panel.names:
            metric, seeds = panel.metric(name), [each[:, inputs] for each in counts[name]]
            outcome = outcomes[name] = Outcome([metric.score(s.sum(1).tolist()) for s in seeds])
            if name not in shown or not group.is_tested:
                continue
            resampled = [bootstrapped(each, metric.score) for each in seeds]
            if baseline.setdefault(name, resampled) is not resampled:
                outcome.difference = found = paired_bootstrap(resampled, baseline[name])
                outcome.is_ahead = bool(found and (found.mean > 0) == metric.higher_is_better)
        group.outcomes.append(outcomes)
        for name in outcomes.keys() & WON_BY_SILENCE:
            recalls = (each["recall"].score for each in (outcomes, group.outcomes[0]))
            outcomes[name].is_silent = is_silent(*recalls)
    return group


def correct(family: Sequence[Group]) -> int:
    """By Holm's rule, over every system and metric. Returns the number of tests."""
    every = (each for group in family for own in group.outcomes for each in own.values())
    tested = [(each, each.difference.p_value) for each in every if each.difference]
    for (outcome, _), corrected in zip(tested, holm([p for _, p in tested]), strict=True):
        outcome.p_holm = corrected
    return len(tested)
