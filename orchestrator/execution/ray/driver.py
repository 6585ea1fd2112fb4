"""Ray's driver: the process that `launcher` starts. It runs one request at a time.

Each round hands its jobs to a fresh Tuner. Tune places and retries them; the store knows the rest.
"""

import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray
from ray import tune

from orchestrator.execution.machines.hardware import require_gpus
from orchestrator.execution.machines.inspection import fit_nodes
from orchestrator.execution.ray.preflight import connect, inspect_nodes, offering_nodes
from orchestrator.execution.ray.turns import InTurn
from trainable.errors import InputError
from trainable.jobs import TrainRequest, read_job, write_job
from trainable.release import release
from trainable.tune import tune_trainable

LOOK_SECONDS = 2
PATIENCE_SECONDS = 20
OBJECT_STORE_BYTES = 100_000_000
"""Only settings and scores pass through Ray, which would otherwise reserve 30% of the memory."""
LOST_NODE = re.compile("its node has died|node was terminated|node has been marked dead", re.I)

Emit = Callable[..., None]


class Relay(tune.Callback):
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
        # Tune appends each failure to this file. `get_error` reads a copy that is made later.
        latest = Path(trial.error_file).read_text().rpartition("Failure # ")[2].partition("\n")[2]
        job = trial.config["job"]
        was_killed = may_have_lacked_memory(latest)
        work = read_job(job["text"])
        split_to = None
        if was_killed and isinstance(work, TrainRequest) and work.group_size > 1:
            # Tune starts the next try from this very config.
            work = work.halved()
            job["text"], split_to = write_job(work), work.most_together
        self._emit(
            event, job=job["number"], traceback=latest, was_killed=was_killed, split_to=split_to
        )


def may_have_lacked_memory(traceback: str) -> bool:
    """The kernel kills without a word, so any death counts but that of the whole node."""
    is_death = traceback.startswith("The actor ") and not LOST_NODE.search(traceback)
    return is_death or "running low on memory" in traceback


class ClusterWatch(Relay):
    """On a cluster that is not ours: checks the nodes that join, and says when work must wait."""

    def __init__(self, emit: Emit, request: dict[str, Any]) -> None:
        super().__init__(emit)
        self._request = request
        self._known = set(offering_nodes())
        self._needs = f"1 CPU and {request['gpu_share']:g} GPU".removesuffix(" and 0 GPU")
        self._last_look = self._last_busy = time.monotonic()

    def on_step_begin(self, iteration: int, trials: Any, **info: Any) -> None:
        now = time.monotonic()
        if any(trial.status == "RUNNING" for trial in trials):
            self._last_busy = now
        elif now - self._last_busy > PATIENCE_SECONDS:
            self._last_busy = now + 30 * PATIENCE_SECONDS
            self._emit("notice", message=f"Waiting for a node with {self._needs} free.")
        if now - self._last_look > LOOK_SECONDS:
            self._last_look = now
            new = {key: node for key, node in offering_nodes().items() if key not in self._known}
            self._known |= new.keys()
            if new:
                self._welcome(new)

    def _welcome(self, new: dict[str, dict[str, Any]]) -> None:
        device = self._request["device"]
        results = Path(self._request["results"])
        nodes = fit_nodes(inspect_nodes(new, results, with_gpus=device != "cpu"))
        if device == "cuda":
            require_gpus(nodes)
        for node in nodes:
            message = f"The cluster has gained {node.name}."
            if node.why_no_gpu:
                message += f" torch cannot use its GPUs. {node.why_no_gpu}"
            elif node.gpus and not self._request["uses_gpus"]:
                message += " This run is on CPUs. For its GPUs, stop and resume with --device cuda."
            self._emit("notice", message=message)


def inspect_all(request: dict[str, Any], emit: Emit) -> None:
    options = {key: request[key] for key in ("with_gpus", "is_thorough")}
    for answer in inspect_nodes(offering_nodes(), Path(request["results"]), **options):
        emit("node", answer=answer)


def run_jobs(request: dict[str, Any], emit: Emit) -> None:
    jobs = [{"number": number, "text": text} for number, text in enumerate(request["jobs"])]
    common = {key: request[key] for key in ("results", "home")}
    # Local workers import this very source, which its owner may edit while they train.
    common["release"] = release() if request["address"] else None
    resources = {"cpu": 1, "gpu": request["gpu_share"], "memory": request["memory"]}
    tuner = tune.Tuner(
        tune.with_resources(tune_trainable, resources),
        param_space={"job": tune.grid_search(jobs), **common},
        tune_config=tune.TuneConfig(
            reuse_actors=True,
            search_alg=InTurn(request["needs"], request["most_at_once"]),
            trial_name_creator=lambda trial: trial.trial_id,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune",
            # Other nodes would need this folder only for Tune's checkpoints, and we make none.
            storage_path=str(Path.cwd()),
            failure_config=tune.FailureConfig(max_failures=request["retries"]),
            callbacks=[ClusterWatch(emit, request) if request["address"] else Relay(emit)],
            verbose=0,
        ),
    )
    tuner.fit()


def main() -> None:
    scratch = Path.cwd()
    events = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def emit(event: str, **details: Any) -> None:
        try:
            events.write(json.dumps({"event": event, **details}).encode() + b"\n")
        except BrokenPipeError:
            return  # The parent is gone, and `listen` has seen that too.

    requests = SimpleQueue[dict[str, Any]]()

    def listen() -> None:
        # A file of its own, since the interpreter's exit would wait for sys.stdin's lock.
        for line in os.fdopen(os.dup(sys.stdin.fileno()), "rb"):
            if line.endswith(b"\n"):
                requests.put(json.loads(line))
        os.kill(os.getpid(), signal.SIGINT)

    try:
        # A shell starts background jobs with SIGINT ignored, and that is inherited.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=listen, daemon=True).start()
        request = requests.get()
        if request["address"] is None:
            ray.init(
                address="local",
                num_cpus=request["workers"],
                num_gpus=request["gpus"],
                include_dashboard=False,
                log_to_driver=False,
                object_store_memory=OBJECT_STORE_BYTES,
            )
        else:
            connect(request["address"])
        while True:
            if request["task"] == "inspect":
                inspect_all(request, emit)
            else:
                run_jobs(request, emit)
            emit("end")
            request = requests.get()
    except InputError as error:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        emit("refused", message=str(error))
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        ray.shutdown()
        # The parent would do this, but it may have been killed.
        if (scratch / "driver.log").exists():
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
