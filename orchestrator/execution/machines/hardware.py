"""The workers that a machine or a cluster offers."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from orchestrator.execution.machines.gpus import Gpus, local_gpus
from orchestrator.limits import process_bytes, usable_bytes, usable_cores
from orchestrator.runs.manifest import Placement
from trainable.errors import InputError, counted

WORKER_BYTES = 1_500_000_000
"""A machine with many cores and little memory gets fewer workers than cores."""
UNSEEN_GPU_BYTES = 16_000_000_000
"""What a GPU is taken to have before its node exists. A cohort that does not fit is split."""


class Node(NamedTuple):
    """One machine."""

    name: str
    cores: int
    memory: int
    gpus: int
    gpu_memory: int
    """The memory of its smallest GPU, or 0 if torch can use none."""
    bf16: bool
    model: str
    """The name of its GPUs if torch can use them, and otherwise of its processor."""
    process_bytes: int | None = None
    """The most memory that one process may have, if that is not `memory`."""
    gpu_problem: str | None = None

    @property
    def has_working_gpus(self) -> bool:
        return bool(self.gpus and self.gpu_memory)

    @property
    def most_workers(self) -> int:
        return min(self.cores, max(1, self.memory // WORKER_BYTES))

    @property
    def why_no_gpu(self) -> str | None:
        """Why torch cannot use its GPUs. None if it can, or there are none."""
        if self.gpus and not self.gpu_memory:
            return self.gpu_problem or "Ray counts GPUs there, but nvidia-smi and torch find none."
        return self.gpu_problem


class Host(NamedTuple):
    """A machine's own memory, and how many workers may share it."""

    memory: int
    workers: int


@dataclass(frozen=True)
class Hardware:
    """The workers of one run."""

    device: Literal["cpu", "cuda"]
    workers: int
    worker_bytes: int
    bf16: bool
    gpus: int = 0
    gpu_share: float = 0.0
    """The part of a GPU that a worker asks Ray for."""
    models: tuple[str, ...] = ()
    """The names of the GPUs or processors. There are none while the nodes are yet to start."""
    warnings: tuple[str, ...] = ()
    most_bytes: int | None = field(default=None, compare=False)
    """The memory that the best-placed worker could have, if it worked alone."""
    reserved_bytes: int = field(default=0, compare=False)
    """The memory that a worker asks a cluster for, so that no node gets too many."""
    hosts: tuple[Host, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        if not self.gpu_share:
            return counted(self.workers, "CPU core")
        if not self.gpus:
            return "GPUs that are yet to start"
        sharing = f" shared by {self.workers} workers" if self.workers > self.gpus else ""
        return counted(min(self.gpus, self.workers), "GPU") + sharing


def local_node(*, with_gpus: bool = True) -> Node:
    import torch

    from trainable.training.device import has_native_bf16

    gpus = local_gpus() if with_gpus else Gpus()
    return Node(
        name="this machine",
        cores=usable_cores(),
        memory=usable_bytes(),
        gpus=gpus.usable,
        gpu_memory=gpus.least_memory,
        bf16=gpus.bf16 if gpus.usable else has_native_bf16(torch.device("cpu")),
        model=gpus.name or f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        process_bytes=process_bytes(),
        gpu_problem=gpus.problem,
    )


def require_gpus(nodes: Sequence[Node]) -> None:
    """Refuse a node whose workers would fall back on its CPU, as --device cuda asks."""
    unfit = [node for node in nodes if node.gpus and not node.has_working_gpus]
    if unfit:
        raise InputError(f"--device cuda: on {unfit[0].name}: {unfit[0].why_no_gpu}")


def combined(nodes: Sequence[Node], placement: Placement, *, is_cluster: bool = False) -> Hardware:
    """What every worker can be relied on to have. If any node has GPUs, only GPUs are used."""
    per_gpu = placement.workers_per_gpu
    with_gpus = [node for node in nodes if node.gpus]
    if placement.device == "cuda":
        require_gpus(nodes)
        if not with_gpus and is_cluster:
            return _yet_to_start(placement)
        if not with_gpus:
            cause = nodes[0].gpu_problem or "This machine has no GPU. Give --device auto instead."
            raise InputError(f"--device cuda: {cause}")
    if not nodes:
        raise InputError(
            "No node of the Ray cluster offers a CPU, which every worker needs, even on a GPU. "
            "Start one with --num-cpus 1 or more. If GPU nodes start on demand, add --device cuda."
        )
    if per_gpu > 1 and not with_gpus:
        raise InputError(
            f"--workers-per-gpu {per_gpu}: there is no GPU on "
            f"{', '.join(node.name for node in nodes)}. Add one, or give --workers-per-gpu 1."
        )
    return _hardware_of(with_gpus or nodes, placement, is_cluster=is_cluster)


def _hardware_of(nodes: Sequence[Node], placement: Placement, *, is_cluster: bool) -> Hardware:
    """Either all of these nodes have GPUs, or none has."""
    per_gpu = placement.workers_per_gpu
    workers_on = []
    for node in nodes:
        wanted = node.gpus * per_gpu if node.gpus else node.cores
        workers_on.append(min(wanted, node.most_workers))
    room = sum(workers_on)
    workers = min(room, placement.workers or room)

    bytes_together = []
    bytes_alone = []
    for node, count in zip(nodes, workers_on, strict=True):
        if node.has_working_gpus:
            bytes_together.append(node.gpu_memory // per_gpu)
            bytes_alone.append(node.gpu_memory)
        else:
            bytes_together.append(node.memory // min(count, workers))
            bytes_alone.append(node.process_bytes or node.memory)

    gpus = sum(node.gpus for node in nodes)
    least_memory = min(node.memory for node in nodes)
    return Hardware(
        device="cuda" if any(node.has_working_gpus for node in nodes) else "cpu",
        workers=workers,
        worker_bytes=min(bytes_together),
        bf16=all(node.bf16 for node in nodes),
        gpus=gpus,
        gpu_share=_gpu_share(placement) if gpus else 0.0,
        models=tuple(sorted({node.model for node in nodes})),
        warnings=tuple(_warnings(nodes, placement, room)),
        most_bytes=max(bytes_alone),
        reserved_bytes=min(WORKER_BYTES, least_memory) if is_cluster else 0,
        hosts=tuple(map(Host, (node.memory for node in nodes), workers_on)),
    )


def with_room_for(hardware: Hardware, needed: int) -> Hardware:
    """The hardware with fewer workers, if each needs more of its machine's memory than is usual."""
    if needed <= WORKER_BYTES or not hardware.hosts:
        return hardware
    largest = max(host.memory for host in hardware.hosts)
    room = sum(min(host.workers, host.memory // needed) for host in hardware.hosts)
    workers = max(1, min(hardware.workers, room))

    warnings = hardware.warnings
    need = f"a worker needs about {needed / 1e9:.1f} GB of its machine's memory"
    if needed > largest:
        warnings += (
            f"For this model {need}, and there is {largest / 1e9:.1f}. If one is killed, ask for "
            "more memory.",
        )
    elif workers < hardware.workers:
        warnings += (f"Only {workers} of {hardware.workers} workers are used, as {need}.",)
    worker_bytes = hardware.worker_bytes
    if hardware.device == "cpu":
        worker_bytes = hardware.workers * worker_bytes // workers
    return replace(
        hardware,
        workers=workers,
        worker_bytes=worker_bytes,
        warnings=warnings,
        reserved_bytes=min(needed, largest) if hardware.reserved_bytes else 0,
    )


def _gpu_share(placement: Placement) -> float:
    # Ray counts in ten-thousandths, and a share rounded up would not fit that many times.
    return 10_000 // placement.workers_per_gpu / 10_000


def _yet_to_start(placement: Placement) -> Hardware:
    """For a cluster that starts GPU nodes on demand, and has none now."""
    warning = (
        "The cluster has no GPU node, so the run will ask for some and wait. As their kind is "
        'unknown, precision "auto" is fp32: from the A100 on, --set train.precision=bf16 is faster.'
    )
    return Hardware(
        device="cuda",
        workers=placement.workers or 1,
        worker_bytes=UNSEEN_GPU_BYTES // placement.workers_per_gpu,
        bf16=False,
        gpu_share=_gpu_share(placement),
        warnings=(warning,),
    )


def _warnings(nodes: Sequence[Node], placement: Placement, room: int) -> Iterator[str]:
    """Why fewer devices work than one would expect. room: how many workers the nodes can hold."""
    for node in nodes:
        if node.why_no_gpu:
            yield f"torch cannot use the GPUs of {node.name}, so its CPU trains. {node.why_no_gpu}"
        if node.memory < WORKER_BYTES:
            yield (
                f"There is {node.memory / 1e9:.1f} GB for the run on {node.name}, and a worker may "
                f"need {WORKER_BYTES / 1e9:.1f}. If one is killed, ask for more memory."
            )
        elif not (node.gpus or placement.workers) and node.most_workers < node.cores:
            yield (
                f"Only {node.most_workers} of the {node.cores} cores of {node.name} are used, as "
                f"each worker gets {WORKER_BYTES / 1e9:.1f} GB of its {node.memory / 1e9:.1f}."
            )
    asked = sum(node.gpus for node in nodes) * placement.workers_per_gpu
    if placement.workers_per_gpu > 1 and room < asked:
        yield (
            f"--workers-per-gpu {placement.workers_per_gpu} asks for {asked} workers, but each "
            f"needs a core and memory, and there is room for {room}."
        )
    if (placement.workers or 0) > room:
        yield f"--workers {placement.workers} is only a cap, and there is room for {room}."
