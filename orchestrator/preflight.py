"""Joining an existing Ray cluster, and checking its nodes before any trial is sent to them."""

import socket
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainable.errors import InputError

CONNECT_SECONDS = 10
CHECK_SECONDS = 120


def connect(address: str) -> None:
    try:
        if address != "auto":
            head = urlsplit(f"//{address}")
            if head.hostname is None or head.port is None:
                raise ValueError("expected HOST:PORT or auto")
            # Ray itself would keep trying a dead address for many minutes.
            socket.create_connection((head.hostname, head.port), CONNECT_SECONDS).close()
        ray.init(address=address, log_to_driver=False)
    except AuthenticationError as error:
        raise InputError(
            f"{address}: the Ray cluster wants its token. "
            "Set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN."
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: cannot reach a Ray cluster ({error}). Correct --address or RAY_ADDRESS, "
            "or use `--address local` for this machine."
        ) from error


def inspect_nodes(results: Path) -> list[dict[str, Any]]:
    """The fields of `Hardware` for each node that can train."""

    # Nested, so that it is sent by value and can report that d2tctl is not installed there.
    def inspect(token: str, release: str) -> dict[str, Any] | str:
        try:
            from orchestrator.hardware import local_hardware
        except ImportError:
            return f"d2tctl is not installed. Install {release} where its Ray runs."
        if version("d2tctl") != release:
            return f"it has d2tctl {version('d2tctl')}. Install {release} there."
        try:
            Path(token).open("r+").close()
        except OSError:
            return f"it cannot write to {results}. Give --results a folder that all nodes share."
        return vars(local_hardware())

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        raise InputError("No node of the Ray cluster offers a CPU. Start a worker node first.")
    found = []
    with tempfile.NamedTemporaryFile(dir=results, prefix=".shared-") as token:
        checks = [
            ray.remote(inspect)
            .options(
                num_cpus=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            )
            .remote(token.name, version("d2tctl"))
            for node in nodes
        ]
        for node, check in zip(nodes, checks, strict=True):
            place = f"Node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
            try:
                answer: Any = ray.get(check, timeout=CHECK_SECONDS)
            except RayError as error:
                raise InputError(f"{place}: no answer ({error}). Restart Ray there.") from error
            if isinstance(answer, str):
                raise InputError(f"{place}: {answer}")
            cpus, gpus = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
            if gpus and answer["device"] == "cuda":
                found.append(answer | {"workers": min(cpus, gpus)})
            else:
                bf16 = answer["bf16"] and answer["device"] == "cpu"
                found.append(answer | {"device": "cpu", "workers": cpus, "bf16": bf16})
    return found
