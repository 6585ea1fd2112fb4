"""The results folder, which is the truth about every trial. results/README.md has the format.

Nothing in it is changed in place, so a process may be killed at any moment. An epoch exists
once its commit does; its weights and resume state are on disk before that.
"""

import json
import os
import stat
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

from trainable.drafts import delete, draft_beside, write_json
from trainable.errors import InputError
from trainable.files import Unreadable, as_meant, entries, read_json, reading
from trainable.settings import Trial
from trainable.store.attempt import Attempt, Superseded
from trainable.store.folder import ID, Decoded, TrialFolder, checked_id
from trainable.store.leases import Lease, leases
from trainable.store.parquet import Damage

__all__ = ["Attempt", "Damage", "Store", "Superseded", "TrialFolder"]

FORMAT_VERSION = 3
MARKERS = [{"format": version} for version in range(1, FORMAT_VERSION + 1)]
OWN_FOLDERS = ("corpora", "models", "runs", "trials")
OWN_FILES = ("store.json", "latest.json", "revisions.json", "leases.lock", "runs.lock")


class Store:
    def __init__(self, root: Path | str, *, vetted: bool = False) -> None:
        """vetted: whether this run has already seen that the folder holds no links."""
        self.root = as_meant(root)
        self.corpora = self.root / "corpora"
        self.models = self.root / "models"
        self.runs = self.root / "runs"
        self.trials = self.root / "trials"
        self._marker = self.root / "store.json"
        if not vetted:
            for name in (*OWN_FOLDERS, *OWN_FILES):
                _refuse_links(self.root / name)
        if self._marker.exists() and self._read_marker() not in MARKERS:
            raise InputError(
                f"{self.root}: written by a newer d2tctl (this one reads formats up to "
                f"{FORMAT_VERSION}). Upgrade d2tctl, or choose another folder with --results."
            )

    @classmethod
    def create(cls, root: Path | str) -> Self:
        """Open the store, making it first if need be."""
        store = cls(root)
        try:
            if not store._marker.exists():
                store.mark()
        except OSError as error:
            raise InputError(
                f"{root}: cannot keep results here ({error.strerror}). "
                "Choose another folder with --results."
            ) from error
        return store

    @classmethod
    def existing(cls, root: Path | str) -> Self:
        """Open the store, and refuse a folder that is none."""
        store = cls(root)
        if not store._marker.exists():
            raise InputError(f"{root}: not a results folder. Name one with --results.")
        return store

    @property
    def is_of_older_format(self) -> bool:
        return self._marker.exists() and read_json(self._marker) != MARKERS[-1]

    def _read_marker(self) -> object:
        try:
            return read_json(self._marker)
        except Unreadable:
            raise
        except InputError as error:
            remedy = f"It only names the format. Write {json.dumps(MARKERS[-1])} in it."
            raise InputError(f"{self._marker}: damaged. {remedy}") from error

    def mark(self) -> None:
        """Record that the folder is of today's format."""
        write_json(self._marker, MARKERS[-1])

    @property
    def identity(self) -> tuple[int, int]:
        """Stays the same when the folder is moved or its permissions change, but not in a copy."""
        marker = self._marker.stat()
        return marker.st_ino, marker.st_mtime_ns

    def corpus(self, fingerprint: str) -> Path:
        return self.corpora / checked_id(fingerprint)

    def corpus_fingerprints(self) -> list[str]:
        return _ids_in(self.corpora)

    def model(self, fingerprint: str) -> Path:
        """The folder with the store's copy of a pretrained model."""
        return self.models / checked_id(fingerprint)

    def model_fingerprints(self) -> list[str]:
        return _ids_in(self.models)

    def trial(self, trial_id: str) -> TrialFolder:
        return TrialFolder(self.trials / checked_id(trial_id))

    def trunk_of(self, trial: Trial, shared_epochs: int) -> TrialFolder | None:
        """The folder in which the trial's shared epochs are trained, if it shares any."""
        return self.trial(trial.trunk(shared_epochs).id) if shared_epochs else None

    def decoded(self, trial_id: str, key: str) -> Decoded:
        return Decoded(self.trial(trial_id).path / "decoded" / checked_id(key))

    def trial_ids(self) -> list[str]:
        return _ids_in(self.trials)

    def claim(self, trial_id: str, trial: Trial) -> Attempt:
        """Become the trial's only writer. Every earlier attempt is superseded."""
        return Attempt(self.trial(trial_id).path, trial)

    def discard(self, folder: Path) -> None:
        """Remove a folder. It is renamed first, so that half of one is never seen."""
        delete(folder.rename(draft_beside(folder)))

    def leases(self) -> AbstractContextManager[Lease]:
        return leases(self.root / "leases.lock")


def _ids_in(folder: Path) -> list[str]:
    return [path.name for path in entries(folder) if ID.fullmatch(path.name)]


def _refuse_links(path: Path | str) -> None:
    """Through a link, someone else's store could have us read, write or delete anything."""
    # A running worker removes files while they are being looked at.
    with reading(Path(path)), suppress(FileNotFoundError, NotADirectoryError):
        mode = os.lstat(path).st_mode
        if stat.S_ISDIR(mode):
            for entry in list(os.scandir(path)):
                if not entry.is_file(follow_symlinks=False):
                    _refuse_links(entry.path)
        elif not stat.S_ISREG(mode):
            raise InputError(
                f"{path}: a link or a device, which a results folder may not hold. Replace it "
                "with a copy. The results folder itself may be a link."
            )
