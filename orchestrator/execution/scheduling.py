"""Dividing the trials that are left into cohorts: large enough to be cheap, yet leaving no
worker idle at the end.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple, Protocol

from orchestrator.execution.machines.hardware import Hardware
from orchestrator.runs.manifest import Entry
from orchestrator.runs.trials import TrialStatus
from trainable.settings import Trial

BYTES_PER_PARAMETER = 40
"""In a cohort: weights, gradients, Adam's two averages, and about as much again in activations."""
OVERHEAD_PARAMETERS = {"cpu": 150_000, "cuda": 100_000_000}
"""A step's fixed cost, as the size of a model that takes as long to compute."""


class PlannedCohort(NamedTuple):
    """What one worker trains in one job."""

    entries: list[Entry]
    epochs_left: int


class Models(Protocol):
    def parameters(self, trial: Trial) -> int: ...

    def can_share(self, trial: Trial) -> bool:
        """Whether it can be batched with other trials."""


def in_stages(
    left: Sequence[TrialStatus], trunks: Iterable[TrialStatus]
) -> tuple[list[TrialStatus], list[TrialStatus]]:
    """What can start now, the trunks that are needed among it, and what must wait for those."""
    needed = {trial.needed_trunk for trial in left}
    growing = {t.entry.id: t for t in trunks if t.epochs_left and t.entry.id in needed}
    waiting = [trial for trial in left if trial.needed_trunk in growing]
    return [*growing.values(), *(t for t in left if t.needed_trunk not in growing)], waiting


def form_cohorts(
    trials: Sequence[TrialStatus],
    hardware: Hardware,
    models: Models,
    size: int | None = None,
) -> list[PlannedCohort]:
    """The cohorts, in the order to start them: those with BASE first, and then the longest."""
    compatible: dict[tuple[int, object], list[Entry]] = defaultdict(list)
    for status in trials:
        entry = status.entry
        course = entry.epochs, entry.keep, entry.shared_epochs, entry.patience, entry.may_go_on
        compatible[status.epochs_left, (course, entry.trial.cohort_key)].append(entry)
    groups = [PlannedCohort(entries, key[0]) for key, entries in compatible.items()]
    overhead = OVERHEAD_PARAMETERS[hardware.device]

    def cost(cohort: PlannedCohort) -> float:
        trial = cohort.entries[0].trial
        step = overhead + len(cohort.entries) * models.parameters(trial)
        return cohort.epochs_left * step * trial.loss_cost.epoch_weight

    def worthwhile(trial: Trial) -> int:
        """The size past which the fixed cost is negligible, or that half the memory holds."""
        fitting = hardware.worker_bytes / 2 / BYTES_PER_PARAMETER
        return max(1, int(min(40 * overhead, fitting) / models.parameters(trial)))

    def divided(limit: int) -> list[PlannedCohort]:
        cohorts = []
        for entries, left in groups:
            trial = entries[0].trial
            most = (size or min(limit, worthwhile(trial))) if models.can_share(trial) else 1
            parts = math.ceil(len(entries) / most)
            cohorts += [PlannedCohort(entries[part::parts], left) for part in range(parts)]
        return sorted(cohorts, key=lambda cohort: (not _has_base(cohort), -cost(cohort)))

    largest = max((len(group.entries) for group in groups), default=1)
    limits = sorted({math.ceil(largest / parts) for parts in range(1, largest + 1)}, reverse=True)
    candidates = map(divided, [size] if size else limits)
    return min(candidates, key=lambda cohorts: finishing_time(map(cost, cohorts), hardware.workers))


def in_turn(
    ready: Sequence[TrialStatus],
    waiting: Sequence[TrialStatus],
    hardware: Hardware,
    models: Models,
    size: int | None = None,
) -> list[PlannedCohort]:
    """The cohorts of both stages. Those that wait come in the order of their trunks."""
    first, later = (form_cohorts(each, hardware, models, size) for each in (ready, waiting))
    needs = awaited([*first, *later])[len(first) :]
    order = sorted(range(len(later)), key=lambda at: max(needs[at], default=0))
    return [*first, *(later[at] for at in order)]


def awaited(cohorts: Sequence[PlannedCohort]) -> list[list[int]]:
    """For each, the places of the earlier ones that train its trials' trunks."""
    places = dict[str, int]()
    needs = []
    for at, (entries, _) in enumerate(cohorts):
        trunks = {entry.trunk.id for entry in entries if entry.trunk}
        needs.append(sorted({places[each] for each in trunks if each in places}))
        places |= {entry.id: at for entry in entries}
    return needs


def cohort_warnings(
    cohorts: Sequence[PlannedCohort], models: Models, size: int | None
) -> list[str]:
    """size: what --cohort asked for."""
    trials = (cohort.entries[0].trial for cohort in cohorts)
    alone = sorted({name for trial in trials if not models.can_share(trial) for name in trial.code})
    if size in (None, 1):
        return []
    if any(cohort.entries[0].trial.pretrained for cohort in cohorts):
        return [f"--cohort {size} has no effect on a pretrained model, which trains alone."]
    if not alone:
        return []
    return [f"--cohort {size} has no effect on {', '.join(alone)}: vmap cannot batch that code."]


def finishing_time(
    costs: Iterable[float], workers: int, needs: Iterable[Sequence[int]] = ()
) -> float:
    """When the last cohort ends, if each in turn goes to the first free worker.

    needs: for each, the earlier ones that must have ended.

    >>> finishing_time([3, 2, 2], workers=2)
    4.0
    >>> finishing_time([3, 2, 2], workers=2, needs=[[], [0], [0]])
    5.0
    """
    free_at = [0.0] * workers
    ends = list[float]()
    for cost, earlier in zip_longest(costs, needs):
        ends.append(max([free_at[0], *(ends[at] for at in earlier or ())]) + cost)
        heapq.heapreplace(free_at, ends[-1])
    return max(free_at)


def _has_base(cohort: PlannedCohort) -> bool:
    return any(entry.trial.loss == "base" for entry in cohort.entries)
