"""The runs of a store. A run is a folder of manifests, the last of which is current."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from orchestrator.manifest import Manifest
from trainable.errors import InputError, unknown
from trainable.files import read_json, write_json
from trainable.store import Store


class Runs:
    def __init__(self, store: Store) -> None:
        self._store, self._latest = store, store.root / "latest.json"

    def names(self) -> list[str]:
        return sorted({path.parent.name for path in self._store.runs.glob("*/[0-9]*.json")})

    def find(self, name: str) -> Manifest | None:
        revisions = self._revisions(name)
        return self.read(revisions[-1]) if revisions else None

    def every_revision(self) -> list[Path]:
        return [path for name in self.names() for path in self._revisions(name)]

    def read(self, revision: Path) -> Manifest:
        try:
            return Manifest.from_dict(read_json(revision) | {"name": revision.parent.name})
        except (AttributeError, InputError, KeyError, TypeError) as error:
            raise InputError(
                f"{revision}: not a run's manifest. Delete it, and run the study again."
            ) from error

    def lock(self) -> FileLock:
        """While it is held, no run is saved."""
        return FileLock(self._store.root / "runs.lock")

    def load(self, name: str | None) -> Manifest:
        """The named run, or the latest."""
        manifest = self.find(self._resolve(name))
        assert manifest is not None
        return manifest

    def save(self, manifest: Manifest) -> None:
        """Add a revision, unless nothing has changed, and make this the latest run."""
        with self.lock():
            self._revise(manifest)
            order = [name for name in self.order() if name != manifest.name]
            write_json(self._latest, [*order, manifest.name])

    def upgrade(self) -> None:
        """Mark an older store as being of today's format, which adds to it and changes nothing."""
        if not self._store.is_of_older_format:
            return
        with self.lock():
            before = self._store.identity
            self._store.mark()
            # The new marker makes it look like a copy, which would forget its cluster.
            for manifest in map(self.load, self.names()):
                if manifest.placement.address_for == before:
                    placement = replace(manifest.placement, address_for=self._store.identity)
                    self._revise(replace(manifest, placement=placement))

    def remove(self, name: str) -> None:
        for path in self._revisions(self._resolve(name)):
            path.unlink()
        with suppress(OSError):
            (self._store.runs / name).rmdir()

    def _revise(self, manifest: Manifest) -> None:
        stored, revisions = (
            json.loads(json.dumps(manifest.as_dict())),
            self._revisions(manifest.name),
        )
        if not revisions or read_json(revisions[-1]) != stored:
            number = int(revisions[-1].stem) + 1 if revisions else 1
            write_json(self._store.runs / manifest.name / f"{number:04d}.json", stored)

    def _resolve(self, name: str | None) -> str:
        names = self.names()
        if not names:
            raise InputError(
                f"{self._store.root}: no runs here. Start one with `d2tctl study run STUDY`, "
                "or name another folder with --results."
            )
        if name is None:
            return [*names, *(run for run in self.order() if run in names)][-1]
        if name not in names:
            raise InputError(f"{self._store.root}: {unknown('run', name, names)}")
        return name

    def order(self) -> list[str]:
        # Kept in a file, since a copy of the folder need not keep modification times.
        try:
            return list(read_json(self._latest)) if self._latest.exists() else []
        except (InputError, TypeError) as error:
            raise InputError(
                f"{self._latest}: damaged. Delete it: it only says which run is the latest."
            ) from error

    def _revisions(self, name: str) -> list[Path]:
        if not re.fullmatch(r"\w[^/\\\x00-\x1f]*", name) or len(os.fsencode(name)) > 200:
            raise InputError(
                f'"{name}" cannot name a run. Give a --name that starts with a letter or a digit, '
                "has no slash and is under 200 bytes."
            )
        paths = (self._store.runs / name).glob("[0-9]*.json")
        return sorted((p for p in paths if p.stem.isdecimal()), key=lambda path: int(path.stem))
