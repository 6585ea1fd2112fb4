"""One metric's scores of a trial's stored outputs. They can always be computed again."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from trainable.store.listing import Listing
from trainable.store.parquet import Damage, Damaged, parquet_bytes, read_parquet
from trainable.store.retention import Commit, Merits, best_of
from trainable.store.versions import Versions

SCHEMA = pa.schema(
    [
        ("epoch", pa.int32()),
        ("weights_sha256", pa.string()),
        ("higher_is_better", pa.bool_()),
        ("valid", pa.float64()),
        ("test", pa.float64()),
        ("test_statistics", pa.list_(pa.list_(pa.float64()))),
        ("test_resampled", pa.list_(pa.float64())),
    ]
)
SCORE_COLUMNS = ["epoch", "weights_sha256", "higher_is_better", "valid", "test"]


class ScoredEpoch(NamedTuple):
    epoch: int
    weights_sha256: str
    higher_is_better: bool
    valid: float | None
    test: float | None
    test_statistics: list[Any]
    """Each statistic, for each input."""
    test_resampled: Any = None
    """The bootstrap's scores, if they need the user's code, which a report never runs."""


class MetricFile:
    def __init__(self, listing: Listing, subfolder: str, *, waits: bool = False) -> None:
        """waits: whether rows that are added stay in memory until `save`."""
        self._listing = listing
        self._versions = Versions(listing, subfolder, ".parquet")
        self._waits = waits
        self._unsaved: dict[int, ScoredEpoch] = {}
        self._stored_scores: list[dict[str, Any]] | None = None

    @property
    def exists(self) -> bool:
        return bool(self._unsaved or self._versions.latest())

    @property
    def name(self) -> str:
        """The latest version's, or the first's if there is none."""
        return self._versions.name(self._versions.latest() or 1)

    def scores(self, commits: Iterable[Commit]) -> dict[int, dict[str, Any]]:
        """The rows of these commits, by epoch. A damaged file has none."""
        try:
            return self._scores(commits)
        except Damaged:
            return {}

    def merits(self, commits: Iterable[Commit]) -> Merits:
        """The validation scores, signed. Raises Damaged if the file is missing or damaged."""
        merits: Merits = {}
        for epoch, row in self._scores(commits).items():
            score = row["valid"]
            merits[epoch] = score if score is None or row["higher_is_better"] else -score
        return merits

    def best_epoch(self, commits: Iterable[Commit]) -> int | None:
        return best_of(self.merits(commits))

    def damage(self) -> Damage | None:
        try:
            self._read(SCHEMA.names)
        except Damaged as error:
            return error.damage
        return None

    def epoch(self, epoch: int) -> ScoredEpoch:
        table = self._read(SCHEMA.names)
        index = table["epoch"].to_pylist().index(epoch)
        (row,) = table.slice(index, 1).to_pylist()
        return ScoredEpoch(**row)

    def epochs(self) -> list[ScoredEpoch]:
        """Every stored row. A damaged file has none."""
        return [ScoredEpoch(**row) for row in self._whole_or_empty().to_pylist()]

    def add(self, epochs: Sequence[ScoredEpoch]) -> None:
        """Take these rows, in place of any of the same epochs."""
        self._unsaved |= {each.epoch: each for each in epochs}
        if not self._waits:
            self.save()

    def save(self) -> None:
        """Store the rows that were added, with those of others. A damaged file starts afresh."""
        while self._unsaved:
            old = self._whole_or_empty()
            kept = []
            for index, epoch in enumerate(old["epoch"].to_pylist()):
                if epoch not in self._unsaved:
                    kept.append(old.slice(index, 1).cast(SCHEMA))
            new = pa.Table.from_pylist([each._asdict() for each in self._unsaved.values()], SCHEMA)
            content = parquet_bytes([pa.concat_tables([*kept, new])], SCHEMA)
            if self._versions.add(self._versions.latest(), content):
                self._unsaved = {}
                self._stored_scores = None

    def _scores(self, commits: Iterable[Commit]) -> dict[int, dict[str, Any]]:
        weights = {commit["epoch"]: commit["weights_sha256"] for commit in commits}
        rows = {}
        for row in [*self._saved_scores(), *(each._asdict() for each in self._unsaved.values())]:
            # An epoch that was lost or damaged, and trained again, may have other weights.
            if weights.get(row["epoch"]) == row["weights_sha256"]:
                rows[row["epoch"]] = row
        return rows

    def _saved_scores(self) -> list[dict[str, Any]]:
        if self._stored_scores is None:
            try:
                self._stored_scores = self._read(SCORE_COLUMNS).to_pylist()
            except Damaged:
                if not self._unsaved:
                    raise
                return []
        return self._stored_scores

    def _whole_or_empty(self) -> pa.Table:
        try:
            return self._read(SCHEMA.names)
        except Damaged:
            return SCHEMA.empty_table()

    def _read(self, columns: list[str]) -> pa.Table:
        while True:
            try:
                return read_parquet(self._listing, self.name, 1, columns)
            except Damaged:
                # A later version may have replaced the one that was listed.
                if not (self._versions.latest() and self._listing.refresh()):
                    raise
