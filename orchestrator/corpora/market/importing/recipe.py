"""The options of an import, and the recipe that it settles on and stores with the corpus."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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


class PriceFormat(NamedTuple):
    """How to read a price file where the file itself leaves that open."""

    price_column: str | None = None
    date_order: str | None = None
    decimal: str | None = None


class Clock(NamedTuple):
    """When a series' prices become known."""

    zone: str
    """The zone of the times in its file that have no offset."""
    market_zone: str
    closes: dict[str, str]
    """The closing time in `market_zone`, by the ISO date from which it holds."""
    bar_time: str
    """Whether a bar is stamped with its start or its end."""


class SeriesSource(NamedTuple):
    format: PriceFormat
    clock: Clock
    minutes: int | None
    """The minutes between the prices of its short window. None for daily closes."""


class Recipe(NamedTuple):
    """How a corpus was imported. It is stored as JSON with the corpus and its models."""

    timezone: str
    language: str
    unit: str
    tolerance: float | None
    series: dict[str, SeriesSource]
    """The first series is the target, which the comments describe."""
    # The defaults are those of the recipes that were stored without these.
    amounts: str = WHOLE
    """Whether tags cut decimals off, or are as exact as the comments."""
    grouped: bool = True
    """Whether the comments write 4,512 rather than 4512."""
    spacing: dict[str, str] | None = None
    """How English comments are spaced, as `english.learn_spacing` gives it."""

    @property
    def target(self) -> str:
        return next(iter(self.series))

    def as_dict(self) -> dict[str, Any]:
        series = {}
        for name, source in self.series.items():
            series[name] = {
                "spelling": source.format._asdict(),
                "clock": source.clock._asdict(),
                "minutes": source.minutes,
            }
        return self._asdict() | {"series": series}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        series = {}
        for name, each in stored["series"].items():
            format = PriceFormat(**each["spelling"])
            series[name] = SeriesSource(format, Clock(**each["clock"]), each["minutes"])
        return cls(**{**stored, "series": series})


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
    """The value as the flag's choices spell it, if the flag has choices."""
    if flag not in CHOICES:
        return value
    if folded(value) not in CHOICES[flag]:
        raise InputError(f"{flag}: {unknown('value', value, CHOICES[flag])}")
    return folded(value)


def by_name(flag: str, given: PerFile, names: Iterable[str]) -> dict[str, str]:
    """The values that were given, checked, under ALL or a name as `names` spells it."""
    spelled = {folded(name): name for name in names}
    if isinstance(given, str):
        given = {ALL: given}
    values = {}
    for name, value in (given or {}).items():
        if name != ALL and folded(name) not in spelled:
            raise InputError(f"{flag}: {unknown('name', name, spelled.values())}")
        values[spelled.get(folded(name), ALL)] = chosen(flag, value)
    return values


def for_each(flag: str, given: PerFile, names: list[str]) -> dict[str, str | None]:
    """Each name's own value, or else the one that was given for all."""
    values = by_name(flag, given, names)
    return {name: values.get(name, values.get(ALL)) for name in names}


def price_formats(
    names: list[str], price_column: PerFile, date_order: PerFile, decimal: PerFile
) -> dict[str, PriceFormat]:
    """What the user said of each file's format."""
    columns = for_each("--price-column", price_column, names)
    orders = for_each("--date-order", date_order, names)
    decimals = for_each("--decimal", decimal, names)
    return {name: PriceFormat(columns[name], orders[name], decimals[name]) for name in names}


class PriceFiles(NamedTuple):
    """New prices for a trained model to describe, and how to read them."""

    prices: Mapping[str, Path | str]
    times: Sequence[str | datetime]
    price_column: PerFile
    date_order: PerFile
    decimal: PerFile
    encoding: PerFile
    notice: Callable[[str], None]
