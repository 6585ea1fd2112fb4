"""The runs of a store. A run is a folder of manifests, the last of which is current.

revisions.json has each manifest's checksum. Without it a lost manifest would look like a run that
was removed, and `gc` would delete its trials.
"""

import json
import os
import re
from pathlib import Path

from filelock import FileLock

from orchestrator.runs.manifest import Manifest
from trainable.drafts import write_json
from trainable.errors import InputError, unknown
from trainable.files import Unreadable, entries, file_checksum, read_json
from trainable.store import Store

Checksums = dict[str, dict[str, str]]
"""By run, and then by the manifest's file name."""


class Runs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest = store.root / "latest.json"
        self._index = store.root / "revisions.json"
        self._lock = FileLock(store.root / "runs.lock")

    def names(self) -> list[str]:
        folders = [path.name for path in entries(self._store.runs)]
        return [name for name in folders if _is_name(name) and self._revisions(name)]

    def find(self, name: str) -> Manifest | None:
        """The run's current manifest, or None if there is no such run."""
        revisions = self._revisions(name)
        return self.read(revisions[-1]) if revisions else None

    def every_revision(self) -> list[Path]:
        paths = []
        for name in self.names():
            paths += self._revisions(name)
        return paths

    def read(self, revision: Path) -> Manifest:
        try:
            return Manifest.from_dict(read_json(revision) | {"name": revision.parent.name})
        except Unreadable:
            raise
        except (AttributeError, InputError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{revision}: not a run's manifest. {_way_out(revision)}") from error

    def losses(self) -> list[str]:
        """What is wrong with each manifest that was saved, and is now missing or altered."""
        found = []
        for name, checksums in self._checksums().items():
            for file, checksum in checksums.items():
                path = self._store.runs / name / file
                if path not in self._revisions(name):
                    found.append(f"{path}: this manifest is missing. {_way_out(path)}")
                elif file_checksum(path) != checksum:
                    found.append(f"{path}: this manifest was altered. {_way_out(path)}")
        return found

    def doubts(self) -> list[str]:
        """Signs that a run is lost. An earlier release leaves the same after `study remove`."""
        names = self.names()
        if not names and not self._latest.exists():
            return [f"{self._store.runs}: it has no run, and no record of one that was removed."]
        return [
            f"The run {name} has no manifest. If you removed it: d2tctl study remove {name}"
            for name in self.order()
            if name not in names and name not in self._checksums()
        ]

    def lock(self) -> FileLock:
        """The lock that every change to the runs takes. This object may take it again."""
        return self._lock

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
        if self._store.is_of_older_format:
            with self.lock():
                self._store.mark()

    def remove(self, name: str) -> None:
        """Forget the run, even if its manifests are lost."""
        if name not in (*self.order(), *self._checksums()):
            self._resolve(name)  # Refuses an unknown name.
        with self.lock():
            checksums = {run: own for run, own in self._checksums().items() if run != name}
            write_json(self._index, checksums)
            write_json(self._latest, [run for run in self.order() if run != name])
            if self._revisions(name):
                self._store.discard(self._store.runs / name)

    def order(self) -> list[str]:
        """The runs' names, the latest last. A copy of the folder need not keep its files' times."""
        try:
            return list(read_json(self._latest)) if self._latest.exists() else []
        except Unreadable:
            raise
        except (InputError, TypeError) as error:
            raise InputError(
                f"{self._latest}: damaged. Delete it: it only says which run is the latest."
            ) from error

    def _checksums(self) -> Checksums:
        try:
            stored = read_json(self._index) if self._index.exists() else {}
            return {name: dict(own) for name, own in stored.items()}
        except Unreadable:
            raise
        except (AttributeError, InputError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._index}: damaged. Delete it: it only has the manifests' checksums."
            ) from error

    def _revise(self, manifest: Manifest) -> None:
        """Write the manifest if it differs from the run's last, and record any new checksums."""
        stored = json.loads(json.dumps(manifest.as_dict()))  # With lists, as it is read back.
        revisions = self._revisions(manifest.name)
        checksums = self._checksums()
        known = checksums.setdefault(manifest.name, {})
        if not revisions or read_json(revisions[-1]) != stored:
            number = int(revisions[-1].stem) + 1 if revisions else 1
            revisions.append(self._store.runs / manifest.name / f"{number:04d}.json")
            write_json(revisions[-1], stored)
            known.pop(revisions[-1].name, None)  # That of a lost manifest of this number.
        new = {path.name: file_checksum(path) for path in revisions if path.name not in known}
        if new:
            known.update(new)
            write_json(self._index, checksums)

    def _resolve(self, name: str | None) -> str:
        """The name if a run has it, or the latest run's for None."""
        names = self.names()
        if not names:
            raise InputError(
                f"{self._store.root}: no runs here. Start one with `d2tctl study run STUDY`, "
                "or name another folder with --results."
            )
        if name is None:
            in_order = [run for run in self.order() if run in names]
            return (in_order or names)[-1]
        if name not in names:
            raise InputError(f"{self._store.root}: {unknown('run', name, names)}")
        return name

    def _revisions(self, name: str) -> list[Path]:
        if not _is_name(name):
            raise InputError(
                f'"{name}" cannot name a run. Give a --name that starts with a letter or a digit, '
                "has no slash and is under 200 bytes."
            )
        paths = entries(self._store.runs / name)
        numbered = [path for path in paths if path.stem.isdecimal() and path.suffix == ".json"]
        return sorted(numbered, key=lambda path: int(path.stem))


def _is_name(name: str) -> bool:
    is_plain = re.fullmatch(r"\w[^/\\\x00-\x1f\ud800-\udfff]*", name) is not None
    return is_plain and len(os.fsencode(name)) <= 200


def _way_out(revision: Path) -> str:
    return (
        f"Restore it from a copy. Or forget the run with `d2tctl study remove "
        f"{revision.parent.name}` and run its study again before any `gc`, which retrains nothing."
    )


def remove_run(name: str, *, results: Path | str = "results") -> None:
    """Forget a run. Its trials stay in the store, for any study that wants them."""
    Runs(Store(results)).remove(name)
