"""Joining an existing Ray cluster, and checking its nodes before any trial is sent to them."""

import re
import socket
import time
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.machines.locks import locked_files
from trainable.errors import InputError
from trainable.release import release

WANTS_TOKEN = "the Ray cluster wants its token. Set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN."
SEEING_GPUS = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
"""Older releases of Ray hide every GPU from a task that asks for none."""
CONNECT_SECONDS = 10
CHECK_SECONDS = 150
"""A new node may take minutes to import torch from a shared disk."""


def connect(address: str) -> None:
    """Join the cluster. Raises InputError with the cause and the remedy if that fails."""
    try:
        if address != "auto":
            head = urlsplit(f"//{address}")
            if head.hostname is None or head.port is None:
                raise ValueError("expected HOST:PORT or auto")
            # Ray itself would keep trying a dead address for many minutes.
            socket.create_connection((head.hostname, head.port), CONNECT_SECONDS).close()
        ray.init(address=address, log_to_driver=False)
    except AuthenticationError as error:
        raise InputError(f"{address}: {WANTS_TOKEN}") from error
    except RuntimeError as error:
        versions = re.findall(r"Ray: (\S+)\s+Python: (\S+)", str(error))
        if not versions:
            raise
        (their_ray, their_python), (our_ray, our_python) = versions
        raise InputError(
            f"{address}: the cluster has Ray {their_ray} on Python {their_python}, and this "
            f"environment has Ray {our_ray} on Python {our_python}. Both must be the same to the "
            "last digit. Run d2tctl in the environment that started the cluster."
        ) from error
    except (OSError, ValueError) as error:
        # Before 2.61, Ray reports a wrong token as a failed connection.
        if AuthenticationError.__name__ in str(error.__context__):
            raise InputError(f"{address}: {WANTS_TOKEN}") from error
        raise InputError(
            f"{address}: cannot reach a Ray cluster ({error}). Correct --address or RAY_ADDRESS, "
            "or use `--address local` for this machine."
        ) from error


def offering_nodes() -> dict[str, dict[str, Any]]:
    """Ray's description of each node on which a cohort could be placed, by id."""
    alive = (node for node in ray.nodes() if node["Alive"])
    return {node["NodeID"]: node for node in alive if node["Resources"].get("CPU", 0) >= 1}


def inspect_nodes(
    nodes: Mapping[str, dict[str, Any]],
    results: Path,
    *,
    with_gpus: bool,
    is_thorough: bool = False,
) -> list[dict[str, Any]]:
    """Each node's answer, with its name. One that leaves the cluster meanwhile is left out."""

    # Nested, so that it is sent by value and can report that d2tctl is not installed there.
    def inspect(wanted_version: str, wanted: str, *asked: Any) -> dict[str, Any]:
        remedy = f"Install {wanted} there, from the files that were installed here."
        try:
            # Another version may lack the modules below.
            if version("d2tctl") != wanted_version:
                return {"fault": f"it has d2tctl {version('d2tctl')}. {remedy}"}
            import trainable.release

            if (found := trainable.release.release()) != wanted:
                return {"fault": f"it has d2tctl {found}. {remedy}"}
            from orchestrator.execution.machines.inspection import Inspection, inspect_here

            return inspect_here(Inspection(*asked))
        except ImportError as error:
            return {"fault": f"d2tctl is not installed ({error}). {remedy}"}

    answers = []
    # With max_calls its process ends afterwards, and frees what torch took.
    task = ray.remote(num_cpus=0, max_calls=1, runtime_env={"env_vars": SEEING_GPUS})(inspect)
    with locked_files(results) as files:
        arguments = version("d2tctl"), release(), files, with_gpus, is_thorough
        checks = {}
        for node_id in nodes:
            on_that_node = NodeAffinitySchedulingStrategy(node_id, soft=False)
            checks[node_id] = task.options(scheduling_strategy=on_that_node).remote(*arguments)
        deadline = time.monotonic() + CHECK_SECONDS
        for node_id, node in nodes.items():
            try:
                answer = ray.get(checks[node_id], timeout=max(1, deadline - time.monotonic()))
            except RayError as error:
                if node_id not in offering_nodes():
                    continue
                cause = getattr(error, "cause", None) or type(error).__name__
                answer = {"fault": f"its check failed ({cause}). Restart Ray there."}
            name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
            if "node" in answer:
                answer["node"] |= {"name": name, **_offered(node, answer["node"], with_gpus)}
            answers.append({"name": name, **answer})
    return answers


def _offered(node: dict[str, Any], own: dict[str, Any], with_gpus: bool) -> dict[str, int]:
    """What Ray was told that the node has. Workers are placed by that, whatever it really has."""
    resources = node["Resources"]
    return {
        "cores": int(resources["CPU"]),
        "gpus": int(resources.get("GPU", 0)) if with_gpus else 0,
        "memory": int(min(own["memory"], resources.get("memory", own["memory"]))),
    }
