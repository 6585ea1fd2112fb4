"""The libraries that a cluster's nodes need for one run."""

import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions

from orchestrator.execution.machines.inspection import Requirements
from orchestrator.execution.machines.libraries import requirements
from orchestrator.runs.manifest import Manifest
from trainable.metrics.standard import STANDARD
from trainable.store.sharing import is_bucket
from trainable.usercode import imported_libraries


def general_requirements(results: str) -> Requirements:
    """What any run with these results needs."""
    return _requirements(_store_extras(results), [], [])


def requirements_of(manifest: Manifest, results: str, trackers: list[str]) -> Requirements:
    """trackers: their kinds, each of which is an extra."""
    extras = _store_extras(results)
    if manifest.models:
        extras.append("pretrained")
    for spec in manifest.metric_specs:
        metric = STANDARD.get(spec.name)
        if metric and metric.extra:
            extra, _module = metric.extra
            extras.append(extra)
    return _requirements(extras, trackers, sorted(set(_users_libraries(manifest))))


def _requirements(extras: list[str], trackers: list[str], users: list[str]) -> Requirements:
    return Requirements(
        worker=[*requirements(extras, is_launcher=False), *users],
        launcher=[*requirements([*extras, *trackers], is_launcher=True), *users],
    )


def _store_extras(results: str) -> list[str]:
    return ["cloud"] if is_bucket(results) else []


def _users_libraries(manifest: Manifest) -> Iterator[str]:
    """The libraries beyond d2tctl's own from which the user's code imports on this machine."""
    modules: set[str] = set()
    for code in manifest.code:
        for sources in code.values():
            modules |= imported_libraries(sources)
    modules -= {"numpy", "torch", *sys.stdlib_module_names}
    if modules:
        providers = packages_distributions()
        for module in modules:
            libraries = set(providers.get(module, ()))
            # Several libraries share a namespace such as `google`, and any one may be meant.
            if len(libraries) == 1:
                yield from libraries
