"""Finding the damaged files of a trial, and setting them aside so that it is trained again."""

from dataclasses import replace

from trainable.store.checksums import forget_sound_files
from trainable.store.folder import TrialFolder
from trainable.store.outputs import OutputFolder
from trainable.store.parquet import MISSING, Damage, Damaged
from trainable.store.record import TENSOR_KINDS, TrialRecord
from trainable.store.resuming import last_resume_epoch
from trainable.store.retention import Commit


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

    by_name: dict[str, Damage] = {}
    for damage in found:
        by_name.setdefault(damage.name, damage)
    return sorted(by_name.values(), key=lambda damage: damage.epoch)


def find_missing_tensors(folder: TrialFolder) -> list[Damage]:
    """The weights and states that the record names, and that are not there."""
    record = folder.record
    missing = []
    for kind in TENSOR_KINDS:
        for epoch, (name, _) in sorted(record.tensors(kind).items()):
            if name not in folder.listing.items:
                missing.append(Damage(folder.listing.place(name), name, MISSING, epoch))
    # A worker may have gone on meanwhile, and pruned them rightly.
    if missing and folder.look_again():
        return find_missing_tensors(folder)
    return [damage for damage in missing if damage.name not in folder.listing.items]


def find_derived_damage(folder: TrialFolder) -> list[Damage]:
    """The damage to metrics and decoded epochs, which a run makes again without training."""
    found = _damaged_metrics(folder)
    for decoded in folder.every_decoded():
        found += _damaged_metrics(decoded) + decoded.damage()
    return found


def repair_damage(folder: TrialFolder, to_retrain: list[Damage], to_delete: list[Damage]) -> None:
    """Have the next attempt train again what is spoiled. Until then, every row stays in use."""
    if to_retrain:
        first = _first_to_redo(folder, min(damage.epoch for damage in to_retrain))
        folder.amend(lambda record: replace(record, redo_from=first))
    folder.listing.delete(damage.name for damage in to_delete)


def without_damage(folder: TrialFolder) -> tuple[TrialRecord, list[Damage]]:
    """The record from which training can go on, less what a repair asked for, and the damage."""
    found = _damage_in_the_way(folder)
    record = folder.record
    spoiled_epochs = []
    for damage in found:
        # A damaged state is no reason to give up the epochs that the trial finished with.
        if damage.is_of_state and _first_to_redo(folder, damage.epoch) < damage.epoch:
            record = record.without({damage.name}).setting_aside({damage.name})
        else:
            spoiled_epochs.append(damage.epoch)
    if record.redo_from:
        spoiled_epochs.append(record.redo_from)
    if spoiled_epochs:
        first = _first_to_redo(folder, min(spoiled_epochs))
        record = record.before(first).setting_aside({folder.record_name})
    return replace(record, redo_from=None), found


def files_set_aside(folder: TrialFolder) -> list[str]:
    """Their names. A file that came out the same when it was trained again is in use once more."""
    record = folder.record
    unused = set(record.set_aside) - record.files_in_use
    return sorted(unused & folder.listing.items.keys())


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
            if error.damage.cause != MISSING:
                found.append(error.damage)
    return found


def _damaged_metrics(folder: OutputFolder) -> list[Damage]:
    found = (file.damage() for file in folder.metric_files().values())
    return [damage for damage in found if damage]


def _first_to_redo(folder: TrialFolder, spoiled_epoch: int) -> int:
    """A finished trial has nothing to go on from but its end, so it starts over."""
    return 1 if spoiled_epoch <= folder.record.finished_epochs else spoiled_epoch
