"""A folder of outputs and their metrics: a trial's own, or those of another way of decoding."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from trainable.store.ids import checked_id, ids_in
from trainable.store.listing import Listing
from trainable.store.metric_file import MetricFile
from trainable.store.parquet import Damage, Damaged, parquet_bytes, read_parquet
from trainable.store.retention import Commit
from trainable.store.schemas import SCORES, as_commit, examples_in, from_row

COMMIT_COLUMNS = [*SCORES.names, "examples"]


class OutputFolder(ABC):
    def __init__(self, listing: Listing, prefix: str = "") -> None:
        """listing: the trial's. prefix: how this folder's names start there."""
        self.listing = listing
        self._prefix = prefix
        self._metric_files: dict[str, MetricFile] = {}

    @abstractmethod
    def examples(self, epoch: int) -> pa.Table:
        """One epoch's outputs and counts. Raises Damaged."""

    def shared_epochs(self) -> int:
        """How many of its first epochs were trained with BASE's loss, and not with its own."""
        return 0

    def metric_file(self, key: str) -> MetricFile:
        if key not in self._metric_files:
            self._metric_files[key] = self._open_metric(f"{self._prefix}metrics/{checked_id(key)}")
        return self._metric_files[key]

    def metric_files(self) -> dict[str, MetricFile]:
        """Those that have scores, by key."""
        stored = ids_in(self.listing.items, f"{self._prefix}metrics/")
        files = {key: self.metric_file(key) for key in (*stored, *self._metric_files)}
        return {key: file for key, file in files.items() if file.exists}

    def _open_metric(self, subfolder: str) -> MetricFile:
        return MetricFile(self.listing, subfolder)


class Decoded(OutputFolder):
    """A trial's selected epochs under another way of decoding. Each is one file."""

    def __init__(self, listing: Listing, key: str) -> None:
        super().__init__(listing, f"decoded/{checked_id(key)}/")

    def examples(self, epoch: int) -> pa.Table:
        return examples_in(read_parquet(self.listing, self._name(epoch), epoch, ["examples"]))

    def commit_like(self, greedy: Commit) -> Commit | None:
        """The decoded epoch's scores. None unless the file is whole, and of these very weights."""
        epoch = greedy["epoch"]
        try:
            table = read_parquet(self.listing, self._name(epoch), epoch, COMMIT_COLUMNS)
        except Damaged:
            return None
        commit: Commit = from_row(table.drop_columns("examples").to_pylist()[0])
        return commit if commit["weights_sha256"] == greedy["weights_sha256"] else None

    def write(self, commit: Mapping[str, Any], examples: pa.Table) -> None:
        """Store the epoch, in place of a file that was found damaged or of other weights."""
        name = self._name(commit["epoch"])
        table = as_commit(commit, examples)
        self.listing.delete([name])
        self.listing.put(name, parquet_bytes([table], table.schema))
        self.listing.refresh()

    def epochs(self) -> list[int]:
        """Those that have a file, which may be damaged or of other weights."""
        stems = (PurePosixPath(name).stem for name in self.listing.below(f"{self._prefix}epochs"))
        return [int(stem) for stem in stems if stem.isdecimal()]

    def damage(self) -> list[Damage]:
        found = []
        for epoch in self.epochs():
            try:
                read_parquet(self.listing, self._name(epoch), epoch, COMMIT_COLUMNS)
            except Damaged as error:
                found.append(error.damage)
        return found

    def _name(self, epoch: int) -> str:
        return f"{self._prefix}epochs/{epoch:04d}.parquet"
