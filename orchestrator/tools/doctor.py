"""Whether a study would run on this machine or that cluster, and on its GPUs."""

import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version

from orchestrator.execution.machines.hardware import Node
from orchestrator.execution.machines.locks import require_locks
from orchestrator.execution.ray.launcher import cluster_address, inspect_cluster
from trainable.errors import D2TError, counted
from trainable.files import as_meant
from trainable.release import release
from trainable.store import Store

SHOWN_LIBRARIES = ("torch", "ray")


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "warning", "FAILED"]
    """With a warning a study still runs, if only on the CPU."""
    text: str


def diagnose(address: str | None, results: Path | str) -> Iterator[Diagnosis]:
    """Yield each finding as it is made. Nothing is left behind, not even a new results folder."""
    wanted = as_meant(results).absolute()
    yield from _version_findings()
    # The nearest folder that exists is on the same disk.
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    try:
        Store(wanted)
        require_locks(folder)
        free = shutil.disk_usage(folder).free
        yield Diagnosis(
            "ok", f"{wanted} can be written and locked, and has {free / 1e9:,.0f} GB free."
        )
        address = cluster_address(address)
        answers = inspect_cluster(address, folder, with_gpus=True, is_thorough=True)
    except D2TError as error:
        yield Diagnosis("FAILED", str(error))
        return
    yield Diagnosis("ok", f"Ray answers at {address}." if address else "Ray starts.")
    if not answers:
        yield Diagnosis(
            "warning",
            "No node offers a CPU, so none was checked. If GPU nodes start on demand, run with "
            "--device cuda. Otherwise start one with --num-cpus 1 or more.",
        )
    for answer in answers:
        name = answer["name"] if address else "this machine"
        for verdict, text in _node_findings(answer):
            yield Diagnosis(verdict, f"{name}: {text}")


def _version_findings() -> Iterator[Diagnosis]:
    shown = ", ".join(f"{name} {version(name)}" for name in SHOWN_LIBRARIES)
    yield Diagnosis("ok", f"Python {platform.python_version()}, d2tctl {release()}, {shown}.")
    for needed in map(Requirement, requires("d2tctl") or ()):
        if needed.marker is not None:  # An extra.
            continue
        remedy = f"Run: pip install '{needed}'"
        try:
            found = version(needed.name)
        except PackageNotFoundError:
            yield Diagnosis("FAILED", f"{needed.name} is missing. {remedy}")
            continue
        if not needed.specifier.contains(found, prereleases=True):
            yield Diagnosis("FAILED", f"{needed.name} {found} is not supported. {remedy}")


def _node_findings(answer: dict[str, Any]) -> Iterator[Diagnosis]:
    if "fault" in answer:
        yield Diagnosis("FAILED", answer["fault"])
        return
    node = Node(**answer["node"])
    room = f"{counted(node.most_workers, 'worker')} in {node.memory / 1e9:,.0f} GB"
    yield Diagnosis("ok", f"room for {room}. It shares the results folder, and its locks exclude.")
    theirs = answer["torch"]
    ours = Version(version("torch")).public  # Without the build, such as +cpu.
    if Version(theirs).public != ours:
        yield Diagnosis(
            "warning", f"it has torch {theirs}, which may round differently. Install {ours} there."
        )
    for device, fault in answer["devices"].items():
        if device == "cpu" and fault:
            yield Diagnosis("FAILED", f"on the CPU {fault}. Install torch again.")
        elif device == "cpu":
            yield Diagnosis("ok", "a small model trains on its CPU.")
        elif fault:
            remedy = "Hide it with CUDA_VISIBLE_DEVICES, or train with --device cpu."
            yield Diagnosis("warning", f"{device} is faulty: {fault}. {remedy}")
        else:
            yield Diagnosis("ok", f"{device} ({node.model}) gives the CPU's results.")
    if node.why_no_gpu:
        yield Diagnosis("warning", f"torch cannot use its GPUs. {node.why_no_gpu}")
    elif not node.gpu_memory:
        yield Diagnosis("ok", "it has no GPU.")
    elif not node.gpus:
        yield Diagnosis("warning", "Ray offers none of its GPUs. Start Ray there with --num-gpus.")
