"""Ray's driver: the process that `launcher` starts. It runs one request at a time.

Each round hands its jobs to a fresh Tuner. Tune places and retries them; the store knows the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import ray
from ray import tune

from orchestrator.execution.ray.callbacks import ClusterWatch, Forwarder
from orchestrator.execution.ray.preflight import connect, inspect_nodes, offering_nodes
from orchestrator.execution.ray.serving import Emit, Handler, Request, serve
from orchestrator.execution.ray.sharing import share_results
from orchestrator.execution.ray.shipping import copy_code
from orchestrator.execution.ray.turns import InTurn
from trainable.access import ResultsAccess
from trainable.tune import tune_trainable

OBJECT_STORE_BYTES = 100_000_000
"""Here only settings and scores pass through Ray, which would reserve 30% of the memory."""


def inspect_all(access: ResultsAccess, request: Request, emit: Emit) -> None:
    answers = inspect_nodes(
        offering_nodes(), access, with_gpus=request["with_gpus"], is_thorough=request["is_thorough"]
    )
    for answer in answers:
        emit("node", answer=answer)


def run_jobs(access: ResultsAccess, request: Request, emit: Emit) -> None:
    jobs = [{"number": number, "text": text} for number, text in enumerate(request["jobs"])]
    trainable = tune.with_parameters(tune_trainable, access=access, home=request["home"])
    watch = ClusterWatch(emit, request, access) if request["address"] else Forwarder(emit)
    resources = {"cpu": 1, "gpu": request["gpu_share"], "memory": request["memory"]}
    tuner = tune.Tuner(
        tune.with_resources(trainable, resources),
        param_space={"job": tune.grid_search(jobs)},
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
            callbacks=[watch],
            verbose=0,
        ),
    )
    tuner.fit()


def handle(access: ResultsAccess, request: Request, emit: Emit) -> None:
    if request["task"] == "inspect":
        inspect_all(access, request, emit)
    else:
        run_jobs(access, request, emit)


def start_ray(request: Request) -> ResultsAccess:
    """Join the cluster that the request names, or else start one on this machine."""
    if request["address"] is not None:
        connect(request["address"], copy_code(Path.cwd() / "code"))
        return share_results(request["results"])
    ray.init(
        address="local",
        num_cpus=request["workers"],
        num_gpus=request["gpus"],
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=OBJECT_STORE_BYTES,
    )
    return ResultsAccess(request["results"])  # These workers have our source and our environment.


@contextmanager
def session(request: Request) -> Iterator[Handler]:
    try:
        yield partial(handle, start_ray(request))
    finally:
        ray.shutdown()


if __name__ == "__main__":
    serve(session)
