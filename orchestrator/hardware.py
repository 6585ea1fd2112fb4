"""The workers that a machine or a cluster offers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psutil

CPU_WORKER_BYTES = 1.5e9
"""A machine with many cores and little memory gets fewer workers than cores."""


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    workers: int
    """One for each GPU if there are any, and otherwise one for each core."""
    worker_bytes: int
    bf16: bool

    def __str__(self) -> str:
        unit = "GPU" if self.device == "cuda" else "CPU core"
        return f"{self.workers} {unit}{'s' * (self.workers > 1)}"


def local_hardware() -> Hardware:
    import torch

    from trainable.device import has_native_bf16

    if gpus := torch.cuda.device_count():
        memory = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus))
        return Hardware("cuda", gpus, memory, has_native_bf16(torch.device("cuda")))
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    cores = len(allowed) if allowed else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    workers = max(1, min(cores, int(memory / CPU_WORKER_BYTES)))
    return Hardware("cpu", workers, memory // workers, has_native_bf16(torch.device("cpu")))


def combined(nodes: Sequence[Hardware]) -> Hardware:
    """What every worker of a cluster can be relied on to have."""
    used = [node for node in nodes if node.device == "cuda"] or nodes
    return Hardware(
        used[0].device,
        workers=sum(node.workers for node in used),
        worker_bytes=min(node.worker_bytes for node in used),
        bf16=all(node.bf16 for node in used),
    )
