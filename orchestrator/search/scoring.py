"""Scoring stored epochs on the metrics that they lack."""

from collections import defaultdict
from dataclasses import replace

from orchestrator.runs.manifest import Manifest
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from trainable.jobs import ScoreJob, Unobserved
from trainable.store import Store
from trainable.worker import run_job


def scoring_jobs(store: Store, status: RunStatus, workers: int = 1) -> list[ScoreJob]:
    """The jobs that give every stored epoch every metric, shared among so many workers."""
    behind: dict[str, dict[str, int]] = defaultdict(dict)
    for trial in sorted(status.trials, key=lambda trial: len(trial.commits)):
        if trial.is_unscored:
            behind[trial.entry.trial.corpus][trial.entry.id] = len(trial.commits)
    jobs = []
    for corpus, epochs_of in behind.items():
        context = status.manifest.context(store, corpus)
        for worker in range(min(workers, len(epochs_of))):
            share = list(epochs_of.items())[worker::workers]
            jobs.append(ScoreJob(context, dict(share)))
    return jobs


def status_with_targets(store: Store, manifest: Manifest) -> RunStatus:
    """A status with the targets' scores, computed here if need be. This may run the user's code.

    What halving and a search want cannot be planned without them, so they cannot wait for a worker.
    """
    searched = manifest.search.settings.targets if manifest.search else ()
    targets = [
        m for m in manifest.output_metrics if m.name in manifest.selection.targets + searched
    ]
    manifest = replace(manifest, output_metrics=targets, late_metrics=[])
    status = read_status(store, manifest)
    jobs = scoring_jobs(store, status)
    for job in jobs:
        run_job(job, Unobserved())
    return read_status(store, manifest) if jobs else status
