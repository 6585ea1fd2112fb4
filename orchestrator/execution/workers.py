"""Handing jobs to Ray Tune's workers, and relaying what they report."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from orchestrator.execution.machines.hardware import Hardware
from orchestrator.execution.plan import Plan
from orchestrator.execution.ray.launcher import Driver
from trainable.errors import D2TError, InputError
from trainable.jobs import (
    COMMIT_SECONDS,
    Context,
    Job,
    Observer,
    ProgressObserver,
    TrialEpoch,
    write_job,
)

TRIES = 3
"""A job is given up once so many tries in a row have come to nothing."""

POLL_SECONDS = 2
"""Between two looks at trials that another run holds."""

Event = dict[str, Any]


class Workers(ExitStack):
    """Ray starts with the first job, and is gone once the `with` block ends."""

    def __init__(self, plan: Plan, observer: Observer) -> None:
        super().__init__()
        self._plan = plan
        self._observer = observer
        self._driver = self.enter_context(Driver(plan.address))

    def context(self, fingerprint: str) -> Context:
        """What the run's jobs on this corpus have in common."""
        manifest = self._plan.status.manifest
        device = manifest.placement.device if self.hardware.gpu_share else "cpu"
        return manifest.context(self._plan.store, fingerprint, device)

    def run(
        self,
        jobs: Sequence[Job],
        handle: Callable[[Event], None],
        needs: Sequence[Sequence[int]] | None = None,
    ) -> None:
        """Run the jobs, and return once each is done or has failed.

        handle: is called with each "epoch", and each job that is "done", "retried" or "failed".
        needs: for each job, the earlier ones that must end before it starts.
        """
        request = self._driver_request(jobs)
        request["needs"] = needs or [[] for _ in jobs]
        with ExitStack() as on_error:
            # The workers are stopped before their trials' leases are given up.
            on_error.callback(self._driver.close)
            for event in self._driver.send(request):
                if event["event"] == "notice":
                    self._observer.notice(event["message"])
                elif event["event"] == "trained":
                    if isinstance(self._observer, ProgressObserver):
                        self._observer.trained([TrialEpoch(*each) for each in event["epochs"]])
                elif event["event"] == "disk_full":
                    raise D2TError(
                        f"{self._plan.store.location}: the disk is full. Every committed epoch is "
                        "safe. Free some space (`d2tctl gc` may help), and go on with "
                        "`d2tctl study resume`."
                    )
                else:
                    handle(event)
            on_error.pop_all()

    @property
    def hardware(self) -> Hardware:
        assert self._plan.hardware is not None
        return self._plan.hardware

    def _driver_request(self, jobs: Sequence[Job]) -> dict[str, Any]:
        plan = self._plan
        hardware = self.hardware
        manifest = self._plan.status.manifest
        # Ray is started once, and what comes later may be more jobs than these.
        most_decoded = max(plan.status.most_without_test, plan.status.most_beams)
        most_jobs = max(len(jobs), len(plan.cohorts), len(plan.retraces), most_decoded)
        if manifest.epochs_to_come or manifest.late_metrics:
            most_jobs = hardware.workers
        needs_gpu = any(job.context.device != "cpu" for job in jobs)
        return {
            "task": "jobs",
            "results": plan.store.address,
            "requirements": plan.requirements,
            "home": None if plan.address else os.environ.get("HOME"),
            "workers": min(hardware.workers, most_jobs),
            "most_at_once": manifest.placement.workers,
            "device": manifest.placement.device,
            "gpus": hardware.gpus,
            "uses_gpus": hardware.gpu_share > 0,
            "gpu_share": hardware.gpu_share if needs_gpu else 0,
            "memory": hardware.reserved_bytes,
            "retries": TRIES - 1,
            "jobs": list(map(write_job, jobs)),
        }


def commit_seconds() -> float:
    """The least time between two commits of a trial."""
    given = os.environ.get("D2TCTL_COMMIT_SECONDS", "")
    if given and not given.isdecimal():
        raise InputError(f'D2TCTL_COMMIT_SECONDS is "{given}". Give a whole number of seconds.')
    return float(given or COMMIT_SECONDS)


def cause_of(event: Event) -> str:
    """In a few words, why a job was retried or has failed."""
    traceback: str = event["traceback"]
    # Ray starts with these words whether the worker died or is unreachable.
    if event["was_killed"] or traceback.startswith("The actor "):
        return "its worker died"
    return traceback.strip().splitlines()[-1].removesuffix(".")
