"""Finding, and removing, what no run of a store needs. Whatever is in doubt is kept."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.runs.manifest import Manifest
from orchestrator.runs.needs import Want, needed_weights, wants_by_trial
from orchestrator.runs.registry import Runs
from trainable.drafts import is_abandoned
from trainable.files import Unreadable, entries
from trainable.store import Store, TrialFolder
from trainable.store.damage import files_set_aside, find_damage

DRAFT = "a draft that a stopped command left"


class Garbage(NamedTuple):
    path: Path
    """A whole trial's or model's folder, or one file or draft."""
    size: int
    reason: str


def collect_garbage(
    *,
    remove: bool = False,
    results: Path | str = "results",
    notice: Callable[[str], None] = lambda _: None,
) -> list[Garbage]:
    """What no revision of any run needs. A trial that is being trained is left alone.

    `notice` is told why something is kept that may be garbage.
    """
    store = Store.existing(results)
    runs = Runs(store)
    # A run saves its manifest before it leases a trial, so none can begin to need one meanwhile.
    with runs.lock(), store.leases() as lease:
        manifests = [runs.read(path) for path in runs.every_revision()]
        doubts = [*runs.losses(), *runs.doubts()] if store.trial_ids() else []
        idle_trials = [trial_id for trial_id in store.trial_ids() if lease(trial_id)]
        found = [_garbage(path, DRAFT) for path in _drafts_outside_trials(store)]
        if doubts:
            notice("\n".join(["Every trial is kept, since a run may be lost.", *doubts]))
            for trial_id in idle_trials:
                found += _drafts_of(store.trial(trial_id))
        else:
            found += _unused_models(store, manifests)
            wants = wants_by_trial(manifests)
            for trial_id in idle_trials:
                found += _trials_garbage(store.trial(trial_id), wants.get(trial_id), notice)
        if remove:
            for garbage in found:
                if garbage.path.is_dir():
                    store.discard(garbage.path)
                else:
                    garbage.path.unlink(missing_ok=True)
    return found


def _unused_models(store: Store, manifests: list[Manifest]) -> list[Garbage]:
    used: set[str] = set()
    for manifest in manifests:
        used.update(manifest.models)
        for spec in manifest.metric_specs:
            if spec.model:
                _name, fingerprint, _layer = spec.model
                used.add(fingerprint)
    unused = [name for name in store.model_fingerprints() if name not in used]
    return [_garbage(store.model(name), "a model that no run uses") for name in unused]


def _trials_garbage(
    folder: TrialFolder, wants: set[Want] | None, notice: Callable[[str], None]
) -> list[Garbage]:
    if not wants:
        return [_garbage(folder.path, "a trial that no run has")]
    found = _drafts_of(folder)
    try:
        found += _unneeded_files(folder, wants, notice)
    except Unreadable as error:
        notice(f"Trial {folder.path.name} is kept whole. {error}")
    return found


def _unneeded_files(
    folder: TrialFolder, wants: set[Want], notice: Callable[[str], None]
) -> list[Garbage]:
    commits, damage = folder.read()
    if damage or folder.redo_from():
        notice(f"Trial {folder.path.name} is kept whole until it has been trained again.")
        return []
    last = len(commits)
    # Training goes on from the last epoch, or from the one before if that turns out damaged.
    has_fallback = last - 1 in folder.checkpoints("state") or not folder.is_compact()
    needed = {last, last - 1} if has_fallback else {last}
    needed |= needed_weights(folder, commits, wants)
    found = []
    for epoch, path in sorted(folder.checkpoints().items()):
        # Weights past the last epoch may be those of a commit that is lost.
        if epoch not in needed and epoch < last:
            found.append(_garbage(path, "weights that no run can select"))

    if set_aside := files_set_aside(folder):
        # Most of what was set aside is intact, and is the only copy until it has been replaced.
        is_finished = last >= max(want.epochs for want in wants)
        if (is_finished or folder.diverged_at()) and not find_damage(folder):
            found += [_garbage(path, "set aside, and since trained again") for path in set_aside]
        else:
            notice(f"{folder.path / 'damaged'} is kept until the trial has been trained again.")
    return found


def _drafts_outside_trials(store: Store) -> Iterator[Path]:
    for folder in (store.root, store.trials, store.models):
        yield from filter(is_abandoned, entries(folder))
    for folder in (store.corpora, store.runs):
        yield from _drafts_below(folder)


def _drafts_of(folder: TrialFolder) -> list[Garbage]:
    return [_garbage(path, DRAFT) for path in _drafts_below(folder.path)]


def _drafts_below(folder: Path) -> Iterator[Path]:
    for path in entries(folder):
        if is_abandoned(path):
            yield path
        elif path.is_dir() and not path.name.startswith("."):
            yield from _drafts_below(path)


def _garbage(path: Path, reason: str) -> Garbage:
    files = (each for each in (path, *path.rglob("*")) if each.is_file())
    return Garbage(path, sum(each.stat().st_size for each in files), reason)
