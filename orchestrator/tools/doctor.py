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
from orchestrator.execution.machines.inspection import fault_of
from orchestrator.execution.placement import require_fit_for_a_job
from orchestrator.execution.ray.address import cluster_address
from orchestrator.execution.ray.launcher import inspect_cluster
from orchestrator.execution.requirements import general_requirements
from trainable.errors import D2TError, counted
from trainable.files import refuse_url
from trainable.store import Store
from trainable.store.sharing import is_bucket, require_writable

SHOWN_LIBRARIES = ("d2tctl", "torch", "ray")


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "warning", "FAILED"]
    """With a warning a study still runs, if only on the CPU."""
    text: str


def diagnose(address: str | None, results: Path | str) -> Iterator[Diagnosis]:
    """Yield each finding as it is made. Nothing is left behind, not even a new results folder."""
    if not is_bucket(results):
        refuse_url(results)
    yield from _version_findings()
    try:
        require_fit_for_a_job(address, results)
        place, finding = _checked_results(results)
        yield Diagnosis("ok", finding)
        address = cluster_address(address)
        answers = inspect_cluster(address, place, with_gpus=True, is_thorough=True)
    except D2TError as error:
        yield Diagnosis("FAILED", str(error))
        return
    yield Diagnosis("ok", f"Ray answers at {address}." if address else "Ray starts.")
    needed = general_requirements(place)
    # An unfit head cannot ask the nodes, so their absence then says nothing.
    if all(answer.get("is_launcher") and not fault_of(answer, needed) for answer in answers):
        yield Diagnosis(
            "warning",
            "No node offers a CPU, so none was checked. If GPU nodes start on demand, run with "
            "--device cuda. Otherwise start one with --num-cpus 1 or more.",
        )
    for answer in answers:
        name = answer["name"] if address else "this machine"
        if fault := fault_of(answer, needed):
            yield Diagnosis("FAILED", f"{name}: {fault}")
        elif answer.get("is_launcher"):
            yield Diagnosis("ok", f"{name}: it can run a submitted study.")
        else:
            for verdict, text in _node_findings(answer, place):
                yield Diagnosis(verdict, f"{name}: {text}")


def _checked_results(results: Path | str) -> tuple[str, str]:
    """The address of a place that stands for the results, and what was found of it."""
    wanted = Store(results).address
    if is_bucket(wanted):
        require_writable(wanted)
        return wanted, f"{wanted} can be written."
    # The nearest folder that exists is on the same disk.
    folder = next(each for each in (Path(wanted), *Path(wanted).parents) if each.exists())
    require_writable(str(folder))
    free = shutil.disk_usage(folder).free
    return str(folder), f"{wanted} can be written, and has {free / 1e9:,.0f} GB free."


def _version_findings() -> Iterator[Diagnosis]:
    shown = ", ".join(f"{name} {version(name)}" for name in SHOWN_LIBRARIES)
    yield Diagnosis("ok", f"Python {platform.python_version()}, {shown}.")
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


def _node_findings(answer: dict[str, Any], results: str) -> Iterator[Diagnosis]:
    node = Node(**answer["node"])
    room = f"{counted(node.most_workers, 'worker')} in {node.memory / 1e9:,.0f} GB"
    way = "It reaches the bucket." if is_bucket(results) else "It shares the results folder."
    if answer["is_relayed"]:
        way = "It cannot write to the results folder, so it goes through the relay."
    yield Diagnosis("ok", f"room for {room}. {way}")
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
