"""Finding the damaged files of a trial, and setting them aside so that it is trained again."""

from pathlib import Path

from trainable.drafts import write_json
from trainable.files import entries
from trainable.store.checksums import forget_sound_files
from trainable.store.folder import COMMIT_COLUMNS, TENSOR_KINDS, TrialFolder
from trainable.store.parquet import Damage, Damaged, read_parquet
from trainable.store.resuming import last_resume_epoch
from trainable.store.retention import Commit

SET_ASIDE = "damaged"
"""The subfolder to which files are moved."""


def find_damage(folder: TrialFolder, *, tensors: bool = True) -> list[Damage]:
    """Read every epoch against its checksums. Gives each damaged file once, the earliest first."""
    if tensors:
        forget_sound_files()
    commits, after_commits = folder.read()
    found = []
    for commit in commits:
        try:
            folder.examples(commit["epoch"])
        except Damaged as error:
            found.append(error.damage)
        if tensors:
            found += _damaged_tensors(folder, commit)
    if after_commits:
        found.append(after_commits)

    by_path: dict[Path, Damage] = {}
    for damage in found:
        by_path.setdefault(damage.path, damage)
    return sorted(by_path.values(), key=lambda damage: damage.epoch)


def find_derived_damage(folder: TrialFolder) -> list[Damage]:
    """The damage to metrics and decoded epochs, which a run makes again without training."""
    found = []
    for file in folder.metric_files():
        if damage := file.damage():
            found.append(damage)
    for decoded in map(TrialFolder, entries(folder.path / "decoded")):
        found += find_derived_damage(decoded)
        for epoch, path in decoded.files_by_epoch("epochs").items():
            try:
                read_parquet(path, epoch, COMMIT_COLUMNS)
            except Damaged as error:
                found.append(error.damage)
    return found


def ask_to_redo(folder: TrialFolder, epoch: int) -> None:
    """Have the next attempt train again from this epoch. Until then, every file stays in use."""
    write_json(folder.redo_file, {"epoch": _first_to_redo(folder, epoch)})


def set_damage_aside(folder: TrialFolder, attempt: int) -> list[Damage]:
    """Move away what training cannot go on from, and what a repair asked for. Gives the damage.

    The caller holds the trial's lock.
    """
    aside = folder.path / SET_ASIDE / f"{attempt:04d}"
    found = _damage_in_the_way(folder)
    spoiled_epochs = []
    for damage in found:
        # A damaged state is no reason to give up the epochs that were compacted before it.
        if damage.is_of_state and _first_to_redo(folder, damage.epoch) < damage.epoch:
            _move(damage.path, folder, aside)
        else:
            spoiled_epochs.append(damage.epoch)
    if asked := folder.redo_from():
        spoiled_epochs.append(asked)
    if spoiled_epochs:
        for path in _files_from(folder, _first_to_redo(folder, min(spoiled_epochs))):
            _move(path, folder, aside)
    folder.redo_file.unlink(missing_ok=True)
    return found


def files_set_aside(folder: TrialFolder) -> list[Path]:
    return sorted(path for path in (folder.path / SET_ASIDE).rglob("*") if path.is_file())


def _damage_in_the_way(folder: TrialFolder) -> list[Damage]:
    """Like `find_damage`, but reading only the checkpoints that training would go on from."""
    found = find_damage(folder, tensors=False)
    commits = folder.commits()
    if found:
        commits = commits[: found[0].epoch - 1]
    while start := last_resume_epoch(folder, None, commits):
        spoiled = _damaged_tensors(folder, commits[start - 1])
        if not spoiled:
            break
        found = spoiled + found
        commits = commits[: start - 1]
    return found


def _damaged_tensors(folder: TrialFolder, commit: Commit) -> list[Damage]:
    found = []
    for kind in TENSOR_KINDS:
        try:
            folder.checked_file(kind, commit)
        except Damaged as error:
            # Most are pruned. Which ones must be there, only the runs that want them know.
            if error.damage.path.exists():
                found.append(error.damage)
    return found


def _first_to_redo(folder: TrialFolder, spoiled_epoch: int) -> int:
    """Compacted epochs share their files, so if one of them is spoiled they all go."""
    compacted = len(folder.compacted_commits()) if folder.commits() else 0
    return 1 if spoiled_epoch <= compacted else spoiled_epoch


def _files_from(folder: TrialFolder, first: int) -> list[Path]:
    """The files of this epoch and all later ones, in the order in which to move them.

    The latest come first, and commits before the rest, so that a kill leaves a shorter history.
    """

    def latest_first(subfolder: str) -> list[Path]:
        by_epoch = sorted(folder.files_by_epoch(subfolder).items(), reverse=True)
        return [path for epoch, path in by_epoch if epoch >= first]

    paths = [folder.diverged_file, *latest_first("epochs")]
    if first == 1:
        paths += [folder.scores_file, folder.examples_file]
    for subfolder in (*TENSOR_KINDS, "retraced"):
        paths += latest_first(subfolder)
    return [path for path in paths if path.exists()]


def _move(path: Path, folder: TrialFolder, aside: Path) -> None:
    target = aside / path.relative_to(folder.path)
    target.parent.mkdir(parents=True, exist_ok=True)
    path.replace(target)
