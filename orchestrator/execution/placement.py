"""Where a run trains: checking what the user asked for, and finding the hardware that is there."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from orchestrator.execution.machines.hardware import Hardware, combined, local_node
from orchestrator.execution.machines.inspection import fit_nodes
from orchestrator.execution.ray.launcher import cluster_address, inspect_cluster
from orchestrator.runs.manifest import Placement
from orchestrator.runs.trust import is_trusted
from trainable.errors import InputError, unknown
from trainable.settings import Device
from trainable.store import Store

MAX_WORKERS_PER_GPU = 64

FindHardware = Callable[[], Hardware]


def changed_placement(placement: Placement, **options: Any) -> Placement:
    """The placement with each of the user's options that is not None. Refuses a bad one."""
    given = {name: value for name, value in options.items() if value is not None}
    if "device" in given:
        given["device"] = given["device"].lower()
    placement = replace(placement, **given)

    cluster_address(placement.address)  # Refuses one that may hold a password, before it is stored.
    if placement.cohort is not None and placement.cohort < 1:
        raise InputError(f"--cohort {placement.cohort}: give 1 or more trials.")
    if placement.workers is not None and placement.workers < 1:
        raise InputError(f"--workers {placement.workers}: give 1 or more.")
    if not 1 <= placement.workers_per_gpu <= MAX_WORKERS_PER_GPU:
        raise InputError(
            f"--workers-per-gpu {placement.workers_per_gpu}: give 1 to {MAX_WORKERS_PER_GPU}."
        )
    if placement.device not in get_args(Device):
        raise InputError(f"--device: {unknown('device', placement.device, get_args(Device))}")
    return placement


def remembered_placement(store: Store, stored: Placement) -> tuple[Placement, list[str]]:
    """What `resume` goes on with, and a warning if it may not follow the stored address."""
    without_address = replace(stored, address=None)
    if os.environ.get("RAY_ADDRESS"):
        return without_address, []
    if stored.address in (None, "local") or is_trusted(store, "address", stored.address):
        return stored, []
    warning = (
        f"The run last trained at {stored.address}, but you have not given that address for "
        f"{store.location}, which may be a copy. So this machine trains it. For that cluster, "
        f"add --address {stored.address}."
    )
    return without_address, [warning]


def hardware_finder(store: Store, placement: Placement) -> FindHardware:
    """A function that looks once, when first called. That takes seconds, and is often needless."""

    @cache
    def find() -> Hardware:
        address = cluster_address(placement.address)
        with_gpus = placement.device != "cpu"
        if address is None:
            return combined([local_node(with_gpus=with_gpus)], placement)
        nodes = fit_nodes(inspect_cluster(address, Path(store.address), with_gpus=with_gpus))
        return combined(nodes, placement, is_cluster=True)

    return find
