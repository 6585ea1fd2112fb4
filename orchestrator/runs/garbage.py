"""Finding, and removing, what no run of a store needs. Whatever is in doubt is kept."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.runs.needs import Want, needed_weights, wants_by_trial
from orchestrator.runs.registry import Runs
from trainable.files import Unreadable, entries, is_abandoned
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
        manifests = list(map(runs.read, runs.every_revision()))
        wants = wants_by_trial(manifests)
        doubts = [*runs.losses(), *runs.doubts()] if store.trial_ids() else []
        if doubts:
            notice("\n".join(["Every trial is kept, since a run may be lost.", *doubts]))
        found = [_garbage(path, DRAFT) for path in _drafts_outside_trials(store)]
        used = {spec.model[1] for each in manifests for spec in each.metric_specs if spec.model}
        used = used.union(*(each.models for each in manifests))
        if not doubts:
            unused = (name for name in store.model_fingerprints() if name not in used)
            found += [_garbage(store.model(name), "a model that no run uses") for name in unused]
        for trial_id in filter(lease, store.trial_ids()):
            folder = store.trial(trial_id)
            if trial_id not in wants and not doubts:
                found.append(_garbage(folder.path, "a trial that no run has"))
                continue
            found += [_garbage(path, DRAFT) for path in _drafts_below(folder.path)]
            if not doubts:
                try:
                    found += _unneeded_files(folder, wants[trial_id], notice)
                except Unreadable as error:
                    notice(f"Trial {trial_id} is kept whole. {error}")
        if remove:
            for path, _, _ in found:
                if path.is_dir():
                    store.discard(path)
                else:
                    path.unlink(missing_ok=True)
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
    needed = needed.union(*(needed_weights(folder, commits, want) for want in wants))
    found = [
        _garbage(path, "weights that no run can select")
        for epoch, path in sorted(folder.checkpoints().items())
        # Weights past the last epoch may be those of a commit that is lost.
        if epoch not in needed and epoch < last
    ]
    if set_aside := files_set_aside(folder):
        # Most of what was set aside is intact, and is the only copy until it has been replaced.
        is_finished = last >= max(want.epochs for want in wants)
        if (is_finished or folder.diverged_at()) and not find_damage(folder):
            found += [_garbage(path, "set aside, and since trained again") for path in set_aside]
        else:
            notice(f"{folder.path / 'damaged'} is kept until the trial has been trained again.")
    return found


def _drafts_outside_trials(store: Store) -> Iterator[Path]:
    for folder in (store.root, store.root / "trials", store.models):
        yield from filter(is_abandoned, entries(folder))
    for folder in (store.corpora, store.runs):
        yield from _drafts_below(folder)


def _drafts_below(folder: Path) -> Iterator[Path]:
    for path in entries(folder):
        if is_abandoned(path):
            yield path
        elif path.is_dir() and not path.name.startswith("."):
            yield from _drafts_below(path)


def _garbage(path: Path, reason: str) -> Garbage:
    files = (each for each in (path, *path.rglob("*")) if each.is_file())
    return Garbage(path, sum(each.stat().st_size for each in files), reason)
