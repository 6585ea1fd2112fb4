"""One metric's scores of a trial's stored outputs. They can always be computed again."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from trainable.store.parquet import Damage, Damaged, read_parquet, write_parquet
from trainable.store.retention import Commit, Merits, best_of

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
FORMAT_2_STATISTICS = ["test_parts", "test_wholes"]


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
    def __init__(self, path: Path) -> None:
        self.path = path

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
            self._whole()
        except Damaged as error:
            return error.damage
        return None

    def epoch(self, epoch: int) -> ScoredEpoch:
        table = self._whole()
        index = table["epoch"].to_pylist().index(epoch)
        (row,) = table.slice(index, 1).to_pylist()
        return ScoredEpoch(**row)

    def add(self, epochs: Sequence[ScoredEpoch]) -> None:
        """Store these rows, in place of any of the same epochs. A damaged file starts afresh."""
        if not epochs:
            return
        try:
            old = self._whole()
        except Damaged:
            old = SCHEMA.empty_table()
        replaced = {each.epoch for each in epochs}
        kept = []
        for index, epoch in enumerate(old["epoch"].to_pylist()):
            if epoch not in replaced:
                kept.append(old.slice(index, 1).cast(SCHEMA))
        new = pa.Table.from_pylist([each._asdict() for each in epochs], SCHEMA)
        write_parquet(self.path, pa.concat_tables([*kept, new]))

    def _scores(self, commits: Iterable[Commit]) -> dict[int, dict[str, Any]]:
        weights = {commit["epoch"]: commit["weights_sha256"] for commit in commits}
        rows = {}
        for row in read_parquet(self.path, 1, SCORE_COLUMNS).to_pylist():
            # An epoch that was damaged and trained again has other weights, and so no row yet.
            if weights.get(row["epoch"]) == row["weights_sha256"]:
                rows[row["epoch"]] = row
        return rows

    def _whole(self) -> pa.Table:
        """Every column, in today's schema even if the file is of format 2."""
        try:
            return read_parquet(self.path, 1, SCHEMA.names)
        except Damaged:
            rows = read_parquet(self.path, 1, SCORE_COLUMNS + FORMAT_2_STATISTICS).to_pylist()
        for row in rows:
            row["test_statistics"] = [row[name] for name in FORMAT_2_STATISTICS]
        return pa.Table.from_pylist(rows, SCHEMA)
