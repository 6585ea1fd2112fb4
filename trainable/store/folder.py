"""Reading one trial's folder. Readers take no lock, and are safe beside a writer."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from trainable.errors import InputError
from trainable.files import read_json, writing
from trainable.records import SCORES, examples_in
from trainable.retention import Record, worth_keeping
from trainable.store.measured import Measured

TENSOR_KINDS = ("weights", "state")
PARQUET_ENDING = b"PAR1"
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
ID = re.compile("[0-9a-f]{16}")


def checked_id(name: str) -> str:
    # Names come from manifests, which may be someone else's, and must not lead elsewhere.
    if not ID.fullmatch(name):
        raise InputError(f"A manifest names {name!r}, which is no id. Run the study again.")
    return name


class Damage(NamedTuple):
    path: Path
    cause: str
    epoch: int
    """The first epoch that it spoils."""

    def __str__(self) -> str:
        return f"{self.path} is damaged ({self.cause})"


class Damaged(InputError):
    def __init__(self, damage: Damage) -> None:
        super().__init__(f"{damage}. Run `d2tctl study verify --repair`, and resume the run.")
        self.damage = damage


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._scores, self._examples = path / "scores.parquet", path / "examples.parquet"
        self._header = path / "trial.json"

    def records(self) -> list[Record]:
        return self.read()[0]

    def read(self) -> tuple[list[Record], Damage | None]:
        """The committed epochs' scores in order, up to any damage that a quick look finds."""
        while True:
            # Listed first: compaction writes its files before it deletes the loose records.
            loose = self._numbered("epochs")
            records: list[Record] = []
            try:
                records += self._compacted_records()
                for epoch in range(len(records) + 1, max(loose, default=0) + 1):
                    records += read_parquet(self._record(epoch), epoch, SCORES.names).to_pylist()
            except Damaged as error:
                if self._numbered("epochs") != loose:
                    continue
                return records, error.damage
            return records, None

    def examples(self, epoch: int) -> pa.Table:
        """One committed epoch's outputs and counts."""
        try:
            return examples_in(read_parquet(self._record(epoch), epoch, ["examples"]))
        except Damaged:
            if self._record(epoch).exists():
                raise
            return read_parquet(self._examples, epoch, row_group=epoch - 1)

    def damage(self) -> list[Damage]:
        """Read everything, against its checksum. Each damaged file once, earliest epoch first."""
        records, found = self.read()
        every = [damage for record in records for damage in self._damage_in(record)]
        every += [found] if found else []
        firsts = {damage.path: damage for damage in reversed(every)}
        return sorted(firsts.values(), key=lambda damage: damage.epoch)

    def checkpoints(self, kind: str = "weights") -> dict[int, Path]:
        """The weights, or the optimizer's states, that are still there, by epoch."""
        return self._numbered(kind)

    def measured(self, key: str) -> Measured:
        return Measured(self.path / "metrics" / f"{checked_id(key)}.parquet")

    def selectable(self, records: Sequence[Record]) -> set[int]:
        """The epochs among these that some selection could ask for."""
        stores = map(Measured, (self.path / "metrics").glob("*.parquet"))
        return worth_keeping(records) | {store.best_epoch(records) or 0 for store in stores} - {0}

    def last_resume_point(self, epochs: int) -> int:
        """The last of the first `epochs` that training can go on from, or 0."""
        whole = self._numbered("weights").keys() & self._numbered("state").keys()
        return max((epoch for epoch in whole if epoch <= epochs), default=0)

    def tensors(self, kind: str, record: Record) -> bytes:
        path = self._tensors(kind, record["epoch"])
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != record[f"{kind}_sha256"]:
            raise Damaged(Damage(path, "its checksum is wrong", record["epoch"]))
        return content

    def diverged_at(self) -> int | None:
        """The epoch in which the loss or the weights stopped being finite."""
        return _number_in(self.path / "diverged.json", "epoch")

    def failure(self) -> Path | None:
        """The traceback of the latest attempt, if that failed."""
        path = self._failure(self._attempt())
        return path if path.exists() else None

    def note_setback(self, traceback: str) -> None:
        """Store why the latest attempt ended, without marking the trial as failed."""
        with writing(self.path / "failures" / f"{self._attempt():04d}-retried.txt") as draft:
            draft.write_text(traceback, encoding="utf-8")

    def set_aside(self) -> list[Path]:
        """The files that were moved out of the way because of damage."""
        return sorted(path for path in (self.path / "damaged").rglob("*") if path.is_file())

    def is_compact(self) -> bool:
        return not self._numbered("epochs")

    def _compacted_records(self) -> list[Record]:
        if not self._scores.exists():
            # Compacted examples with no first record beside them have lost their scores.
            lost = self._examples.exists() and not self._record(1).exists()
            if not lost:
                return []
        columns = read_parquet(self._scores, 1).to_pydict()
        if _ending(self._examples) != PARQUET_ENDING:
            raise Damaged(Damage(self._examples, "it is missing or cut short", 1))
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _damage_in(self, record: Record) -> Iterator[Damage]:
        try:
            self.examples(record["epoch"])
        except Damaged as error:
            yield error.damage
        for kind in TENSOR_KINDS:
            try:
                with suppress(FileNotFoundError):
                    self.tensors(kind, record)
            except Damaged as error:
                yield error.damage

    def _attempt(self) -> int:
        return _number_in(self._header, "attempt") or 0

    def _numbered(self, name: str) -> dict[int, Path]:
        try:
            paths = list((self.path / name).iterdir())
        except FileNotFoundError:
            return {}
        return {int(path.stem): path for path in paths if path.stem.isdecimal()}

    def _record(self, epoch: int) -> Path:
        return self.path / "epochs" / f"{epoch:04d}.parquet"

    def _tensors(self, kind: str, epoch: int) -> Path:
        return self.path / kind / f"{epoch:04d}.safetensors"

    def _failure(self, attempt: int) -> Path:
        return self.path / "failures" / f"{attempt:04d}.txt"


def read_parquet(
    path: Path, epoch: int, columns: list[str] | None = None, row_group: int | None = None
) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            groups = range(file.num_row_groups) if row_group is None else [row_group]
            return file.read_row_groups(groups, columns, use_threads=False)
    except FileNotFoundError:
        raise Damaged(Damage(path, "it is missing", epoch)) from None
    except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
        # What the system reports, such as a lost mount, says nothing about the file itself.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise Damaged(Damage(path, "it is cut short or altered", epoch)) from error


def _ending(path: Path) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), len(PARQUET_ENDING), max(0, size - len(PARQUET_ENDING)))
    return b""


def _number_in(path: Path, key: str) -> int | None:
    """None too if the file is damaged: what it said is found again by training."""
    try:
        return int(read_json(path)[key])
    except (InputError, KeyError, TypeError, ValueError):
        return None
