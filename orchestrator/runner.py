"""Carrying out a plan: record the run, hand what is left to Ray Tune, and read the outcome."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import Protocol

from orchestrator.cluster import drive
from orchestrator.cohorts import Job, form_cohorts, unfinished
from orchestrator.estimate import Estimator
from orchestrator.manifest import Runs
from orchestrator.plan import Plan
from orchestrator.status import RunStatus, read_status
from trainable.retention import Record
from trainable.store import Store

POLL_SECONDS = 2


class Observer(Protocol):
    def epoch(self, trial_id: str, record: Record) -> None: ...

    def notice(self, message: str) -> None: ...


class _Silent:
    def epoch(self, trial_id: str, record: Record) -> None:
        pass

    def notice(self, message: str) -> None:
        pass


def run_plan(plan: Plan, observer: Observer | None = None) -> RunStatus:
    """Train what the plan has left. The status is read from the store, whatever Tune says."""
    store, manifest, observer = plan.store, plan.status.manifest, observer or _Silent()
    Runs(store).save(manifest)
    tried: set[str] = set()
    waiting = 0
    while True:
        with store.leases() as lease:
            status = read_status(store, manifest)
            _tidy(store, status, lease)
            left = [trial for trial in unfinished(status.trials) if trial.entry.id not in tried]
            if not left or plan.hardware is None:
                return status
            if mine := [trial for trial in left if lease(trial.entry.id)]:
                parameters = Estimator(store).parameters
                _train(
                    plan, form_cohorts(mine, plan.hardware, parameters, manifest.cohort), observer
                )
                tried.update(trial.entry.id for trial in mine)
                continue
        if not waiting:
            observer.notice(
                f"Waiting for another run that is training {len(left)} of these trials."
            )
        waiting += 1
        time.sleep(POLL_SECONDS)


def _train(plan: Plan, jobs: list[Job], observer: Observer) -> None:
    assert plan.hardware is not None
    store, local = plan.store, plan.address is None
    results = str(store.root.resolve())
    with ExitStack() as stack:
        # Tune insists on a folder that every node can see.
        shared = (
            None
            if local
            else tempfile.TemporaryDirectory(
                dir=results, prefix=".tune-", ignore_cleanup_errors=True
            )
        )
        request = {
            "task": "train",
            "device": plan.hardware.device,
            "workers": min(plan.hardware.workers, len(jobs)),
            "tune_folder": shared and stack.enter_context(shared),
            "jobs": [
                {
                    "number": number,
                    "results": results,
                    "trials": [asdict(entry.trial) for entry in job.entries],
                    "epochs": job.entries[0].epochs,
                    "keep": job.entries[0].keep,
                    "device": plan.hardware.device,
                    "home": os.environ.get("HOME") if local else None,
                }
                for number, job in enumerate(jobs)
            ],
        }
        for event in stack.enter_context(closing(drive(plan.address, request))):
            if event["event"] == "epoch":
                observer.epoch(event["trial_id"], event["record"])
            else:
                _record_failure(store, jobs[event["job"]], event["traceback"])
                cause = event["traceback"].strip().splitlines()[-1]
                observer.notice(f"A cohort failed, and is not tried again in this run: {cause}")


def _record_failure(store: Store, job: Job, traceback: str) -> None:
    """A worker stores its own exceptions, but not its own death."""
    for entry in job.entries:
        folder = store.trial(entry.id)
        if len(folder.records()) < entry.epochs and folder.failure() is None:
            folder.claim(entry.trial).fail(traceback)


def _tidy(store: Store, status: RunStatus, lease: Callable[[str], bool]) -> None:
    """Finish the trials whose worker was stopped between the last commit and the compaction."""
    for trial in status.trials:
        entry, folder = trial.entry, store.trial(trial.entry.id)
        if trial.epochs_left or folder.is_compact():
            continue
        # One with more epochs than this study wants is in the middle of another's.
        if len(folder.records()) <= entry.epochs and lease(entry.id):
            folder.claim(entry.trial).finish(entry.keep)
