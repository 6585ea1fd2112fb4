"""Finding, and removing, what no run of a store needs. Whatever is in doubt is kept."""

from pathlib import Path
from typing import NamedTuple

from orchestrator.runs.manifest import Manifest
from orchestrator.runs.needs import Want, needed_weights, wants_by_trial
from orchestrator.runs.registry import Runs
from trainable.files import Unreadable
from trainable.jobs import Notice
from trainable.store import Place, Store, TrialFolder
from trainable.store.damage import files_set_aside, find_damage
from trainable.store.sweeping import Removal, leftovers_of, recorded_file, whole_trial

LEFTOVER = "left by a stopped command"

Found = list[tuple[Removal, str]]
"""Each with the reason."""


class Garbage(NamedTuple):
    path: Place
    """A whole trial's or model's folder, or one file."""
    size: int
    reason: str


def collect_garbage(
    *, remove: bool = False, results: Path | str = "results", notice: Notice = lambda _: None
) -> list[Garbage]:
    """What no revision of any run needs. A trial that is being trained is left alone.

    `notice` is told why something is kept that may be garbage.
    """
    store = Store.existing(results)
    if remove:
        found = _remove_garbage(store, notice)
    else:
        idle = set(store.trial_ids()).difference(*(each.holds for each in store.lease_holders()))
        found = _find_garbage(store, idle, notice)
    return [Garbage(removal.place, removal.size, reason) for removal, reason in found]


def _remove_garbage(store: Store, notice: Notice) -> Found:
    store.make_writable()
    # A run saves its manifest before it leases a trial, so none can begin to need one meanwhile.
    with store.changing_runs(), store.leases() as leases:
        found = _find_garbage(store, leases.take(store.trial_ids()), notice)
        for removal, _ in found:
            removal.carry_out()
    return found


def _find_garbage(store: Store, idle_trials: set[str], notice: Notice) -> Found:
    runs = Runs(store)
    manifests = [runs.read(revision) for revision in runs.every_revision()]
    found = [(removal, LEFTOVER) for removal in store.leftovers()]
    if store.trial_ids() and (doubts := [*runs.losses(), *runs.doubts()]):
        notice("\n".join(["Every trial is kept, since a run may be lost.", *doubts]))
        return found

    found += _unused_models(store, manifests)
    wants = wants_by_trial(manifests)
    store = store.snapshot(idle_trials)
    for trial_id in sorted(idle_trials):
        folder = store.trial(trial_id)
        if trial_id not in wants:
            found.append((whole_trial(folder), "a trial that no run has"))
            continue
        try:
            found += _unneeded_files(folder, trial_id, wants[trial_id], notice)
        except Unreadable as error:
            notice(f"Trial {trial_id} is kept whole. {error}")
    return found


def _unused_models(store: Store, manifests: list[Manifest]) -> Found:
    used: set[str] = set()
    for manifest in manifests:
        used.update(manifest.models)
        for spec in manifest.metric_specs:
            if spec.model:
                _name, fingerprint, _layer = spec.model
                used.add(fingerprint)
    unused = [name for name in store.models.fingerprints() if name not in used]
    return [(store.removal_of_model(name), "a model that no run uses") for name in unused]


def _unneeded_files(folder: TrialFolder, trial_id: str, wants: set[Want], notice: Notice) -> Found:
    commits, damage = folder.read()
    record = folder.record
    if damage or record.redo_from:
        notice(f"Trial {trial_id} is kept whole until it has been trained again.")
        return []
    found = [(removal, LEFTOVER) for removal in leftovers_of(folder)]
    # Training goes on from an epoch that has its state.
    needed = {len(commits), *record.state} | needed_weights(folder, commits, wants)
    for epoch in folder.checkpoints():
        if epoch not in needed:
            removal = recorded_file(folder, record.weights[epoch].name)
            found.append((removal, "weights that no run can select"))

    if set_aside := files_set_aside(folder):
        # Most of what was set aside is intact, and is the only copy until it has been replaced.
        is_finished = len(commits) >= max(want.epochs for want in wants) or record.diverged_at
        if is_finished and not find_damage(folder):
            reason = "set aside, and since trained again"
            found += [(recorded_file(folder, name), reason) for name in set_aside]
        else:
            notice(f"What trial {trial_id} has set aside is kept until it has been trained again.")
    return found
