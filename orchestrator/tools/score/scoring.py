"""From systems' outputs to statistics, and from those to scores on all inputs and on groups.

`score` does this for one system. `compare` does it for several, and then tests their differences.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orchestrator.tools.score.groups import Group, groups_by
from orchestrator.tools.score.metrics import MetricSuite
from orchestrator.tools.score.reading import SystemOutputs
from orchestrator.tools.score.request import ScoringRequest
from trainable.metrics.resampling import Values
from trainable.metrics.terms import Terms


@dataclass(frozen=True)
class ScoredSystem:
    outputs: SystemOutputs
    metrics: MetricSuite
    statistics: dict[str, list[Values]]
    """By metric, each seed's (statistics, inputs)."""

    @property
    def name(self) -> str:
        return self.outputs.name

    def group_statistics(self, metric: str, group: Group) -> list[Values]:
        """Each seed's statistics of the group's inputs."""
        return [seed[:, group.inputs] for seed in self.statistics[metric]]

    def seed_scores(self, metric: str, group: Group) -> list[float | None]:
        score = self.metrics[metric].score
        return [score(seed.sum(axis=1).tolist()) for seed in self.group_statistics(metric, group)]


class ScoredSystems(NamedTuple):
    systems: list[ScoredSystem]
    metrics: MetricSuite
    whole: Group
    """All the inputs."""
    groups: list[Group]
    """The inputs that have each value of the request's `by`."""

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for system in self.systems:
            warnings += system.outputs.warnings
        return list(dict.fromkeys(warnings + self.metrics.warnings))


def score_systems(
    systems: Sequence[SystemOutputs],
    metric_keys: Iterable[str],
    terms: Terms | None,
    request: ScoringRequest,
) -> ScoredSystems:
    """Count every metric on every output. The systems must have the same inputs."""
    first = systems[0].seeds[0]
    whole = Group(None, list(range(len(first.inputs))))
    groups = groups_by(request.by, first, systems[0].name) if request.by else []
    metrics = MetricSuite(first, list(dict.fromkeys(metric_keys)), terms, request)

    # All outputs go to a metric together, so that it starts once and batches them all.
    outputs = []
    for system in systems:
        for seed in system.seeds:
            outputs += seed.outputs
    scored = [ScoredSystem(system, metrics, {}) for system in systems]
    for name in metrics.names:
        statistics = metrics.statistics(name, outputs)
        of_each_seed = iter(np.hsplit(statistics, len(outputs) // len(whole.inputs)))
        for each in scored:
            each.statistics[name] = [next(of_each_seed) for _ in each.outputs.seeds]
    return ScoredSystems(scored, metrics, whole, groups)
