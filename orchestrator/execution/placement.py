"""Where a run trains: checking what the user asked for, and finding the hardware that is there."""

import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from orchestrator.execution.machines.hardware import Hardware, combined, local_node
from orchestrator.execution.machines.inspection import Requirements, fault_of, fit_nodes
from orchestrator.execution.ray.address import cluster_address, is_jobs_api
from orchestrator.execution.ray.launcher import inspect_cluster
from orchestrator.execution.requirements import general_requirements
from orchestrator.runs.manifest import Placement
from orchestrator.runs.trust import is_trusted
from orchestrator.tracking.destinations import Destination
from trainable.errors import InputError, unknown
from trainable.settings import Device
from trainable.store import Store
from trainable.store.sharing import is_bucket

MAX_WORKERS_PER_GPU = 64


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


def require_fit_for_a_job(address: str | None, results: Path | str) -> None:
    """If the address is that of a Jobs API, refuse what cannot be submitted to one."""
    if not is_jobs_api(cluster_address(address)):
        return
    if not is_bucket(results):
        raise InputError(
            f"{results}: a submitted job cannot reach this machine's folder. Give --results "
            "s3://BUCKET/PREFIX, or run the command on one of the cluster's nodes, with --address "
            "auto."
        )
    if find_spec("aiohttp") is None:
        raise InputError(
            "Submitting a job needs the extra cluster. In d2tctl's folder, run: "
            "pip install '.[cluster]'"
        )


def require_reachable_trackers(trackers: list[Destination]) -> None:
    """Refuse a tracker whose files a job would write on the cluster's head."""
    for tracker in trackers:
        if _writes_files(tracker):
            raise InputError(
                f"--log {tracker}: a job cannot write on this machine. Log to a server, or give "
                "--log none, and send the curves with `study resume --log` once the job has ended."
            )


def _writes_files(tracker: Destination) -> bool:
    if tracker.kind == "wandb":
        return os.environ.get("WANDB_MODE") in ("offline", "dryrun")
    if tracker.kind == "mlflow" and not tracker.place:
        tracker = Destination.parse(f"mlflow:{os.environ['MLFLOW_TRACKING_URI']}")
    return tracker.path is not None


class Site:
    """The machines that a run trains on. Asking them takes seconds, so it is done once, if ever."""

    def __init__(self, store: Store, placement: Placement) -> None:
        self._results = store.address
        self._placement = placement
        self._address = cluster_address(placement.address)

    def hardware(self, needed: Requirements) -> Hardware:
        """Raises InputError if a node is unfit, as when it lacks one of these libraries."""
        nodes = fit_nodes(self._answers, needed)
        return combined(nodes, self._placement, is_cluster=self._address is not None)

    def has_bf16(self) -> bool:
        needed = general_requirements(self._results)
        # An unfit node is refused later, when the study is resolved and all that it lacks is known.
        if any(fault_of(answer, needed) for answer in self._answers):
            return False
        return self.hardware(needed).bf16

    @cached_property
    def _answers(self) -> list[dict[str, Any]]:
        with_gpus = self._placement.device != "cpu"
        if self._address is None:
            return [{"node": local_node(with_gpus=with_gpus)._asdict()}]
        return inspect_cluster(self._address, self._results, with_gpus=with_gpus)
