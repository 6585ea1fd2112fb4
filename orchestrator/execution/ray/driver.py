"""Ray's driver: the process that `launcher` starts. It runs one request at a time.

Each round hands its jobs to a fresh Tuner. Tune places and retries them; the store knows the rest.
"""

import json
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray
from ray import tune

from orchestrator.execution.ray.callbacks import ClusterWatch, Emit, Relay
from orchestrator.execution.ray.preflight import connect, inspect_nodes, offering_nodes
from orchestrator.execution.ray.turns import InTurn
from trainable.errors import InputError
from trainable.release import release
from trainable.tune import tune_trainable

OBJECT_STORE_BYTES = 100_000_000
"""Only settings and scores pass through Ray, which would otherwise reserve 30% of the memory."""


def inspect_all(request: dict[str, Any], emit: Emit) -> None:
    answers = inspect_nodes(
        offering_nodes(),
        Path(request["results"]),
        with_gpus=request["with_gpus"],
        is_thorough=request["is_thorough"],
    )
    for answer in answers:
        emit("node", answer=answer)


def run_jobs(request: dict[str, Any], emit: Emit) -> None:
    jobs = [{"number": number, "text": text} for number, text in enumerate(request["jobs"])]
    common = {
        "results": request["results"],
        "home": request["home"],
        # Local workers import this very source, which its owner may edit while they train.
        "release": release() if request["address"] else None,
    }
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


def start_ray(request: dict[str, Any]) -> None:
    """Join the cluster that the first request names, or else start one on this machine."""
    if request["address"] is not None:
        connect(request["address"])
        return
    ray.init(
        address="local",
        num_cpus=request["workers"],
        num_gpus=request["gpus"],
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=OBJECT_STORE_BYTES,
    )


def take_over_stdout() -> Emit:
    """Keep stdout for events alone. Whatever else is printed goes to the log."""
    events = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def emit(event: str, **details: Any) -> None:
        try:
            events.write(json.dumps({"event": event, **details}).encode() + b"\n")
        except BrokenPipeError:
            return  # The parent is gone, and `listen` has seen that too.

    return emit


def listen(requests: SimpleQueue[dict[str, Any]]) -> None:
    """Queue the requests on stdin. Once it closes, interrupt whatever the main thread does."""
    # A file of its own, since the interpreter's exit would wait for sys.stdin's lock.
    for line in os.fdopen(os.dup(sys.stdin.fileno()), "rb"):
        if line.endswith(b"\n"):
            requests.put(json.loads(line))
    os.kill(os.getpid(), signal.SIGINT)


def main() -> None:
    scratch = Path.cwd()
    emit = take_over_stdout()
    requests: SimpleQueue[dict[str, Any]] = SimpleQueue()
    try:
        # A shell starts background jobs with SIGINT ignored, and that is inherited.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=listen, args=[requests], daemon=True).start()
        request = requests.get()
        start_ray(request)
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
