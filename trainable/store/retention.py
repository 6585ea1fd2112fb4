"""Which epochs' weights a trial keeps: every one that some selection could ask for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trainable.metrics.paper import METRICS, Merit, merit

Commit = Mapping[str, Any]
"""One epoch's stored scores, by column."""
WON_BY_SILENCE = ("precision", "error_rate")
"""The metrics that can be improved by saying less, and so are tuned above a floor on recall."""
Merits = dict[int, float | None]
"""By epoch, the validation scores on one metric, signed so that more is better."""


def best_of(merits: Merits) -> int | None:
    """The best epoch, and the earliest of several. None if no epoch has a score."""
    scored = {epoch: value for epoch, value in merits.items() if value is not None}
    return max(sorted(scored), key=scored.__getitem__, default=None)


def last_of_patience(merits: Merits, first: int, patience: int) -> int | None:
    """The first epoch, from `first` on, that comes `patience` epochs after the best so far.

    >>> last_of_patience({1: 5, 2: 7, 3: 7, 4: None, 5: 9}, first=1, patience=2)
    4
    """
    epoch = first
    best = -math.inf
    best_at = first - 1
    while epoch in merits:
        value = merits[epoch]
        if value is not None and value > best:
            best = value
            best_at = epoch
        if epoch - best_at >= patience:
            return epoch
        epoch += 1
    return None


def best_epoch(commits: Iterable[Commit], metric: str, merit: Merit = merit) -> Commit | None:
    """The commit that is best on validation, the earliest on a tie. Null never wins."""
    column = f"valid_{metric}"
    scored = (commit for commit in commits if commit[column] is not None)

    def rank(commit: Commit) -> tuple[float, int]:
        return merit(metric, commit[column]), -commit["epoch"]

    return max(scored, key=rank, default=None)


def worth_keeping(commits: Sequence[Commit]) -> set[int]:
    """Each metric's best epoch, under any floor on recall if it is tuned above one."""
    epochs = recall_front(commits, "error_rate") | recall_front(commits, "precision")
    for metric in METRICS:
        if best := best_epoch(commits, metric):
            epochs.add(best["epoch"])
    return epochs


def recall_front(commits: Sequence[Commit], metric: str) -> set[int]:
    """The epochs that are best on the metric under some floor on recall."""
    front = set()
    while (winner := best_epoch(commits, metric)) is not None:
        front.add(winner["epoch"])
        commits = [commit for commit in commits if recall_of(commit) > recall_of(winner)]
    return front


def recall_of(commit: Commit) -> float:
    """The epoch's validation recall, with null as 0."""
    recall: float = commit["valid_recall"] or 0.0
    return recall
