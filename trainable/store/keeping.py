"""What a stored trial's validation scores decide: which weights it keeps, and when it ends.

`retention` has the rules. This applies them to a folder, with its files of further metrics.
"""

from collections.abc import Sequence

from trainable.metrics.paper import METRICS, merit
from trainable.settings import Keep, Patience
from trainable.store.folder import TrialFolder
from trainable.store.parquet import Damaged
from trainable.store.retention import (
    WON_BY_SILENCE,
    Commit,
    Merits,
    best_of,
    last_of_patience,
    recall_front,
    worth_keeping,
)


def own_commits(folder: TrialFolder, commits: Sequence[Commit]) -> Sequence[Commit]:
    """The commits without the shared epochs, among which no selection chooses."""
    return commits[folder.shared_epochs() :]


def selectable_epochs(folder: TrialFolder, commits: Sequence[Commit], keep: Keep) -> set[int]:
    """The epochs that a selection could ask for. With a damaged metric's file, that is all."""
    commits = own_commits(folder, commits)
    best: set[int | None] = set()
    try:
        if isinstance(keep, tuple):
            for metric in keep:
                best.add(best_of(_merits(folder, commits, metric)))
                if metric in WON_BY_SILENCE:  # select.min_recall may pass over its best.
                    best |= recall_front(commits, metric)
        else:
            best |= {file.best_epoch(commits) for file in folder.metric_files().values()}
            best |= worth_keeping(commits)
    except Damaged:
        return {commit["epoch"] for commit in commits}
    return {epoch for epoch in best if epoch is not None}


def patience_ended_at(
    folder: TrialFolder, patience: Patience | None, commits: Sequence[Commit], shared_epochs: int
) -> int | None:
    """The epoch after which patience ran out, if it did.

    Patience starts after the shared epochs, for BASE as for its rivals.
    """
    if patience is None:
        return None
    counted = commits[max(shared_epochs, folder.shared_epochs()) :]
    if not counted:
        return None
    try:
        merits = _merits(folder, counted, patience.metric)
    except Damaged:
        return None
    return last_of_patience(merits, counted[0]["epoch"], patience.epochs)


def _merits(folder: TrialFolder, commits: Sequence[Commit], metric: str) -> Merits:
    """metric: the name of one of the paper's, or else the key of its file."""
    if metric not in METRICS:
        return folder.metric_file(metric).merits(commits)
    merits: Merits = {}
    for commit in commits:
        score = commit[f"valid_{metric}"]
        merits[commit["epoch"]] = None if score is None else merit(metric, score)
    return merits
