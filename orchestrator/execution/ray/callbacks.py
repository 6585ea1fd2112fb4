"""Tune's callbacks, which turn what happens to jobs and nodes into events for the launcher."""

import re
import time
from pathlib import Path
from typing import Any

from ray import tune

from orchestrator.execution.machines.hardware import require_gpus
from orchestrator.execution.machines.inspection import Requirements, fit_nodes
from orchestrator.execution.ray.preflight import inspect_nodes, offering_nodes
from orchestrator.execution.ray.serving import Emit, Request
from trainable.access import ResultsAccess
from trainable.jobs import TrainRequest, read_job, write_job

LOOK_SECONDS = 2
"""Between two looks for new nodes."""
FIRST_NOTICE_SECONDS = 20
NEXT_NOTICE_SECONDS = 600
"""How long no job has run when the user is first told so, and when they are told again."""
LOST_NODE = re.compile("its node has died|node was terminated|node has been marked dead", re.I)


class Forwarder(tune.Callback):
    """Passes on what workers report, and how each job ends. A Tune trial is one of our jobs."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its callbacks for a restore that we never ask for.
        return {}

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        if "event" in result:
            event, details = result["event"]
            self._emit(event, **details)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._emit("done", job=trial.config["job"]["number"])

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._setback("retried", trial)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._setback("failed", trial)

    def _setback(self, event: str, trial: Any) -> None:
        job = trial.config["job"]
        traceback = _latest_traceback(trial)
        was_killed = may_have_lacked_memory(traceback)
        split_to = _halve(job) if was_killed else None
        self._emit(
            event, job=job["number"], traceback=traceback, was_killed=was_killed, split_to=split_to
        )


def _latest_traceback(trial: Any) -> str:
    # Tune appends each failure to this file. `get_error` reads a copy that is made later.
    _, _, failure = Path(trial.error_file).read_text().rpartition("Failure # ")
    _heading, _, traceback = failure.partition("\n")
    return traceback


def _halve(job: dict[str, Any]) -> int | None:
    """Have the job's next try train half as many trials together. Gives their number, if it can.

    Tune starts that try from this very dict.
    """
    request = read_job(job["text"])
    if not isinstance(request, TrainRequest) or request.group_size == 1:
        return None
    halved = request.halved()
    job["text"] = write_job(halved)
    return halved.group_size


def may_have_lacked_memory(traceback: str) -> bool:
    """The kernel gives no reason for a kill, so any worker's death counts unless its node died."""
    is_death = traceback.startswith("The actor ") and not LOST_NODE.search(traceback)
    return is_death or "running low on memory" in traceback


class ClusterWatch(Forwarder):
    """On the user's cluster, also checks the nodes that join, and says when work must wait."""

    def __init__(self, emit: Emit, request: Request, access: ResultsAccess) -> None:
        super().__init__(emit)
        self._request = request
        self._access = access
        self._known = set(offering_nodes())
        self._last_look = time.monotonic()
        self._next_notice = self._last_look + FIRST_NOTICE_SECONDS

    def on_step_begin(self, iteration: int, trials: Any, **info: Any) -> None:
        now = time.monotonic()
        if any(trial.status == "RUNNING" for trial in trials):
            self._next_notice = now + FIRST_NOTICE_SECONDS
        elif now > self._next_notice:
            self._next_notice = now + NEXT_NOTICE_SECONDS
            share = self._request["gpu_share"]
            needs = f"1 CPU and {share:g} GPU" if share else "1 CPU"
            self._emit("notice", message=f"Waiting for a node with {needs} free.")
        if now - self._last_look > LOOK_SECONDS:
            self._last_look = now
            new = {key: node for key, node in offering_nodes().items() if key not in self._known}
            self._known |= new.keys()
            if new:
                self._check_new_nodes(new)

    def _check_new_nodes(self, new: dict[str, dict[str, Any]]) -> None:
        device = self._request["device"]
        answers = inspect_nodes(new, self._access, with_gpus=device != "cpu")
        nodes = fit_nodes(answers, Requirements(*self._request["requirements"]))
        if device == "cuda":
            require_gpus(nodes)
        for node in nodes:
            message = f"The cluster has gained {node.name}."
            if node.why_no_gpu:
                message += f" torch cannot use its GPUs. {node.why_no_gpu}"
            elif node.gpus and not self._request["uses_gpus"]:
                message += " This run is on CPUs. For its GPUs, stop and resume with --device cuda."
            self._emit("notice", message=message)
