"""How much of this machine we may use: under cgroups, in a Slurm job, and under `ulimit`."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
MEGABYTE = 1 << 20


def usable_cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for folder in _groups("cpu"):
        # cgroups v2 has the quota and its period in one file, and v1 in two.
        numbers = []
        for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            numbers += _numbers(folder / name)
        if len(numbers) == 2:
            quota, period = numbers
            limits.append(quota // period)
    if allocated := _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"):
        limits.append(allocated)
    return max(1, min(limits))


def usable_bytes() -> int:
    """The memory for all our processes together."""
    return min([psutil.virtual_memory().total, *_memory_quotas()])


def process_bytes() -> int:
    """The most memory that one process can have, swap included."""
    limits = [psutil.virtual_memory().total + psutil.swap_memory().total, *_memory_quotas()]
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        soft_limit, _ = resource.getrlimit(kind)
        if soft_limit != resource.RLIM_INFINITY:
            limits.append(soft_limit)
    return int(min(limits))


def _memory_quotas() -> Iterator[int]:
    for folder in _groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            yield from _numbers(folder / name)
    # Slurm need not enforce it with a cgroup. It may just kill a job that takes more.
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    if megabytes:
        yield megabytes * MEGABYTE


def _slurm(name: str) -> int:
    """The job's SLURM_ variable of this name, or 0 if it has none."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _groups(controller: str) -> Iterator[Path]:
    """Our group's folder and those above it, any of which may have a limit."""
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(name.lstrip("/"))
                for group in (own, *own.parents):
                    yield GROUPS / controllers / group


def _numbers(path: Path) -> list[int]:
    """The numbers in a cgroup's file. "max" and -1 mean no limit, and are left out."""
    with suppress(OSError):
        return [int(word) for word in path.read_text().split() if word.isdecimal()]
    return []
