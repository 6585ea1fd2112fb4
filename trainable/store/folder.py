"""One trial's folder: where its files are, and reading them.

Readers take no lock, and are safe beside a writer. `attempt` writes the folder, `keeping` says
which of its weights must stay, and `damage` checks it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from trainable.errors import InputError
from trainable.files import Unreadable, entries, read_json, reading
from trainable.store.checksums import has_checksum
from trainable.store.metric_file import MetricFile
from trainable.store.parquet import Damage, Damaged, read_parquet, write_parquet
from trainable.store.retention import Commit
from trainable.store.retraced import Retraced, read_retraced
from trainable.store.schemas import EXAMPLES, SCORES, TEXT, as_commit, examples_in

TENSOR_KINDS = ("weights", "state")
COMMIT_COLUMNS = [*SCORES.names, "examples"]
PARQUET_ENDING = b"PAR1"
ID = re.compile("[0-9a-f]{16}")


def checked_id(name: str) -> str:
    # Names come from manifests, which may be someone else's, and must not lead elsewhere.
    if not ID.fullmatch(name):
        raise InputError(f"A manifest names {name!r}, which is no id. Run the study again.")
    return name


class TrialFolder:
    """While a trial trains, each epoch is a loose file. Finishing compacts them into two."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header_file = path / "trial.json"
        self.scores_file = path / "scores.parquet"
        self.examples_file = path / "examples.parquet"
        self.diverged_file = path / "diverged.json"
        self.redo_file = path / "redo.json"

    def commit_file(self, epoch: int) -> Path:
        return self.path / "epochs" / f"{epoch:04d}.parquet"

    def tensor_file(self, kind: str, epoch: int) -> Path:
        return self.path / kind / f"{epoch:04d}.safetensors"

    def retraced_file(self, epoch: int) -> Path:
        return self.path / "retraced" / f"{epoch:04d}.json"

    def failure_file(self, attempt: int, suffix: str = "") -> Path:
        return self.path / "failures" / f"{attempt:04d}{suffix}.txt"

    def metric_file(self, key: str) -> MetricFile:
        return MetricFile(self.path / "metrics" / f"{checked_id(key)}.parquet")

    def metric_files(self) -> list[MetricFile]:
        paths = entries(self.path / "metrics")
        return [MetricFile(path) for path in paths if path.suffix == ".parquet"]

    def files_by_epoch(self, subfolder: str) -> dict[int, Path]:
        paths = entries(self.path / subfolder)
        return {int(path.stem): path for path in paths if path.stem.isdecimal()}

    def commits(self) -> list[Commit]:
        """The committed epochs' scores, in order."""
        commits, _ = self.read()
        return commits

    def read(self) -> tuple[list[Commit], Damage | None]:
        """The commits up to the first damage that a quick look finds, and that damage."""
        while True:
            # Listed first: compaction writes its files before it deletes the loose commits.
            loose = self.files_by_epoch("epochs")
            commits: list[Commit] = []
            try:
                commits += self.compacted_commits()
                for epoch in range(len(commits) + 1, max(loose, default=0) + 1):
                    table = read_parquet(self.commit_file(epoch), epoch, SCORES.names)
                    commits += table.to_pylist()
            except Damaged as error:
                has_changed_meanwhile = self.files_by_epoch("epochs") != loose
                if has_changed_meanwhile:
                    continue
                return commits, error.damage
            return commits, None

    def compacted_commits(self) -> list[Commit]:
        if not self.scores_file.exists():
            # Compacted examples with no first commit beside them have lost their scores.
            is_lost = self.examples_file.exists() and not self.commit_file(1).exists()
            if not is_lost:
                return []
        columns = read_parquet(self.scores_file, 1, SCORES.names).to_pydict()
        if _ending(self.examples_file) != PARQUET_ENDING:
            raise Damaged(Damage(self.examples_file, "it is missing or cut short", 1))
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def is_compact(self) -> bool:
        return not self.files_by_epoch("epochs")

    def examples(self, epoch: int) -> pa.Table:
        """One committed epoch's outputs and counts."""
        try:
            return examples_in(read_parquet(self.commit_file(epoch), epoch, ["examples"]))
        except Damaged:
            if self.commit_file(epoch).exists():
                raise
            return read_parquet(
                self.examples_file, epoch, EXAMPLES.names, row_group=epoch - 1, optional=TEXT
            )

    def checkpoints(self, kind: str = "weights") -> dict[int, Path]:
        """The weights, or the optimizer's states, that are still there, by epoch."""
        return self.files_by_epoch(kind)

    def resumable_epochs(self) -> set[int]:
        """The epochs that have their committed weights and the optimizer's state."""
        whole = self.checkpoints("weights").keys() & self.checkpoints("state").keys()
        return whole - self.files_by_epoch("retraced").keys()

    def checked_file(self, kind: str, commit: Commit) -> Path:
        """The epoch's weights or state, once the file is seen to have the committed checksum."""
        path = self.tensor_file(kind, commit["epoch"])
        checksum = commit[f"{kind}_sha256"]
        if kind == "weights" and (records := self.retraced([commit])):
            checksum = records[0].weights_sha256
        with reading(path):
            try:
                is_sound = has_checksum(path, checksum)
            except FileNotFoundError:
                raise Damaged(Damage(path, "it is missing", commit["epoch"])) from None
        if not is_sound:
            raise Damaged(Damage(path, "its checksum is wrong", commit["epoch"]))
        return path

    def retraced(self, commits: Sequence[Commit]) -> list[Retraced]:
        """Of these epochs, those whose weights were trained again and came out differently."""
        committed = {(commit["epoch"], commit["weights_sha256"]) for commit in commits}
        records = []
        for path in self.files_by_epoch("retraced").values():
            record = read_retraced(path)
            if record and (record.epoch, record.committed_sha256) in committed:
                records.append(record)
        return records

    def shared_epochs(self) -> int:
        """How many of its first epochs were trained with BASE's loss, and not with its own."""
        with suppress(InputError, KeyError, TypeError):
            header = read_json(self.header_file)
            return 0 if header["loss"] == "base" else int(header["train"]["shared_epochs"])
        return 0

    def latest_attempt(self) -> int:
        """The number of the attempt that may write, or 0 before the first."""
        return _number_in(self.header_file, "attempt") or 0

    def failure(self) -> Path | None:
        """The traceback of the latest attempt, if that failed."""
        path = self.failure_file(self.latest_attempt())
        return path if path.exists() else None

    def diverged_at(self) -> int | None:
        """The epoch in which the loss or the weights stopped being finite."""
        return _number_in(self.diverged_file, "epoch")

    def redo_from(self) -> int | None:
        """The first epoch that a repair has asked to have trained again."""
        return _number_in(self.redo_file, "epoch")


class Decoded(TrialFolder):
    """A trial's selected epochs under another way of decoding, laid out like a running trial."""

    def commit_like(self, greedy: Commit) -> Commit | None:
        """The decoded epoch's scores. None unless the file is whole, and of these very weights."""
        epoch = greedy["epoch"]
        try:
            table = read_parquet(self.commit_file(epoch), epoch, COMMIT_COLUMNS)
        except Damaged:
            return None
        commit: Commit = table.drop_columns("examples").to_pylist()[0]
        return commit if commit["weights_sha256"] == greedy["weights_sha256"] else None

    def write(self, commit: Mapping[str, Any], examples: pa.Table) -> None:
        write_parquet(self.commit_file(commit["epoch"]), as_commit(commit, examples))


def _ending(path: Path) -> bytes:
    """The file's last bytes, or none if it is missing."""
    length = len(PARQUET_ENDING)
    with reading(path), suppress(FileNotFoundError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), length, max(0, size - length))
    return b""


def _number_in(path: Path, key: str) -> int | None:
    """None if the file is missing or damaged, since training finds again what it said."""
    try:
        return int(read_json(path)[key])
    except Unreadable:
        raise
    except (InputError, KeyError, TypeError, ValueError):
        return None
