"""The work that follows a run's training, once it is known which checkpoints are selected."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from orchestrator.execution.retracing import Retrace, companions_of, needed_retraces
from orchestrator.execution.workers import POLL_SECONDS, Event, Workers, cause_of
from orchestrator.runs.manifest import GREEDY_KEY, Manifest
from orchestrator.runs.trials import Checkpoint
from orchestrator.search.scoring import scoring_jobs
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from trainable.errors import counted
from trainable.jobs import DecodeJob, DecodeTestJob, Job, Observer, RetraceJob, ScoreSelectedJob
from trainable.store import Store

Labelled = tuple[str, Job]
"""A job, after what the progress calls it."""


def finish_run(store: Store, status: RunStatus, workers: Workers, observer: Observer) -> RunStatus:
    """Score, retrace, decode and score again. Each stage needs the results of those before it."""
    manifest = status.manifest

    def run_stage(stage: str, jobs: Sequence[Labelled]) -> RunStatus:
        _run_counting(stage, jobs, workers, observer)
        return read_status(store, manifest)

    if status.unscored:
        status = run_stage("Scoring", _score_jobs(store, status, workers))
    if retraces := needed_retraces(store, status):
        with _leasing(store, [each.entry.id for each in retraces], observer):
            status = run_stage("Retracing", _retrace_jobs(retraces, manifest, workers))
        _warn_of_other_weights(retraces, status, observer)
    if status.decodable_on_test:
        status = run_stage("Decoding test", _decode_test_jobs(status, workers))
    if status.decodable:
        status = run_stage(manifest.decoding_stage.capitalize(), _decode_jobs(status, workers))
    if status.unmeasured:
        jobs = _score_selected_jobs(status, workers)
        status = run_stage("Scoring the selected checkpoints", jobs)
    return status


def _score_jobs(store: Store, status: RunStatus, workers: Workers) -> list[Labelled]:
    jobs = scoring_jobs(store, status, workers.hardware.workers)
    return [(counted(sum(job.epochs.values()), "stored epoch"), job) for job in jobs]


def _retrace_jobs(retraces: list[Retrace], manifest: Manifest, workers: Workers) -> list[Labelled]:
    jobs: list[Labelled] = []
    for retrace in retraces:
        trial = retrace.entry.trial
        job = RetraceJob(
            workers.context(trial.corpus),
            trial,
            retrace.checkpoints,
            retrace.entry.shared_epochs,
            companions_of(trial, manifest),
        )
        jobs.append((retrace.label, job))
    return jobs


def _decode_test_jobs(status: RunStatus, workers: Workers) -> list[Labelled]:
    """One job for each trial, which loads its model once."""
    entries = {}
    epochs = defaultdict(list)
    for undecoded in status.decodable_on_test:
        entry = undecoded.checkpoint.trial.entry
        entries[entry.id] = entry
        epochs[entry.id].append(undecoded.checkpoint.commit["epoch"])

    jobs: list[Labelled] = []
    for entry in entries.values():
        context = workers.context(entry.trial.corpus)
        job = DecodeTestJob(context, entry.trial, epochs[entry.id], GREEDY_KEY)
        jobs.append((entry.label, job))
    return jobs


def _decode_jobs(status: RunStatus, workers: Workers) -> list[Labelled]:
    """For the checkpoints that the tables select, and for no others."""
    jobs: list[Labelled] = []
    for undecoded in status.decodable:
        trial = undecoded.checkpoint.trial.entry.trial
        epoch = undecoded.checkpoint.commit["epoch"]
        key = status.manifest.decoding_key(undecoded.decoding)
        greedy_key = GREEDY_KEY if undecoded.checkpoint.decoding else None
        context = workers.context(trial.corpus)
        job = DecodeJob(context, trial, epoch, undecoded.decoding, key, greedy_key)
        jobs.append((undecoded.label, job))
    return jobs


def _score_selected_jobs(status: RunStatus, workers: Workers) -> list[Labelled]:
    """One job for each trial, since its epochs' scores share a file."""
    manifest = status.manifest
    entries = {}
    epochs: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
    for checkpoint in status.unmeasured:
        entry = checkpoint.trial.entry
        entries[entry.id] = entry
        key = manifest.decoding_key(checkpoint.decoding) if checkpoint.decoding else None
        epochs[entry.id].append((checkpoint.commit["epoch"], key))

    jobs: list[Labelled] = []
    for entry in entries.values():
        context = replace(workers.context(entry.trial.corpus), output_metrics=manifest.late_metrics)
        jobs.append((entry.label, ScoreSelectedJob(context, entry.id, epochs[entry.id])))
    return jobs


def _run_counting(
    stage: str, jobs: Sequence[Labelled], workers: Workers, observer: Observer
) -> None:
    """Run the jobs, announcing the stage and the end of each."""
    observer.notice(f"{stage}: {counted(len(jobs), 'job')}.")
    done = count(1)

    def handle(event: Event) -> None:
        label, _ = jobs[event["job"]]
        if event["event"] == "done":
            observer.notice(f"{stage}, {next(done)} of {len(jobs)}: {label}")
        elif event["event"] == "failed":
            observer.notice(f"{stage} of {label} failed: {cause_of(event)}.")

    workers.run([job for _, job in jobs], handle)


def _warn_of_other_weights(retraces: list[Retrace], status: RunStatus, observer: Observer) -> None:
    """Name the retraced checkpoints that no longer write their stored outputs."""
    for retrace in retraces:
        trial = next(each for each in status.trials if each.entry == retrace.entry)
        for epoch in retrace.checkpoints:
            if warning := Checkpoint(trial, trial.commits[epoch - 1]).retrace_warning:
                observer.notice(f"Warning: {warning}")


@contextmanager
def _leasing(store: Store, trial_ids: list[str], observer: Observer) -> Iterator[None]:
    """Wait for all these trials. None is held meanwhile, so two runs cannot block each other."""
    has_waited = False
    while True:
        with store.leases() as leases:
            if leases.take(trial_ids) == set(trial_ids):
                yield
                return
        if not has_waited:
            observer.notice("Waiting for another run that is at work on these trials.")
        has_waited = True
        time.sleep(POLL_SECONDS)
