"""Which selected checkpoints lack their weights, and what it takes to train those again."""

from collections import defaultdict
from typing import NamedTuple

from orchestrator.runs.manifest import Entry, Manifest
from orchestrator.runs.trials import TrialStatus, resume_epoch
from orchestrator.selection.grouping import Grouping
from orchestrator.status.run import RunStatus
from trainable.settings import Trial
from trainable.store import Store


class Retrace(NamedTuple):
    """The work on one trial."""

    entry: Entry
    checkpoints: list[int]
    """The epochs whose weights are wanted, in order."""
    epochs: int
    """How many are trained to get them."""

    @property
    def label(self) -> str:
        noun = "epoch" if len(self.checkpoints) == 1 else "epochs"
        return f"{self.entry.label}, {noun} {' and '.join(map(str, self.checkpoints))}"


def needed_retraces(store: Store, status: RunStatus) -> list[Retrace]:
    """For the checkpoints that the stored scores select."""
    manifest = status.manifest
    trials: dict[str, TrialStatus] = {}
    selected: dict[str, set[int]] = defaultdict(set)
    for trial, commit in Grouping(manifest, status.trials).selected(manifest.selection.targets):
        # A damaged trial is trained again, and its weights with it.
        if trial.state != "damaged":
            selected[trial.entry.id].add(commit["epoch"])
            known = trials.get(trial.entry.id, trial)
            trials[trial.entry.id] = max(known, trial, key=lambda each: len(each.commits))
    found = (_retrace(store, trial, selected[trial_id]) for trial_id, trial in trials.items())
    return [retrace for retrace in found if retrace]


def most_retraced_later(store: Store, status: RunStatus) -> int:
    """The most epochs that may be retraced once the stored outputs are scored on every target."""
    columns = [f"valid_{target}" for target in status.manifest.selection.targets]
    total = 0
    for trial in status.unscored:
        unscored = {c["epoch"] for c in trial.own_commits if None in map(c.get, columns)}
        if retrace := _retrace(store, trial, unscored):
            total += retrace.epochs
    return total


def companions_of(trial: Trial, manifest: Manifest) -> list[Trial]:
    """Of the trials that can share its cohort, one for each other set of contrasts."""
    key = trial.cohort_key
    found = [trial]
    for other in (entry.trial for entry in manifest.entries):
        is_new = other.loss != "base" and all(other.contrasts != own.contrasts for own in found)
        if is_new and other.seed == trial.seed and other.cohort_key == key:
            found.append(other)
    return found[1:]


def _retrace(store: Store, trial: TrialStatus, epochs: set[int]) -> Retrace | None:
    missing = sorted(epochs - store.trial(trial.entry.id).checkpoints().keys())
    if not missing:
        return None
    start = resume_epoch(store, trial.entry, trial.commits[: missing[0]])
    return Retrace(trial.entry, missing, missing[-1] - start)
