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
        *((split, pa.float64()) for split in ("valid", "test")),
        ("test_statistics", pa.list_(pa.list_(pa.float64()))),
        ("test_resampled", pa.list_(pa.float64())),
    ]
)
SCORE_COLUMNS = SCHEMA.names[:5]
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
        """By epoch. An epoch that was damaged and trained again has other weights, and none."""
        try:
            return self._scores(commits)
        except Damaged:
            return {}

    def merits(self, commits: Iterable[Commit]) -> Merits:
        """Raises Damaged if there is no telling."""
        return {
            epoch: row["valid"] and row["valid"] * (1 if row["higher_is_better"] else -1)
            for epoch, row in self._scores(commits).items()
        }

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
        return ScoredEpoch(**table.slice(table["epoch"].to_pylist().index(epoch), 1).to_pylist()[0])

    def add(self, epochs: Sequence[ScoredEpoch]) -> None:
        if not epochs:
            return
        try:
            old = self._whole()
        except Damaged:
            old = SCHEMA.empty_table()
        replaced = {each.epoch for each in epochs}
        kept = [
            old.slice(row, 1).cast(SCHEMA)
            for row, epoch in enumerate(old["epoch"].to_pylist())
            if epoch not in replaced
        ]
        new = pa.Table.from_pylist([each._asdict() for each in epochs], SCHEMA)
        write_parquet(self.path, pa.concat_tables([*kept, new]))

    def _scores(self, commits: Iterable[Commit]) -> dict[int, dict[str, Any]]:
        weights = {commit["epoch"]: commit["weights_sha256"] for commit in commits}
        rows = read_parquet(self.path, 1, SCORE_COLUMNS).to_pylist()
        return {r["epoch"]: r for r in rows if weights.get(r["epoch"]) == r["weights_sha256"]}

    def _whole(self) -> pa.Table:
        try:
            return read_parquet(self.path, 1, SCHEMA.names)
        except Damaged:
            rows = read_parquet(self.path, 1, SCORE_COLUMNS + FORMAT_2_STATISTICS).to_pylist()
        for row in rows:
            row["test_statistics"] = [row[name] for name in FORMAT_2_STATISTICS]
        return pa.Table.from_pylist(rows, SCHEMA)
