"""Reading a run's status. Selection has a part in it: it says which checkpoints need more work."""

from itertools import product
from pathlib import Path

from orchestrator.runs.manifest import Manifest, trunks_of
from orchestrator.runs.registry import Runs
from orchestrator.runs.trials import (
    Checkpoint,
    folder_of,
    read_decoded,
    read_trial,
    with_output_metrics,
)
from orchestrator.selection.grouping import Grouping, with_base_recalls
from orchestrator.status.run import RunStatus, Undecoded
from trainable.store import Store


def read_status(store: Store, manifest: Manifest) -> RunStatus:
    metrics = manifest.output_metrics, manifest.late_metrics
    trials = [read_trial(store, entry, *metrics) for entry in manifest.entries]
    trials = with_base_recalls(manifest, trials)
    selected = []
    if manifest.decodings or manifest.late_metrics:
        selected = Grouping(manifest, trials).selected(manifest.selection.targets)
    undecoded = _undecoded(store, manifest, selected)
    trunks = [read_trial(store, entry, ()) for entry in trunks_of(manifest.entries)]
    return RunStatus(manifest, trials, undecoded, _unmeasured(store, manifest, selected), trunks)


def run_status(name: str | None = None, *, results: Path | str = "results") -> RunStatus:
    """How far the named run, or the latest, has come."""
    store = Store(results)
    return read_status(store, Runs(store).load(name))


def _undecoded(store: Store, manifest: Manifest, selected: list[Checkpoint]) -> list[Undecoded]:
    found = []
    for checkpoint, decoding in product(selected, manifest.decodings):
        if read_decoded(store, manifest, checkpoint, decoding) is None:
            trial_id = checkpoint.trial.entry.id
            commit = checkpoint.commit
            has_weights = commit["epoch"] in store.trial(trial_id).checkpoints()
            outputs = store.decoded(trial_id, manifest.decoding_key(decoding)).commit_like(commit)
            found.append(Undecoded(checkpoint, not has_weights and outputs is None, decoding))
    return found


def _unmeasured(store: Store, manifest: Manifest, selected: list[Checkpoint]) -> list[Checkpoint]:
    """The selected checkpoints that lack a late metric, on the outputs that tables show."""
    if not manifest.late_metrics:
        return []

    def is_measured(checkpoint: Checkpoint) -> bool:
        folder = folder_of(store, manifest, checkpoint.trial.entry.id, checkpoint.decoding)
        return with_output_metrics(folder, [checkpoint.commit], manifest.late_metrics)[1]

    decoded = (
        read_decoded(store, manifest, *each) for each in product(selected, manifest.decodings)
    )
    shown = filter(None, decoded) if manifest.decodings else selected
    return [checkpoint for checkpoint in shown if not is_measured(checkpoint)]


def stored_runs(results: Path | str) -> list[RunStatus]:
    store = Store(results)
    runs = Runs(store)
    return [read_status(store, runs.load(name)) for name in runs.names()]
