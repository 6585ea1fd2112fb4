"""Giving the nodes of a user's cluster a way to the results."""

import socket
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainable.access import ResultsAccess
from trainable.errors import InputError
from trainable.files import content_hash
from trainable.store.sharing import RelayServer, is_bucket, is_same_folder, worker_environment

RELAY_OPTIONS = {"num_cpus": 0, "max_concurrency": 16, "max_restarts": -1}


def share_results(results: str) -> ResultsAccess:
    """Whatever this starts lasts as long as the driver."""
    if is_bucket(results):
        return ResultsAccess(results, credentials=_held_in_memory(worker_environment(results)))
    return _with_relay(results)


def _held_in_memory(variables: dict[str, str]) -> object:
    """A reference that workers resolve by asking the driver.

    Ray keeps a task's small result in its caller's memory alone. A runtime environment would be
    logged and listed, Tune saves its config, and what `ray.put` stores may be spilled to disk.
    """
    echo: Any = ray.remote(lambda given: given)
    return echo.options(num_cpus=0).remote(variables)


def _with_relay(folder: str) -> ResultsAccess:
    """The relay runs on this node, or if Ray cannot use the folder here, on one where it can."""
    own = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != own]
    server: Any = ray.remote(RelayServer)
    name = content_hash([socket.gethostname(), folder])  # Nodes keep their cache between runs.
    for node_id in (own, *others):
        on_that_node = NodeAffinitySchedulingStrategy(node_id, soft=False)
        actor = server.options(scheduling_strategy=on_that_node, **RELAY_OPTIONS).remote(
            Path(folder)
        )
        access = ResultsAccess(folder, actor, relay_name=name)
        if is_same_folder(folder, access.open_relay()):
            return access
        ray.kill(actor)
    raise InputError(
        f"{folder}: Ray cannot write to it on any node, not even this one, where it may run as "
        "another user or in a container. Give --results a folder that it can write to, or a bucket."
    )
