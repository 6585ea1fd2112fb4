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
from typing import Any, cast, get_args

from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.leakage import leakage_warnings
from orchestrator.execution.estimate import START_SECONDS, Estimator
from orchestrator.execution.machines.hardware import Hardware, combined, local_node, with_room_for
from orchestrator.execution.machines.inspection import fit_nodes
from orchestrator.execution.machines.locks import require_locks
from orchestrator.execution.ray.launcher import cluster_address, inspect_cluster
from orchestrator.execution.retracing import Retrace, most_retraced_later, needed_retraces
from orchestrator.execution.scheduling import PlannedCohort, cohort_warnings, in_stages, in_turn
from orchestrator.render.quantities import size
from orchestrator.runs.changes import change_warnings
from orchestrator.runs.manifest import Manifest, Placement
from orchestrator.runs.naming import (
    StudyFile,
    default_name,
    free_name,
    is_of_another_study,
    origin_under,
)
from orchestrator.runs.patience import with_equal_patience
from orchestrator.runs.registry import Runs
from orchestrator.runs.trials import unfinished
from orchestrator.search.inheritance import inheriting
from orchestrator.search.rounds import advance, continuing
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from orchestrator.study.declaration import Study
from orchestrator.study.metrics import with_current_metrics
from orchestrator.study.reading import load_study
from orchestrator.study.resolve import resolve
from orchestrator.tracking.memory import former_trackers, remember
from orchestrator.tracking.targets import Target, targets_of
from trainable.errors import InputError, unknown
from trainable.release import source_hash
from trainable.settings import Device, Precision
from trainable.store import Store
from trainable.usercode import require_trust

LIBRARIES = ("d2tctl", "torch", "ray", "sacrebleu", "numpy", "pyarrow", "optuna")
MAX_WORKERS_PER_GPU = 64


@dataclass(frozen=True, repr=False)
class Plan:
    store: Store
    status: RunStatus
    warnings: list[str]
    estimator: Estimator
    hardware: Hardware | None = None
    """None when nothing is left, as then it is never looked at."""
    address: str | None = None
    cohorts: list[PlannedCohort] = field(default_factory=list)
    seconds: float | None = 0.0
    disk_bytes: int = 0
    quicker_profile: str | None = None
    beam_seconds: float = 0.0
    """The part of `seconds` that comes after the training."""
    trackers: list[Target] = field(default_factory=list)
    retraces: list[Retrace] = field(default_factory=list)
    """For the checkpoints that are selected so far, and lack their weights."""
    most_retraced_later: int = 0
    """The epochs that may be retraced too, once the stored outputs are scored on a new target."""
    named_after: StudyFile | None = None
    """The study that gave the run its name, unless the user did."""

    def __repr__(self) -> str:
        warnings = "".join(f"\nWarning: {warning}" for warning in self.warnings)
        return f"<Plan for {self.status.name!r}: {self.status.summary()}>{warnings}"


def plan_study(
    study: str | Path,
    *,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
    name: str | None = None,
    cohort: int | None = None,
    address: str | None = None,
    workers_per_gpu: int = 1,
    cuda_graphs: bool = False,
    device: str = "auto",
    workers: int | None = None,
    log: Sequence[str] = (),
    retry_failed: bool = False,
    results: Path | str = "results",
) -> Plan:
    """Check a study, prepare its corpus, and say what is left to train. Trains nothing."""
    loaded = load_study(study, profile, overrides, data)
    trackers = targets_of(log)
    store = Store.create(results)
    runs = Runs(store)
    runs.upgrade()
    placement = _placement(store, cohort, address, workers_per_gpu, cuda_graphs, device, workers)
    hardware = _lazy_hardware(store, placement)

    file = StudyFile(loaded.path, loaded.run_name)
    chosen = default_name(store, file) if name is None else name
    previous = runs.find(chosen)
    manifest, warnings = _resolved(loaded, chosen, store, previous, hardware)
    if name is None and previous and is_of_another_study(previous, manifest, file):
        chosen = free_name(file.run_name, runs.names())
        previous = None
        manifest, warnings = _resolved(loaded, chosen, store, previous, hardware)
    warnings += change_warnings(previous, manifest) if previous else []
    for fingerprint in manifest.corpora:
        corpus = manifest.corpus(store, fingerprint)
        warnings += leakage_warnings(corpus) + kind_of(corpus.format).doubts(corpus)
    origin = file.origin(store) if name is None else origin_under(name, store, file)
    manifest = replace(manifest, placement=placement, origin=origin)
    if manifest.search is not None:
        manifest = inheriting(store, manifest, list(map(runs.load, runs.names())))
    quicker = "quick" if profile is None and "quick" in loaded.profiles else None
    plan = _plan(store, manifest, hardware, warnings, retry_failed=retry_failed)
    plan = replace(plan, quicker_profile=quicker, named_after=file if name is None else None)
    return _tracked(plan, trackers)


def _resolved(
    study: Study, name: str, store: Store, previous: Manifest | None, look: Callable[[], Hardware]
) -> tuple[Manifest, list[str]]:
    """The study's manifest, with what it takes over from the run's last one, and warnings."""
    pinned = previous.auto_precision if previous else None

    def auto_precision() -> Precision:
        return pinned or ("bf16" if look().bf16 else "fp32")

    manifest, warnings = resolve(study, name, store, auto_precision)
    manifest = replace(
        with_equal_patience(manifest),
        auto_precision=manifest.auto_precision or pinned,
        environment=previous.environment if previous else {},
        continued=previous.continued if previous else [],
    )
    return manifest, warnings


def plan_resumption(
    name: str | None = None,
    *,
    cohort: int | None = None,
    address: str | None = None,
    workers_per_gpu: int | None = None,
    cuda_graphs: bool | None = None,
    device: str | None = None,
    workers: int | None = None,
    log: Sequence[str] = (),
    retry_failed: bool = False,
    continue_stopped: Sequence[str] = (),
    trust_code: bool = False,
    results: Path | str = "results",
) -> Plan:
    """What is left of the named run, or the latest. Needs neither its study file nor its data.

    continue_stopped: the ids of trials that halving has stopped, or "all".
    """
    store = Store(results)
    Runs(store).upgrade()
    manifest = with_current_metrics(continuing(Runs(store).load(name), continue_stopped), store)
    before = manifest.placement
    if not (trust_code or before.code_for in store.identities):
        for code in manifest.code:
            require_trust(code, store.root)
    remembered = before.address if before.address_for in store.identities else None
    placement = _placement(
        store,
        before.cohort if cohort is None else cohort,
        address or (None if os.environ.get("RAY_ADDRESS") else remembered),
        before.workers_per_gpu if workers_per_gpu is None else workers_per_gpu,
        before.cuda_graphs if cuda_graphs is None else cuda_graphs,
        device or before.device,
        before.workers if workers is None else workers,
    )
    manifest = replace(manifest, placement=placement)
    trackers, warnings = (targets_of(log), []) if log else former_trackers(store, before)
    is_forgotten = before.address not in (None, "local", remembered)
    if is_forgotten and not address and cluster_address(placement.address) is None:
        warnings.append(
            f"{store.root} is a copy of the folder that ran on {before.address}, so this runs on "
            f"this machine. For that cluster, add --address {before.address}."
        )
    hardware = _lazy_hardware(store, placement)
    return _tracked(_plan(store, manifest, hardware, warnings, retry_failed=retry_failed), trackers)


def _tracked(plan: Plan, trackers: list[Target]) -> Plan:
    log = tuple(remember(t, plan.store.root) for t in trackers if not t.may_hold_a_secret)
    manifest = plan.status.manifest
    warnings = list(plan.warnings)
    if len(log) < len(trackers):
        warnings.append("MLflow's URI may hold a password, so `resume` will not remember it.")
    placement = replace(manifest.placement, log=log, log_for=plan.store.identity if log else None)
    status = replace(plan.status, manifest=replace(manifest, placement=placement))
    return replace(plan, status=status, warnings=warnings, trackers=trackers)


def _placement(
    store: Store,
    cohort: int | None,
    address: str | None,
    workers_per_gpu: int,
    cuda_graphs: bool,
    device: str,
    workers: int | None,
) -> Placement:
    cluster_address(address)  # Refuses one that may hold a password, before it is stored.
    if cohort is not None and cohort < 1:
        raise InputError(f"--cohort {cohort}: give 1 or more trials.")
    if workers is not None and workers < 1:
        raise InputError(f"--workers {workers}: give 1 or more.")
    if not 1 <= workers_per_gpu <= MAX_WORKERS_PER_GPU:
        raise InputError(f"--workers-per-gpu {workers_per_gpu}: give 1 to {MAX_WORKERS_PER_GPU}.")
    if device.lower() not in get_args(Device):
        raise InputError(f"--device: {unknown('device', device, get_args(Device))}")
    return Placement(
        cohort,
        workers_per_gpu,
        cuda_graphs,
        address,
        address_for=address and store.identity,
        device=cast(Device, device.lower()),
        workers=workers,
    )


def _lazy_hardware(store: Store, placement: Placement) -> Callable[[], Hardware]:
    """Looking takes seconds, and a finished run has no need to."""

    @cache
    def look() -> Hardware:
        address = cluster_address(placement.address)
        with_gpus = placement.device != "cpu"
        if address is None:
            require_locks(store.root)  # A cluster's inspection does more than this.
            return combined([local_node(with_gpus=with_gpus)], placement)
        nodes = fit_nodes(inspect_cluster(address, store.root, with_gpus=with_gpus))
        return combined(nodes, placement, is_cluster=True)

    return look


def _plan(
    store: Store,
    manifest: Manifest,
    look: Callable[[], Hardware],
    warnings: list[str],
    *,
    retry_failed: bool,
) -> Plan:
    if manifest.code:  # By now the user has named it in a study, or trusted it.
        manifest = replace(manifest, placement=replace(manifest.placement, code_for=store.identity))
    manifest = advance(store, manifest, retry_failed=retry_failed)
    status = read_status(store, manifest)
    placement = manifest.placement
    left = [t for t in unfinished(status.trials) if retry_failed or t.state != "failed"]
    estimator = Estimator(store, manifest)
    retraces = needed_retraces(store, status)
    if not (left or retraces or status.unscored or status.decodable or status.unmeasured):
        return Plan(store, status, warnings, estimator)

    hardware = look()
    address = cluster_address(placement.address)
    for template in manifest.templates:
        estimator.can_share(template.trial)  # A fault in the user's code shows now, and not later.
    hardware = with_room_for(hardware, estimator.worker_bytes())
    trunks = (t for t in status.trunks if retry_failed or t.state != "failed")
    cohorts = in_turn(*in_stages(left, trunks), hardware, estimator, placement.cohort)
    estimate = estimator.seconds(cohorts, retraces, status, hardware, local=address is None)
    # Later rounds are taken to cost, for each epoch, what this one does.
    epochs = sum(len(each.entries) * each.epochs_left for each in cohorts)
    whole = 1 + manifest.epochs_to_come / epochs if epochs else 1
    afterwards = estimate.retracing + estimate.beams if estimate else 0.0
    seconds = START_SECONDS + estimate.training * whole + afterwards if estimate else None
    disk_bytes = round(estimator.disk_bytes(cohorts, retraces) * whole)
    warnings += [*hardware.warnings, *cohort_warnings(cohorts, estimator, placement.cohort)]
    needs_bf16 = any(trial.entry.trial.precision == "bf16" for trial in left)
    if needs_bf16 and hardware.models and not hardware.bf16:
        warnings.append(
            "This hardware only emulates bf16, which is many times slower than fp32. "
            "`--set train.precision=fp32` starts a run that suits it."
        )
    if placement.cuda_graphs and hardware.device != "cuda":
        warnings.append("--cuda-graphs does nothing without a GPU.")
    elif placement.cuda_graphs and manifest.models:
        warnings.append("--cuda-graphs does nothing for a pretrained model.")
    peak = disk_bytes + estimator.passing_disk_bytes(cohorts, hardware.workers)
    if peak > shutil.disk_usage(store.root).free:
        warnings.append(
            f"The disk under {store.root} may not hold this study, which needs up to {size(peak)} "
            "while it trains. "
            "Free some space with `d2tctl gc`, or choose another folder with --results."
        )
    if cohorts:
        status = replace(status, manifest=replace(manifest, environment=_environment(hardware)))
    plan = Plan(store, status, warnings, estimator, hardware, address, cohorts, seconds, disk_bytes)
    later = most_retraced_later(store, status)
    return replace(plan, beam_seconds=afterwards, retraces=retraces, most_retraced_later=later)


def _environment(hardware: Hardware) -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
        "d2tctl_source": source_hash(),
        "machine": f"{platform.system()} {platform.machine()}",
        "hardware": {key: value for key, value in asdict(hardware).items() if key != "warnings"},
    }
