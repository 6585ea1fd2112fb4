"""The rows of one file of records, whether it is a table, JSON or Parquet."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.corpora.records.cells import as_json, facts, structure, texts
from orchestrator.corpora.sheets import (
    IsHeader,
    Sheet,
    check_bytes,
    folded,
    read_parquet,
    read_table,
)
from trainable.errors import InputError
from trainable.files import read_json, read_json_lines, reading
from trainable.metrics.text import Record

MR = "mr"
WRAPPERS = (MR, "record", "fields", "data", "input", "controls")
"""JSON objects whose own name adds nothing to their keys."""
JSON_SUFFIXES = (".json", ".jsonl")
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
"""As pandas calls a column without a name, which is most often an index."""


class RawRow(NamedTuple):
    place: str
    cells: list[tuple[str, Any]]
    """An object has been taken apart into columns, but a list is still whole."""

    def texts(self, *names: str) -> list[str]:
        """What these columns hold, with a text for each item of a list."""
        return [
            text
            for name, cell in self.cells
            if name in names
            for text in texts(cell, f'{self.place}, "{name}"')
        ]

    def facts(self, names: Collection[str]) -> Record:
        """These columns as fields, however they are nested. A value may be empty."""
        return tuple(
            fact
            for name, cell in self.cells
            if name in names
            for fact in facts(name, cell, f'{self.place}, "{name}"')
        )


@dataclass(frozen=True)
class FileTable:
    path: Path
    rows: list[RawRow]
    notes: list[str]
    """What the user should know of how it was read."""

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name, _ in row.cells))

    @property
    def filled(self) -> list[str]:
        """The columns that have anything in them."""
        return [n for n in self.names if any(cell not in ("", None) for cell in self.column(n))]

    def column(self, name: str) -> list[Any]:
        return self._columns[name]

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {name: [] for name in self.names}
        for row in self.rows:
            for name, cell in row.cells:
                columns[name].append(cell)
        return columns


def read_rows(
    path: Path, is_header: IsHeader, expected: str, encoding: str | None = None
) -> FileTable:
    """is_header, expected, encoding: as for `read_table`."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        return sheet_table(read_table(path, is_header, expected, encoding))
    return json_table(path, encoding)


def read_typed_rows(
    path: Path, is_header: IsHeader, expected: str, encoding: str | None = None
) -> FileTable:
    """Like `read_rows`, but Parquet's cells keep their types, and JSON may be one list of rows."""
    if path.suffix.lower() == ".parquet":
        placed = ((f"{path}, row {at}", row) for at, row in enumerate(read_parquet(path), start=1))
        rows = [raw_row(place, as_json(row, place).items()) for place, row in placed]
        return FileTable(path, rows, encoding_unused(path, encoding))
    if path.suffix.lower() in JSON_SUFFIXES and beginning(path).lstrip().startswith("["):
        check_bytes(path)
        rows = []
        for number, row in enumerate(read_json(path), start=1):
            place = f"{path}, entry {number}"
            if not isinstance(row, dict):
                raise InputError(f"{place}: not a JSON object. Give a list of objects.")
            rows.append(raw_row(place, row.items()))
        return FileTable(path, rows, encoding_unused(path, encoding))
    return read_rows(path, is_header, expected, encoding)


def beginning(path: Path) -> str:
    """Its first ASCII characters, which tell its format in any encoding."""
    with reading(path), path.open("rb") as file:
        return file.read(4_000).replace(b"\0", b"").decode("ascii", "ignore")


def sheet_table(sheet: Sheet) -> FileTable:
    sheet.check_width(sheet.rows)
    names = [name if name.strip() else f"Unnamed: {at}" for at, name in enumerate(sheet.header)]
    rows = [
        raw_row(sheet.place(number), zip(names, cells, strict=False))
        for number, cells in sheet.rows.items()
    ]
    notes = list(sheet.notes)
    if inner := [name for row in rows for name, _ in row.cells if name not in names]:
        notes.append(f'{sheet.path}: objects in its cells give columns, such as "{inner[0]}".')
    return FileTable(sheet.path, rows, notes)


def json_table(path: Path, encoding: str | None) -> FileTable:
    rows = [raw_row(place, row.items()) for place, row in read_json_lines(path)]
    return FileTable(path, rows, encoding_unused(path, encoding))


def raw_row(place: str, cells: Iterable[tuple[str, object]]) -> RawRow:
    return RawRow(place, [each for name, cell in cells for each in _flattened(name, cell)])


@lru_cache(maxsize=10_000)
def name_key(name: str) -> str:
    """The same for every way of typing a column's name."""
    return folded(name).replace(" ", "")


def encoding_unused(path: Path, encoding: str | None) -> list[str]:
    """The note for a file whose format says how it is encoded."""
    if not encoding or re.match("utf[-_]?8", encoding, re.IGNORECASE):
        return []
    reason = "JSON is UTF-8" if path.suffix.lower() in JSON_SUFFIXES else "it names its own"
    return [f"{path}: {reason}, so the encoding {encoding} is not used for it."]


def _flattened(key: str, value: object) -> list[tuple[str, object]]:
    """
    >>> _flattened("home", {"team": "Hull"}), _flattened("record", {"team": "Hull"})
    ([('home.team', 'Hull')], [('team', 'Hull')])
    """
    if isinstance(value, str) and value.startswith("{"):
        value = structure(value)
    if not isinstance(value, dict):
        return [(key, value)]
    prefix = "" if name_key(key) in WRAPPERS else f"{key}."
    return [(f"{prefix}{name}", content) for name, content in value.items()]
