"""The results folder, which is the truth about every trial. results/README.md has the format.

Nothing in it is changed in place, so a process may be killed at any moment. An epoch exists
once its record does; its weights and resume state are on disk before that.
"""

import errno
import fcntl
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from trainable.errors import D2TError, InputError
from trainable.files import (
    DRAFT_SUFFIX,
    draft_beside,
    publish,
    read_json,
    sync,
    write_json,
    writing,
)
from trainable.records import EXAMPLES, SCORES, as_record, examples_in
from trainable.retention import Record, worth_keeping
from trainable.settings import TRAINING_VERSION, Keep, Trial

FORMAT_VERSION = 1
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}


class Superseded(D2TError):
    """A later attempt holds the trial, so this one must drop it."""


class Store:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.corpora, self.runs = self.root / "corpora", self.root / "runs"
        self._marker = self.root / "store.json"
        if self._marker.exists() and read_json(self._marker) != {"format": FORMAT_VERSION}:
            raise InputError(
                f"{self.root}: written by a newer d2tctl (this one reads format "
                f"{FORMAT_VERSION}). Upgrade d2tctl, or choose another folder with --results."
            )

    @classmethod
    def create(cls, root: Path | str) -> Self:
        """Open the store, making it first if need be."""
        store = cls(root)
        try:
            if not store._marker.exists():
                write_json(store._marker, {"format": FORMAT_VERSION})
        except OSError as error:
            raise InputError(
                f"{root}: cannot keep results here ({error.strerror}). "
                "Choose another folder with --results."
            ) from error
        return store

    def corpus(self, fingerprint: str) -> Path:
        return self.corpora / self._checked(fingerprint)

    def trial(self, trial_id: str) -> "TrialFolder":
        return TrialFolder(self.root / "trials" / self._checked(trial_id))

    @contextmanager
    def leases(self) -> Iterator[Callable[[str], bool]]:
        """Yield a function that tries to reserve a trial for this process, until it leaves.

        Each lease locks one byte of one file, so any number need just one descriptor, and the
        system frees them if the process dies.
        """

        def lease(trial_id: str) -> bool:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(trial_id[:15], 16))
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    raise
                return False
            return True

        with (self.root / "leases.lock").open("a") as file:
            yield lease

    def _checked(self, name: str) -> str:
        # Names come from manifests, which may be someone else's, and must not lead elsewhere.
        if not re.fullmatch("[0-9a-f]{16}", name):
            raise InputError(f'{self.runs}: a manifest names "{name}", which is no id.')
        return name


class TrialFolder:
    """Reads one trial. Readers take no lock, and are safe beside a writer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._scores, self._examples = path / "scores.parquet", path / "examples.parquet"

    def records(self) -> list[Record]:
        """The scores of every committed epoch, in order."""
        while True:
            # Listed first: compaction writes its files before it deletes the loose records.
            loose = _numbered(self.path / "epochs")
            try:
                records = _read(self._scores).to_pylist() if self._scores.exists() else []
                for epoch in sorted(loose.keys() - range(len(records) + 1)):
                    records += _read(loose[epoch], SCORES.names).to_pylist()
            except FileNotFoundError:
                continue
            if [record["epoch"] for record in records] == list(range(1, len(records) + 1)):
                return list(records)
            if _numbered(self.path / "epochs") == loose:
                raise _damaged(self.path / "epochs", "an epoch's record is missing")

    def examples(self, epoch: int) -> pa.Table:
        """One committed epoch's outputs and counts."""
        try:
            return examples_in(_read(self._record(epoch), ["examples"]))
        except FileNotFoundError:
            if not self._examples.exists():
                raise _damaged(self._examples, "it is missing") from None
            return _read(self._examples, row_group=epoch - 1)

    def checkpoints(self) -> dict[int, Path]:
        """The weights that are still there, by epoch."""
        return _numbered(self.path / "weights")

    def resume_point(self, record: Record) -> tuple[bytes, bytes] | None:
        """That epoch's weights and optimizer state, if both are there and undamaged."""
        contents = []
        for kind in ("weights", "state"):
            path = self._tensors(kind, record["epoch"])
            if not path.exists():
                return None
            contents.append(path.read_bytes())
            if hashlib.sha256(contents[-1]).hexdigest() != record[f"{kind}_sha256"]:
                return None
        return contents[0], contents[1]

    def diverged_at(self) -> int | None:
        """The epoch in which the loss or the weights stopped being finite."""
        path = self.path / "diverged.json"
        return read_json(path)["epoch"] if path.exists() else None

    def failure(self) -> Path | None:
        """The traceback of the latest attempt, if that failed."""
        path = self._failure(self._attempt())
        return path if path.exists() else None

    def is_compact(self) -> bool:
        return not _numbered(self.path / "epochs")

    def claim(self, trial: Trial) -> "Attempt":
        """Become the trial's only writer. Every earlier attempt is superseded."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            for draft in self.path.rglob(f"*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)
            number = self._attempt() + 1
            header = {"attempt": number, "training_version": TRAINING_VERSION}
            write_json(self.path / "trial.json", header | asdict(trial))
            return Attempt(self.path, number)

    def _attempt(self) -> int:
        path = self.path / "trial.json"
        return read_json(path)["attempt"] if path.exists() else 0

    def _lock(self) -> FileLock:
        return FileLock(self.path / "trial.lock")

    def _record(self, epoch: int) -> Path:
        return self.path / "epochs" / f"{epoch:04d}.parquet"

    def _tensors(self, kind: str, epoch: int) -> Path:
        return self.path / kind / f"{epoch:04d}.safetensors"

    def _failure(self, attempt: int) -> Path:
        return self.path / "failures" / f"{attempt:04d}.txt"


class Attempt(TrialFolder):
    """Writes one trial, until a later attempt claims it."""

    def __init__(self, path: Path, number: int) -> None:
        super().__init__(path)
        self._number = number
        self.history = self.records()
        self._compacted = len(_read(self._scores, ["epoch"])) if self._scores.exists() else 0

    def commit(
        self, scores: Mapping[str, Any], examples: pa.Table, weights: bytes, state: bytes
    ) -> None:
        epoch = scores["epoch"]
        if epoch != len(self.history) + 1:
            raise ValueError(f"epoch {epoch} cannot follow epoch {len(self.history)}")
        tensors = {"weights": weights, "state": state}
        checksums = {f"{kind}_sha256": hashlib.sha256(b).hexdigest() for kind, b in tensors.items()}
        record = {**scores, **checksums}
        parquet = pa.BufferOutputStream()
        pq.write_table(as_record(record, examples), parquet, **PARQUET_OPTIONS)
        # The record comes last: it is the commit.
        files = {self._tensors(kind, epoch): content for kind, content in tensors.items()}
        self._write({**files, self._record(epoch): parquet.getvalue()})
        self.history.append(record)

    def prune(self, keep: Keep, resume_points: int = 2) -> None:
        """Delete what no selection and no resumption needs. What a finished trial kept stays."""
        last = len(self.history)
        recent = set(range(last - resume_points + 1, last + 1))
        settled = set(range(1, (last if keep == "all" else self._compacted) + 1))
        needed = {"state": recent, "weights": recent | settled | worth_keeping(self.history)}
        with self._holding():
            for kind, epochs in needed.items():
                for epoch, path in _numbered(self.path / kind).items():
                    if epoch not in epochs:
                        path.unlink()

    def finish(self, keep: Keep) -> None:
        """Prune, and fold the loose records into one file of scores and one of examples."""
        self.prune(keep, resume_points=1)
        with self._holding():
            # The scores say which epochs are compacted, so the examples must be there first.
            with (
                writing(self._examples) as draft,
                pq.ParquetWriter(draft, EXAMPLES, **PARQUET_OPTIONS) as writer,
            ):
                for record in self.history:
                    examples = self.examples(record["epoch"])
                    writer.write_table(examples, row_group_size=len(examples))
            with writing(self._scores) as draft:
                pq.write_table(pa.Table.from_pylist(self.history, SCORES), draft, **PARQUET_OPTIONS)
            for path in _numbered(self.path / "epochs").values():
                path.unlink()
        self._compacted = len(self.history)

    def diverge(self, epoch: int) -> None:
        with self._holding():
            write_json(self.path / "diverged.json", {"epoch": epoch})

    def fail(self, traceback: str) -> None:
        self._write({self._failure(self._number): traceback.encode()})

    def _write(self, files: Mapping[Path, bytes]) -> None:
        """Publish these files in order. The slow part, writing them, is done outside the lock."""
        with ExitStack() as cleanup:
            drafts = {path: draft_beside(path) for path in files}
            for path, draft in drafts.items():
                cleanup.callback(draft.unlink, missing_ok=True)
                try:
                    draft.write_bytes(files[path])
                    sync(draft)
                except FileNotFoundError:
                    # A later attempt sweeps away the drafts that it finds.
                    with self._holding():
                        raise
            with self._holding():
                for path, draft in drafts.items():
                    publish(draft, path)

    @contextmanager
    def _holding(self) -> Iterator[None]:
        with self._lock():
            if self._attempt() != self._number:
                raise Superseded(f"{self.path}: attempt {self._number} was superseded")
            yield


def _numbered(folder: Path) -> dict[int, Path]:
    paths: Iterable[Path] = folder.iterdir() if folder.exists() else ()
    return {int(path.stem): path for path in paths if path.stem.isdecimal()}


def _read(path: Path, columns: list[str] | None = None, row_group: int | None = None) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            groups = range(file.num_row_groups) if row_group is None else [row_group]
            return file.read_row_groups(groups, columns, use_threads=False)
    except FileNotFoundError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise _damaged(path, str(error).rstrip(".")) from error


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: damaged ({cause}). Restore it from a copy, "
        "or delete this trial's folder and run the study again."
    )
