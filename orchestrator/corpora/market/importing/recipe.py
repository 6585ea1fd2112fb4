"""What an import was told, what it settled on, and what it left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from orchestrator.corpora.sheets import folded
from trainable.errors import InputError, unknown

ALL = ""
COMMENTS = "comments"
WHOLE = "whole"
EXACT = "exact"
CHOICES = {
    "--amounts": (WHOLE, EXACT),
    "--date-order": ("dmy", "mdy", "ymd"),
    "--decimal": ("point", "comma"),
    "--bar-time": ("start", "end"),
    "--language": ("en", "ja", "split"),
}

PerFile = str | Mapping[str, str] | None
"""One value for every file, or values by a series' name. The name ALL is for the rest."""


class Spelling(NamedTuple):
    """How to read a price file where the file itself leaves that open."""

    price_column: str | None = None
    date_order: str | None = None
    decimal: str | None = None


class Clock(NamedTuple):
    """When a series' prices become known."""

    zone: str
    """Of the times in its file that have no offset."""
    market_zone: str
    closes: dict[str, str]
    """The closing time in `market_zone`, by the ISO date from which it holds."""
    bar_time: str
    """Whether a bar is stamped with its start or its end."""


class SeriesSource(NamedTuple):
    spelling: Spelling
    clock: Clock
    minutes: int | None
    """Between the prices of its short window. Daily closes have none."""


class Recipe(NamedTuple):
    """Travels with the corpus and its models, as JSON."""

    timezone: str
    language: str
    unit: str
    tolerance: float | None
    series: dict[str, SeriesSource]
    """The first is the target."""
    # The defaults are those of the recipes that were stored without these.
    amounts: str = WHOLE
    """Whether tags cut decimals off, or are as exact as the comments."""
    grouped: bool = True
    """Whether the comments write 4,512 rather than 4512."""
    spacing: dict[str, str] | None = None
    """Of English comments, as `english.learn_spacing` gives it."""

    @property
    def target(self) -> str:
        return next(iter(self.series))

    def as_dict(self) -> dict[str, Any]:
        series = {
            name: {"spelling": spelling._asdict(), "clock": clock._asdict(), "minutes": minutes}
            for name, (spelling, clock, minutes) in self.series.items()
        }
        return self._asdict() | {"series": series}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        series = {
            name: SeriesSource(
                Spelling(**each["spelling"]), Clock(**each["clock"]), each["minutes"]
            )
            for name, each in stored["series"].items()
        }
        return cls(**{**stored, "series": series})


@dataclass
class Account:
    """What became of a file's rows."""

    rows: int
    dropped: dict[str, list[int]] = field(default_factory=dict)
    """The rows' numbers, by reason."""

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


def series_names(prices: Iterable[str]) -> list[str]:
    names = list(prices)
    seen = {ALL, COMMENTS}
    if not names:
        raise InputError("Give at least one series: --prices NAME=FILE.")
    for name in names:
        if folded(name) in seen:
            raise InputError("--prices: give each file a name of its own, as in N225=nikkei.csv.")
        seen.add(folded(name))
    return names


def chosen(flag: str, value: str) -> str:
    if flag not in CHOICES:
        return value
    if folded(value) not in CHOICES[flag]:
        raise InputError(f"{flag}: {unknown('value', value, CHOICES[flag])}")
    return folded(value)


def by_name(flag: str, given: PerFile, names: Iterable[str]) -> dict[str, str]:
    """The values that were given, checked, under ALL or a name as `names` spells it."""
    spelled = {folded(name): name for name in names}
    values = {}
    for name, value in ({ALL: given} if isinstance(given, str) else given or {}).items():
        if name != ALL and folded(name) not in spelled:
            raise InputError(f"{flag}: {unknown('name', name, spelled.values())}")
        values[spelled.get(folded(name), ALL)] = chosen(flag, value)
    return values


def for_each(flag: str, given: PerFile, names: list[str]) -> dict[str, str | None]:
    values = by_name(flag, given, names)
    return {name: values.get(name, values.get(ALL)) for name in names}


def spellings(
    names: list[str], price_column: PerFile, date_order: PerFile, decimal: PerFile
) -> dict[str, Spelling]:
    given = {"--price-column": price_column, "--date-order": date_order, "--decimal": decimal}
    columns = [for_each(flag, values, names) for flag, values in given.items()]
    return {name: Spelling(*(column[name] for column in columns)) for name in names}


class PriceFiles(NamedTuple):
    """New prices for a trained model to describe, and how to read them."""

    prices: Mapping[str, Path | str]
    times: Sequence[str | datetime]
    price_column: PerFile
    date_order: PerFile
    decimal: PerFile
    encoding: PerFile
    notice: Callable[[str], None]
