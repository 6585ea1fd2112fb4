"""Carrying out a plan: record the run, hand what is left to Ray Tune, and read the outcome."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Protocol, runtime_checkable

from orchestrator.execution.plan import Plan
from orchestrator.execution.retracing import Retrace, companions_of, needed_retraces
from orchestrator.execution.scheduling import PlannedCohort, awaited, in_stages, in_turn
from orchestrator.execution.tries import Tries
from orchestrator.execution.workers import Event, Workers, cause_of
from orchestrator.runs.manifest import Manifest, trunks_of
from orchestrator.runs.naming import default_name
from orchestrator.runs.registry import Runs
from orchestrator.runs.trials import Checkpoint, unfinished
from orchestrator.search.rounds import advance
from orchestrator.search.scoring import scoring_jobs
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from orchestrator.tracking import tracking
from trainable.errors import counted
from trainable.jobs import (
    DecodeJob,
    Observer,
    RetraceJob,
    ScoreJob,
    ScoreSelectedJob,
    TrainRequest,
    Unobserved,
)
from trainable.store import Store

POLL_SECONDS = 2


@runtime_checkable
class RoundObserver(Protocol):
    def round(self, status: RunStatus) -> None:
        """Halving or a search has changed what the run wants."""


@runtime_checkable
class FailureObserver(Protocol):
    def failed(self, trial_id: str) -> None:
        """The trial is not tried again in this run."""


def run_plan(plan: Plan, observer: Observer | None = None) -> RunStatus:
    """Do what the plan has left. The status is read from the store, whatever Tune says."""
    observer = observer or Unobserved()
    plan = _recorded(plan, observer)
    with tracking(plan.store, plan.status.name, plan.trackers, observer.notice):
        return _carry_out(plan, observer)


def _recorded(plan: Plan, observer: Observer) -> Plan:
    """Save the run, under another name if another study has taken its own since it was planned."""
    runs = Runs(plan.store)
    manifest = plan.status.manifest
    with runs.lock():
        namesake = runs.find(manifest.name) if plan.named_after else None
        if plan.named_after and namesake and namesake.origin:
            manifest = replace(manifest, name=default_name(plan.store, plan.named_after))
        runs.save(manifest)
    if manifest.name != plan.status.name:
        observer.notice(f"{plan.status.name} is another study's run, so this is {manifest.name}.")
    return replace(plan, status=replace(plan.status, manifest=manifest))


def _carry_out(plan: Plan, observer: Observer) -> RunStatus:
    store = plan.store
    manifest = plan.status.manifest
    tries = Tries(store, (entry.id for cohort in plan.cohorts for entry in cohort.entries))
    tries.admit(plan.status.trunks)
    with Workers(plan, observer) as workers:
        while True:
            status = _train_round(plan, manifest, workers, tries, observer)
            before = manifest
            manifest = advance(store, manifest)
            if manifest == before:
                break
            # Saved now, so that a proposal is on disk before any of its epochs.
            Runs(store).save(manifest)
            status = read_status(store, manifest)
            tries.admit(unfinished([*status.trials, *status.trunks]))
            if isinstance(observer, RoundObserver):
                observer.round(status)
        if plan.hardware and status.unscored:
            _score(scoring_jobs(store, status, plan.hardware.workers), workers, observer)
            status = read_status(store, manifest)
        # Which checkpoints are selected is known only now.
        if plan.hardware and (retraces := needed_retraces(store, status)):
            status = _retrace(store, manifest, retraces, workers, observer)
        if plan.hardware and status.decodable:
            _decode(status, workers, observer)
            status = read_status(store, manifest)
        if plan.hardware and status.unmeasured:
            _score_selected(status, workers, observer)
            status = read_status(store, manifest)
    return status


def _train_round(
    plan: Plan, manifest: Manifest, workers: Workers, tries: Tries, observer: Observer
) -> RunStatus:
    store = plan.store
    has_waited = False
    keeping_state = plan.estimator.keeping_state([*manifest.entries, *trunks_of(manifest.entries)])
    while True:
        with store.leases() as lease:
            status = read_status(store, manifest)
            _tidy(store, status, keeping_state, lease)
            left = [trial for trial in unfinished(status.trials) if tries.has_more(trial.entry.id)]
            # Without their trunk, trials train its epochs themselves.
            trunks = (trunk for trunk in status.trunks if tries.has_more(trunk.entry.id))
            left, waiting = in_stages(left, trunks)
            if not left or plan.hardware is None:
                return status
            if mine := [trial for trial in left if lease(trial.entry.id)]:
                leased = {trial.entry.id for trial in mine}
                size = manifest.placement.cohort
                branches = [t for t in waiting if t.needed_trunk in leased and lease(t.entry.id)]
                cohorts = in_turn(mine, branches, plan.hardware, plan.estimator, size)
                _train(cohorts, manifest, keeping_state, workers, tries, observer)
                continue
        if not has_waited:
            observer.notice(
                f"Waiting for another run that is training {len(left)} of these trials."
            )
        has_waited = True
        time.sleep(POLL_SECONDS)


def _train(
    cohorts: list[PlannedCohort],
    manifest: Manifest,
    keeping_state: set[str],
    workers: Workers,
    tries: Tries,
    observer: Observer,
) -> None:
    requests = []
    for cohort in cohorts:
        first = cohort.entries[0]
        request = TrainRequest(
            workers.context(first.trial.corpus),
            [entry.trial for entry in cohort.entries],
            first.epochs,
            keep=first.keep,
            shared_epochs=first.shared_epochs,
            patience=first.patience,
            may_go_on=first.id in keeping_state,
            cuda_graphs=manifest.placement.cuda_graphs,
            most_together=tries.start(cohort),
        )
        requests.append(request)

    def handle(event: Event) -> None:
        if event["event"] == "epoch":
            tries.note_epoch(event["trial_id"])
            observer.epoch(event["trial_id"], event["commit"])
        elif event["event"] != "done":
            observer.notice(tries.note_setback(cohorts[event["job"]], event))
            if event["event"] == "failed":
                give_up(cohorts[event["job"]])

    def give_up(cohort: PlannedCohort) -> None:
        for entry in tries.give_up(cohort):
            observer.notice(f"Failed: {entry.label}.")
            if isinstance(observer, FailureObserver):
                observer.failed(entry.id)

    workers.run(requests, handle, awaited(cohorts))
    for cohort in cohorts:
        give_up(cohort)


def _retrace(
    store: Store, manifest: Manifest, retraces: list[Retrace], workers: Workers, observer: Observer
) -> RunStatus:
    """Train again the weights that selected checkpoints lack, and say which came out otherwise."""
    jobs = [
        RetraceJob(
            workers.context(entry.trial.corpus),
            entry.trial,
            checkpoints,
            entry.shared_epochs,
            companions_of(entry.trial, manifest),
        )
        for entry, checkpoints, _ in retraces
    ]
    with _leasing(store, [each.entry.id for each in retraces], observer):
        workers.run(jobs, _counting("Retracing", [each.label for each in retraces], observer))
    status = read_status(store, manifest)
    for entry, checkpoints, _ in retraces:
        trial = next(each for each in status.trials if each.entry == entry)
        for epoch in checkpoints:
            if warning := Checkpoint(trial, trial.commits[epoch - 1]).retrace_warning:
                observer.notice(f"Warning: {warning}")
    return status


@contextmanager
def _leasing(store: Store, trial_ids: list[str], observer: Observer) -> Iterator[None]:
    """Waits until it has them all. It holds none meanwhile, so two runs cannot block each other."""
    for turn in count():
        with store.leases() as lease:
            if all(map(lease, sorted(trial_ids))):
                yield
                return
        if not turn:
            observer.notice("Waiting for another run that is at work on these trials.")
        time.sleep(POLL_SECONDS)


def _score(jobs: list[ScoreJob], workers: Workers, observer: Observer) -> None:
    labels = [counted(sum(job.epochs.values()), "stored epoch") for job in jobs]
    workers.run(jobs, _counting("Scoring", labels, observer))


def _decode(status: RunStatus, workers: Workers, observer: Observer) -> None:
    """Beam search, on the checkpoints that the tables select and on no others."""
    manifest = status.manifest
    jobs = []
    for each in status.decodable:
        trial = each.checkpoint.trial.entry.trial
        epoch = each.checkpoint.commit["epoch"]
        context = workers.context(trial.corpus)
        key = manifest.decoding_key(each.decoding)
        jobs.append(DecodeJob(context, trial, epoch, each.decoding, key))
    stage = manifest.decoding_stage.capitalize()
    workers.run(jobs, _counting(stage, [each.label for each in status.decodable], observer))


def _score_selected(status: RunStatus, workers: Workers, observer: Observer) -> None:
    """One job for each trial, since its epochs' scores share a file."""
    manifest = status.manifest
    entries = {}
    epochs: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
    for checkpoint in status.unmeasured:
        entry = checkpoint.trial.entry
        way = checkpoint.decoding
        entries[entry.id] = entry
        key = manifest.decoding_key(way) if way else None
        epochs[entry.id].append((checkpoint.commit["epoch"], key))
    jobs = [
        ScoreSelectedJob(
            replace(workers.context(entry.trial.corpus), output_metrics=manifest.late_metrics),
            entry.id,
            epochs[entry.id],
        )
        for entry in entries.values()
    ]
    labels = [entry.label for entry in entries.values()]
    workers.run(jobs, _counting("Scoring the selected checkpoints", labels, observer))


def _counting(stage: str, labels: list[str], observer: Observer) -> Callable[[Event], None]:
    """Announces the stage. Returns what tells of each job's end."""
    observer.notice(f"{stage}: {counted(len(labels), 'job')}.")
    done = count(1)

    def handle(event: Event) -> None:
        label = labels[event["job"]]
        if event["event"] == "done":
            observer.notice(f"{stage}, {next(done)} of {len(labels)}: {label}")
        elif event["event"] == "failed":
            observer.notice(f"{stage} of {label} failed: {cause_of(event)}.")

    return handle


def _tidy(
    store: Store, status: RunStatus, keeping_state: set[str], lease: Callable[[str], bool]
) -> None:
    """Finish the trials whose worker was stopped between the last commit and the compaction."""
    for trial in (*status.trials, *status.trunks):
        entry = trial.entry
        folder = store.trial(trial.entry.id)
        if trial.epochs_left or folder.is_compact():
            continue
        # One with more epochs than this study wants is in the middle of another's.
        if len(folder.commits()) <= entry.epochs and lease(entry.id):
            attempt = store.claim(entry.id, entry.trial)
            attempt.finish(entry.keep, may_go_on=entry.id in keeping_state)
