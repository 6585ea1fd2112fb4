"""Which run a study continues. Two files called study.toml are two studies, with a run each.

A manifest knows its study by hashes, so that it holds no path. One is of the way from the results
folder to the file, and outlasts moving or copying the two together. The other is of the identity of
the file's folder, and outlasts moving either alone.
"""

import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.rules import PACKAGED_STUDIES
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.registry import Runs
from trainable.files import content_hash
from trainable.store import Store
from trainable.store.identity import identities


class StudyFile(NamedTuple):
    path: Path
    run_name: str
    """What its run is called unless another study's is."""

    @property
    def is_packaged(self) -> bool:
        return self.path.parent.resolve() == PACKAGED_STUDIES.resolve()

    def origin(self, store: Store) -> list[str]:
        folder = self.path.parent.resolve()
        places = ["packaged"]
        if not self.is_packaged:
            places = [os.path.relpath(folder, store.root.resolve()), identities(folder)[0]]
        return [content_hash([place, self.path.name, self.run_name]) for place in places]


def default_name(store: Store, study: StudyFile) -> str:
    """That of the study's own run, or else of a run that may be its own, or else a free one."""
    runs = Runs(store)
    origin = study.origin(store)
    pattern = re.compile(rf"{re.escape(study.run_name)}(-\d+)?")
    for name in filter(pattern.fullmatch, runs.names()):
        if _is_from(runs.load(name), origin):
            return name
    namesake = runs.find(study.run_name)
    if namesake and not namesake.origin:
        return study.run_name
    return free_name(study.run_name, runs.names())


def origin_under(name: str, store: Store, study: StudyFile) -> list[str]:
    """What a run records whose name the user gave. Only the study's default run is found by it."""
    previous = Runs(store).find(name)
    origin = study.origin(store)
    if previous and _is_from(previous, origin):
        return origin
    return study._replace(run_name=name).origin(store)


def is_of_another_study(previous: Manifest, manifest: Manifest, study: StudyFile) -> bool:
    """A run that records no origin is this study's only if they have a trial in common."""
    if previous.origin or study.is_packaged:
        return False
    return _trial_ids(previous).isdisjoint(_trial_ids(manifest))


def free_name(name: str, taken: Iterable[str]) -> str:
    """
    >>> free_name("study", []), free_name("study", ["study", "study-2"])
    ('study', 'study-3')
    """
    taken = set(taken)
    if name not in taken:
        return name
    return next(each for number in count(2) if (each := f"{name}-{number}") not in taken)


def _is_from(manifest: Manifest, origin: list[str]) -> bool:
    return not set(manifest.origin).isdisjoint(origin)


def _trial_ids(manifest: Manifest) -> set[str]:
    return {entry.id for entry in (*manifest.entries, *manifest.templates)}
