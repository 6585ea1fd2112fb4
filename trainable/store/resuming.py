"""Where training can go on from: a trial's own checkpoints, or its trunk's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trainable.store.folder import TrialFolder
from trainable.store.parquet import Damaged
from trainable.store.record import TENSOR_KINDS
from trainable.store.retention import Commit


class ResumePoint(NamedTuple):
    epoch: int
    """0 is the start of training, which needs no files."""
    files: tuple[Path, ...] = ()
    """The weights, and the optimizer's state."""


def last_resume_epoch(
    folder: TrialFolder, trunk: TrialFolder | None, commits: Sequence[Commit]
) -> int:
    """The last of these epochs that training can go on from, or 0. No checkpoint is read."""
    return max((epoch for epoch, _ in _candidates(folder, trunk, commits)), default=0)


def checked_resume_point(
    folder: TrialFolder, trunk: TrialFolder | None, commits: Sequence[Commit]
) -> ResumePoint:
    """The last of these epochs whose weights and state are there, with the committed checksums."""
    for epoch, holder in _candidates(folder, trunk, commits):
        with suppress(Damaged):
            files = tuple(holder.checked_file(kind, commits[epoch - 1]) for kind in TENSOR_KINDS)
            return ResumePoint(epoch, files)
    return ResumePoint(0)


def _candidates(
    folder: TrialFolder, trunk: TrialFolder | None, commits: Sequence[Commit]
) -> list[tuple[int, TrialFolder]]:
    """The epochs that can be resumed, latest first, each with the folder that has its files."""
    found = [(epoch, folder) for epoch in folder.resumable_epochs() if epoch <= len(commits)]
    if trunk:
        resumable = trunk.resumable_epochs()
        for own, shared in zip(commits, trunk.commits(), strict=False):
            if own["epoch"] in resumable and own["weights_sha256"] == shared["weights_sha256"]:
                found.append((own["epoch"], trunk))
    return sorted(found, key=lambda candidate: candidate[0], reverse=True)
