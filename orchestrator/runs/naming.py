"""Which run a study continues. Two files called study.toml are two studies, with a run each.

A manifest knows its study by an origin of hashes, so that it holds no path. The first is of the way
from the results folder to the file, and outlasts moving or copying the two together. The second is
of the inode of the file's folder, and outlasts moving either alone. A packaged study has only one.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.rules import PACKAGED_STUDIES
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.registry import Runs
from trainable.files import content_hash
from trainable.store import Store


class StudyFile(NamedTuple):
    path: Path
    run_name: str
    """What its run is called, unless another study's run has that name."""

    def origin(self, store: Store) -> list[str]:
        folder = self.path.parent.resolve()
        places: list[object] = ["packaged"]
        if folder != PACKAGED_STUDIES.resolve():
            places = [store.way_to(folder), folder.stat().st_ino]
        return [content_hash([place, self.path.name, self.run_name]) for place in places]


def default_name(store: Store, study: StudyFile) -> str:
    """The name of the study's own run, or else of a run that may be its own, or else a free one."""
    runs = Runs(store)
    pattern = re.compile(rf"{re.escape(study.run_name)}(-\d+)?")
    origins = {name: runs.load(name).origin for name in runs.names() if pattern.fullmatch(name)}
    for clue in study.origin(store):
        for name, origin in origins.items():
            if clue in origin:
                return name
    if origins.get(study.run_name) == []:
        return study.run_name
    return free_name(study.run_name, runs.names())


def is_of_another_study(previous: Manifest, manifest: Manifest, origin: list[str]) -> bool:
    """Whether the run that `default_name` found for a study of this origin is another's after all.

    An inode is reused once its folder is deleted, and an older manifest has no origin. So unless
    the way to the file is the same, or the study is packaged, the two need a trial in common.
    """
    is_packaged = len(origin) == 1
    if is_packaged or origin[0] in previous.origin:
        return False
    return _trial_ids(previous).isdisjoint(_trial_ids(manifest))


def origin_under(name: str, store: Store, study: StudyFile) -> list[str]:
    """The origin for a run that the user named. Unless it is the study's default run, it differs.

    So `--name study-2` never makes a try-out the run that a plain `study run` continues.
    """
    previous = Runs(store).find(name)
    origin = study.origin(store)
    if previous and not set(origin).isdisjoint(previous.origin):
        return origin
    return StudyFile(study.path, name).origin(store)


def free_name(name: str, taken: Iterable[str]) -> str:
    """
    >>> free_name("study", []), free_name("study", ["study", "study-2"])
    ('study', 'study-3')
    """
    taken = set(taken)
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def _trial_ids(manifest: Manifest) -> set[str]:
    return {entry.id for entry in (*manifest.entries, *manifest.templates)}
