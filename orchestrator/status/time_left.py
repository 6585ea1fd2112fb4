"""How long a run's training has left, by the epochs that it has stored."""

from statistics import fmean

from orchestrator.runs.trials import unfinished
from orchestrator.status.run import RunStatus

RECENT_EPOCHS = 5


def seconds_left(status: RunStatus) -> float | None:
    """On as many workers as it last had. None until it has an epoch, and once it is trained."""
    every = [*status.trials, *status.trunks]
    paces = [
        (commit["train_seconds"] + commit["eval_seconds"])
        / trial.entry.trial.loss_cost.epoch_weight
        for trial in every
        for commit in trial.commits[trial.entry.shared_epochs :][-RECENT_EPOCHS:]
    ]
    needed = {trial.needed_trunk for trial in status.trials}
    trunks = (trunk for trunk in status.trunks if trunk.entry.id in needed)
    left = [t for t in unfinished([*status.trials, *trunks]) if t.state != "failed"]
    work = sum((t.epochs_left + t.to_retrace) * t.entry.trial.loss_cost.epoch_weight for t in left)
    if not (paces and (work or status.manifest.epochs_to_come)):
        return None
    work += status.manifest.epochs_to_come * fmean(
        t.entry.trial.loss_cost.epoch_weight for t in every
    )
    workers: int = status.manifest.environment.get("hardware", {}).get("workers", 1)
    return work * fmean(paces) / min(workers, len(left) or workers)
