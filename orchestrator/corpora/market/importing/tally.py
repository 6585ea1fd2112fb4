"""How many of a file's rows an import kept, and why it dropped the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class RowTally:
    rows: int
    dropped: dict[str, list[int]] = field(default_factory=dict)
    """The numbers of the dropped rows, by reason."""

    def drop(self, reason: str, rows: Iterable[int]) -> None:
        for row in rows:
            self.dropped.setdefault(reason, []).append(int(row))

    def as_dict(self) -> dict[str, Any]:
        counts = {reason: len(rows) for reason, rows in self.dropped.items()}
        return {
            "rows": self.rows,
            "kept": self.rows - sum(counts.values()),
            "dropped": counts,
            "first_dropped_row": {reason: min(rows) for reason, rows in self.dropped.items()},
        }

    def __str__(self) -> str:
        reasons = (f"{len(rows):,} {reason}" for reason, rows in self.dropped.items())
        return f"Of its {self.rows:,} rows, dropped: {'; '.join(reasons) or 'none'}."
