"""Reading a run's status. Selection has a part in it: it says which checkpoints need the beam."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

from orchestrator.runs.manifest import Manifest
from orchestrator.runs.registry import Runs
from orchestrator.runs.status import (
    RunStatus,
    TrialStatus,
    Undecoded,
    read_decoded,
    read_trial,
)
from orchestrator.selection.grouping import Grouping, with_base_recalls
from trainable.jobs import ScoreJob, Unobserved
from trainable.store import Store


def read_status(store: Store, manifest: Manifest) -> RunStatus:
    trials = [read_trial(store, entry, manifest.output_metrics) for entry in manifest.entries]
    trials = with_base_recalls(manifest, trials)
    return RunStatus(manifest, trials, _undecoded(store, manifest, trials))


def run_status(name: str | None = None, *, results: Path | str = "results") -> RunStatus:
    """How far the named run, or the latest, has come."""
    store = Store(results)
    return read_status(store, Runs(store).load(name))


def _undecoded(store: Store, manifest: Manifest, trials: list[TrialStatus]) -> list[Undecoded]:
    if not manifest.decodings:
        return []
    found, selected = [], Grouping(manifest, trials).selected(manifest.selection.targets)
    for checkpoint, decoding in product(selected, manifest.decodings):
        if read_decoded(store, manifest, checkpoint, decoding) is None:
            trial_id, commit = checkpoint.trial.entry.id, checkpoint.commit
            has_weights = commit["epoch"] in store.trial(trial_id).checkpoints()
            outputs = store.decoded(trial_id, manifest.decoding_key(decoding)).commit_like(commit)
            found.append(Undecoded(checkpoint, not has_weights and outputs is None, decoding))
    return found


def stored_runs(results: Path | str) -> list[RunStatus]:
    store = Store(results)
    runs = Runs(store)
    return [read_status(store, runs.load(name)) for name in runs.names()]


def scoring_jobs(store: Store, status: RunStatus, workers: int = 1) -> list[ScoreJob]:
    """What it takes to give every stored epoch every metric, shared among so many workers."""
    behind: dict[str, dict[str, int]] = defaultdict(dict)
    for trial in sorted(status.trials, key=lambda trial: len(trial.commits)):
        if trial.is_unscored:
            behind[trial.entry.trial.corpus][trial.entry.id] = len(trial.commits)
    return [
        ScoreJob(status.manifest.context(store, corpus), dict(list(own.items())[part::workers]))
        for corpus, own in behind.items()
        for part in range(min(workers, len(own)))
    ]


def status_with_targets(store: Store, manifest: Manifest) -> RunStatus:
    """With the metrics that are tuned on, scored here if need be. This may run the user's code.

    What halving and a search want cannot be planned without them, so they cannot wait for a worker.
    """
    searched = manifest.search.settings.targets if manifest.search else ()
    targets = [
        m for m in manifest.output_metrics if m.name in manifest.selection.targets + searched
    ]
    manifest = replace(manifest, output_metrics=targets)
    status = read_status(store, manifest)
    jobs = scoring_jobs(store, status)
    for job in jobs:
        job.run(Unobserved())
    return read_status(store, manifest) if jobs else status
