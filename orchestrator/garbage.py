"""Finding, and removing, the weights and trials that no run of a store needs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.manifest import Entry
from orchestrator.runs import Runs
from trainable.store import Store, TrialFolder


class Garbage(NamedTuple):
    path: Path
    """A whole trial's folder, or one file in it."""
    size: int
    reason: str


def collect_garbage(*, remove: bool = False, results: Path | str = "results") -> list[Garbage]:
    """What no revision of any run needs. A trial that is being trained is left alone."""
    store = Store.existing(results)
    runs, found = Runs(store), []
    # A run saves its manifest before it leases a trial, so none can begin to need one meanwhile.
    with runs.lock(), store.leases() as lease:
        wanted: dict[str, list[Entry]] = defaultdict(list)
        for manifest in map(runs.read, runs.every_revision()):
            for entry in manifest.entries:
                wanted[entry.id].append(entry)
        for trial_id in filter(lease, store.trial_ids()):
            folder = store.trial(trial_id)
            if trial_id in wanted:
                unneeded = _unneeded_files(folder, wanted[trial_id])
            else:
                size = sum(path.stat().st_size for path in folder.path.rglob("*") if path.is_file())
                unneeded = [Garbage(folder.path, size, "a trial that no run has")]
            found += unneeded
            for path, _, _ in unneeded if remove else ():
                store.discard(path) if path.is_dir() else path.unlink()
    return found


def _unneeded_files(folder: TrialFolder, entries: Sequence[Entry]) -> list[Garbage]:
    records, damage = folder.read()
    if damage:
        return []  # Without its scores there is no telling which epochs are the best.
    # Training goes on from the last epoch, or from the one before if that turns out damaged.
    needed = {len(records), len(records) - 1} & folder.checkpoints("state").keys()
    for epochs, keep in {(min(entry.epochs, len(records)), entry.keep) for entry in entries}:
        needed |= {*range(epochs + 1)} if keep == "all" else folder.selectable(records[:epochs])
        needed.add(epochs)
    weights = [path for epoch, path in sorted(folder.checkpoints().items()) if epoch not in needed]
    kinds = {"weights that no run can select": weights, "set aside as damaged": folder.set_aside()}
    return [Garbage(p, p.stat().st_size, reason) for reason, paths in kinds.items() for p in paths]
