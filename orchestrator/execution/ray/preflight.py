"""Joining an existing Ray cluster, and checking its nodes before any trial is sent to them."""

import re
import socket
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
import ray
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.machines.inspection import inspect_here
from orchestrator.execution.machines.libraries import installed
from orchestrator.execution.ray.launcher import WANTS_TOKEN
from trainable.access import ResultsAccess
from trainable.errors import InputError
from trainable.redaction import without_credentials
from trainable.store.sharing import mark_if_bucket

SEEING_GPUS = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
"""Older releases of Ray hide every GPU from a task that asks for none."""
CONNECT_SECONDS = 10
CHECK_SECONDS = 150
"""A new node may take minutes to import torch from a shared disk."""


def connect(address: str, code: Path) -> None:
    """Join the cluster, and ship this code to its workers. InputError says why that fails."""
    try:
        if address != "auto":
            head = urlsplit(f"//{address}")
            if head.hostname is None or head.port is None:
                raise ValueError("expected HOST:PORT or auto")
            # Ray itself would keep trying a dead address for many minutes.
            socket.create_connection((head.hostname, head.port), CONNECT_SECONDS).close()
            _require_own_node(address)
        ray.init(address=address, log_to_driver=False, runtime_env={"working_dir": str(code)})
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


def _require_own_node(address: str) -> None:
    """A driver works through a node on its machine, and Ray would look for one for a minute."""
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise InputError(
            f"{address}: this machine is no node of that cluster. Join it with `ray start "
            f"--address {address} --num-cpus 0`, or submit a job with --address http://HEAD:8265."
        )


def offering_nodes() -> dict[str, dict[str, Any]]:
    """Ray's description of each node on which a cohort could be placed, by id."""
    alive = (node for node in ray.nodes() if node["Alive"])
    return {node["NodeID"]: node for node in alive if node["Resources"].get("CPU", 0) >= 1}


def inspect_nodes(
    nodes: Mapping[str, dict[str, Any]],
    access: ResultsAccess,
    *,
    with_gpus: bool,
    is_thorough: bool = False,
) -> list[dict[str, Any]]:
    """Each node's answer, with its name. One that leaves the cluster meanwhile is left out."""
    deadline = time.monotonic() + CHECK_SECONDS
    answers: dict[str, dict[str, Any]] = {}
    for node_id, node in nodes.items():
        name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
        answers[node_id] = {"name": name}

    def ask(question: Any, *arguments: object, **options: Any) -> None:
        task = ray.remote(num_cpus=0, runtime_env={"env_vars": SEEING_GPUS}, **options)(question)
        replies = {}
        for node_id in answers:
            on_that_node = NodeAffinitySchedulingStrategy(node_id, soft=False)
            replies[node_id] = task.options(scheduling_strategy=on_that_node).remote(*arguments)
        for node_id, reply in replies.items():
            try:
                answers[node_id] |= ray.get(reply, timeout=max(1, deadline - time.monotonic()))
            except RayError as error:
                if node_id in offering_nodes():
                    answers[node_id]["fault"] = _failed_check(error)
                else:
                    del answers[node_id]

    # Apart, since a node that lacks a library cannot even import the second question.
    ask(lambda: {"libraries": installed()})
    # A local Ray is the launcher's own machine, and lacks the HOME that has the user's profiles.
    is_local = access.credentials is None
    with nullcontext() if is_local else mark_if_bucket(access.results) as mark:
        # With max_calls its process ends afterwards, and frees what torch took.
        ask(inspect_here, access, mark, with_gpus, is_thorough, max_calls=1)
    for node_id, answer in answers.items():
        if "node" in answer:
            offered = _offered(nodes[node_id], answer["node"], with_gpus)
            answer["node"] |= {"name": answer["name"], **offered}
    return list(answers.values())


def _failed_check(error: RayError) -> str:
    cause = str(getattr(error, "cause", "")).strip() or type(error).__name__
    last_line = without_credentials(cause.splitlines()[-1])
    return f"its check failed ({last_line}). Mend that, and restart Ray there."


def _offered(node: dict[str, Any], own: dict[str, Any], with_gpus: bool) -> dict[str, int]:
    """What Ray was told that the node has. Workers are placed by that, whatever it really has."""
    resources = node["Resources"]
    return {
        "cores": int(resources["CPU"]),
        "gpus": int(resources.get("GPU", 0)) if with_gpus else 0,
        "memory": int(min(own["memory"], resources.get("memory", own["memory"]))),
    }
