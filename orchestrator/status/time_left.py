"""How long a run's training has left, by the epochs that it has stored."""

import math
from statistics import fmean

from orchestrator.runs.trials import TrialStatus, unfinished
from orchestrator.status.run import RunStatus
from trainable.store.retention import Commit

RECENT_EPOCHS = 5


def seconds_left(status: RunStatus) -> float | None:
    """On the workers that it last had. None until they have trained an epoch, and at the end."""
    hardware = status.manifest.environment.get("hardware", {})
    every = [*status.trials, *status.trunks]
    paces = []
    cohort_sizes = []
    for trial in every:
        for commit in _recent_commits(trial, hardware.get("device")):
            paces.append((commit["train_seconds"] + commit["eval_seconds"]) / _weight(trial))
            cohort_sizes.append(commit["cohort_size"])

    left = [t for t in unfinished([*status.trials, *status.needed_trunks]) if t.state != "failed"]
    work = sum((trial.epochs_left + trial.to_retrace) * _weight(trial) for trial in left)
    if status.manifest.epochs_to_come and every:
        work += status.manifest.epochs_to_come * fmean(map(_weight, every))
    if not (paces and work):
        return None
    workers: int = hardware.get("workers", 1)
    if left and not status.manifest.epochs_to_come:
        workers = min(workers, math.ceil(len(left) / fmean(cohort_sizes)))
    return work * fmean(paces) / workers


def _recent_commits(trial: TrialStatus, device: str | None) -> list[Commit]:
    """Its last few own epochs, unless a CPU trained them and a GPU goes on, or the reverse."""
    recent = trial.commits[trial.entry.shared_epochs :][-RECENT_EPOCHS:]
    if device is None:
        return recent
    return [commit for commit in recent if (commit["device"] == "cpu") == (device == "cpu")]


def _weight(trial: TrialStatus) -> float:
    return trial.entry.trial.loss_cost.epoch_weight
