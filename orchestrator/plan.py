"""The plan: what a run wants, less what the store holds, and what the rest will cost.

Resuming, adding a seed, raising the epochs and sharing trials between studies are all this one
subtraction.
"""

import os
import platform
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from orchestrator.cluster import cluster_hardware
from orchestrator.cohorts import Job, form_cohorts, unfinished
from orchestrator.estimate import Estimator
from orchestrator.hardware import Hardware, local_hardware
from orchestrator.manifest import Manifest, Runs
from orchestrator.resolve import resolve
from orchestrator.status import RunStatus, read_status
from orchestrator.study import load_study
from trainable.errors import InputError
from trainable.settings import Precision
from trainable.store import Store

LIBRARIES = ("d2tctl", "torch", "ray", "sacrebleu", "numpy", "pyarrow")


@dataclass(frozen=True)
class Plan:
    store: Store
    status: RunStatus
    warnings: list[str]
    hardware: Hardware | None = None
    """None when nothing is left, as then it is never looked at."""
    address: str | None = None
    jobs: list[Job] = field(default_factory=list)
    seconds: float | None = 0.0
    disk_bytes: int = 0
    quicker_profile: str | None = None


def plan_study(
    study: str | Path,
    *,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
    name: str | None = None,
    cohort: int | None = None,
    address: str | None = None,
    results: Path | str = "results",
) -> Plan:
    """Check a study, prepare its corpus, and say what is left to train. Trains nothing."""
    loaded = load_study(study, profile, overrides, data)
    name = loaded.run_name if name is None else name
    store = Store.create(results)
    previous = Runs(store).find(name)
    pinned = previous.auto_precision if previous else None
    hardware = _lazy_hardware(store, address)

    def auto_precision() -> Precision:
        return pinned or ("bf16" if hardware().bf16 else "fp32")

    manifest, warnings = resolve(loaded, name, store, auto_precision)
    if previous and previous.corpora.keys() - manifest.corpora.keys():
        warnings.append(
            f"The data has changed since {name} last ran, so its trials start afresh. "
            "The earlier ones stay in the store."
        )
    manifest = replace(
        manifest,
        cohort=cohort,
        address=address,
        auto_precision=manifest.auto_precision or pinned,
        environment=previous.environment if previous else {},
    )
    quicker = "quick" if profile is None and "quick" in loaded.profiles else None
    return replace(_plan(store, manifest, hardware, warnings), quicker_profile=quicker)


def plan_resumption(
    name: str | None = None,
    *,
    cohort: int | None = None,
    address: str | None = None,
    results: Path | str = "results",
) -> Plan:
    """What is left of the named run, or the latest. Needs neither its study file nor its data."""
    store = Store(results)
    manifest = Runs(store).load(name)
    manifest = replace(
        manifest,
        cohort=manifest.cohort if cohort is None else cohort,
        address=address or manifest.address,
    )
    return _plan(store, manifest, _lazy_hardware(store, manifest.address), [])


def _cluster_address(given: str | None) -> str | None:
    address = given or os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def _lazy_hardware(store: Store, given: str | None) -> Callable[[], Hardware]:
    """Looking takes seconds, and a finished run has no need to."""
    address = _cluster_address(given)
    return cache(lambda: cluster_hardware(address, store) if address else local_hardware())


def _plan(
    store: Store, manifest: Manifest, look: Callable[[], Hardware], warnings: list[str]
) -> Plan:
    if manifest.cohort is not None and manifest.cohort < 1:
        raise InputError(f"--cohort {manifest.cohort}: give 1 or more trials.")
    status = read_status(store, manifest)
    if status.complete:
        return Plan(store, status, warnings)

    hardware, address, estimator = look(), _cluster_address(manifest.address), Estimator(store)
    left = unfinished(status.trials)
    if not hardware.bf16 and any(trial.entry.trial.precision == "bf16" for trial in left):
        warnings.append(
            "This hardware only emulates bf16, which is many times slower than fp32. "
            "`--set train.precision=fp32` starts a run that suits it."
        )
    jobs = form_cohorts(left, hardware, estimator.parameters, manifest.cohort)
    seconds = estimator.seconds(jobs, status.trials, hardware, local=address is None)
    disk_bytes = estimator.disk_bytes(jobs)
    if disk_bytes > shutil.disk_usage(store.root).free:
        warnings.append(
            f"The disk under {store.root} may not hold this study. "
            "Free some space, or choose another folder with --results."
        )
    environment = {
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
        "machine": f"{platform.system()} {platform.machine()}",
        "hardware": asdict(hardware),
    }
    status = replace(status, manifest=replace(manifest, environment=environment))
    return Plan(store, status, warnings, hardware, address, jobs, seconds, disk_bytes)
