"""The one reader of users' tables: text with any separator and encoding, xlsx and Parquet.

It finds the header and gives every cell as text, or Parquet's with its type if that is asked for.
What a cell means is for the caller to say.
"""

import csv
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from orchestrator.corpora.sheets.delimited import Delimited, has_bare_quotes
from orchestrator.corpora.sheets.encodings import decode as decode
from orchestrator.corpora.sheets.rows import (
    MAX_CELLS,
    Rows,
    check_size,
    parquet_objects,
    parquet_rows,
    workbook_tabs,
)
from trainable.errors import InputError
from trainable.files import reading

MAX_BYTES = 200_000_000
HEADER_ROWS = 200
"""How far down a header is looked for."""
SEPARATORS = ",;\t|"
REMEDY = "Save it as .xlsx or .csv."
_UNREADABLE = (BadZipFile, LookupError, ValueError, OSError, SyntaxError, csv.Error, zlib.error)
"""Both parsers of XML raise a kind of SyntaxError."""

IsHeader = Callable[[list[str]], bool]
"""Tells whether a row is the header, given its `folded` cells."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]
    """The rows by their number in a spreadsheet. No row is empty, or shorter than the header."""
    separator: str | None
    """None for a workbook or Parquet."""
    notes: list[str] = field(default_factory=list)
    """What the user should be told of how it was read."""

    @property
    def names(self) -> list[str]:
        return list(map(folded, self.header))

    def place(self, row: int) -> str:
        return f"{self.path}, row {row}"

    def find(self, name: str) -> int | None:
        """The position of the column of this name, however it is typed."""
        found = [index for index, each in enumerate(self.names) if each == folded(name)]
        if len(found) > 1:
            raise InputError(f'{self.path}: two columns are named "{name}". Remove one.')
        return found[0] if found else None

    def quoted(self, columns: Iterable[int]) -> str:
        """These columns' names, for a message."""
        names = [f'"{self.header[at].strip():.40}"' for at in columns]
        more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
        return ", ".join(names[:8]) + more

    def unused(self, used: Iterable[int]) -> list[int]:
        """The positions of the columns that have a name and are not among these."""
        named = {at for at, name in enumerate(self.names) if name}
        return sorted(named.difference(used))

    def check_width(self, rows: Iterable[int]) -> None:
        """Refuse any of these rows in which a separator without quotes has split a cell."""
        if not self.separator:
            return
        for row in rows:
            if "".join(self.rows[row][len(self.header) :]).strip():
                raise InputError(
                    f"{self.place(row)}: more cells than the header's {len(self.header)}. "
                    f"Put double quotes around a cell that has {self.separator!r} in it."
                )


def folded(name: str) -> str:
    """A name without the differences of case, width and spacing that typing makes.

    >>> folded(" Ａｄｊ_Close ")
    'adj close'
    """
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().lower()


def read_table(
    path: Path,
    is_header: IsHeader,
    expected: str,
    encoding: str | None = None,
    *,
    as_shown: bool = True,
) -> Sheet:
    """The file's one table.

    expected: completes the error "no rows under a header with", and gives the way out.
    """
    sheets, notes = _read(path, is_header, MAX_BYTES, encoding, as_shown)
    if not sheets:
        message = [f"{path}: no rows under a header with {expected}"]
        others, _ = _read(path, _has_several_cells, MAX_BYTES, encoding, as_shown)
        if others:
            message.append(f"Its columns are {others[0].quoted(others[0].unused([]))}.")
        # A wrong encoding may be what hides the header.
        raise InputError(" ".join([*message, *notes]))
    if len(sheets) > 1:
        raise InputError(f"{path}: {len(sheets)} tabs have such a table. Save one as its own file.")
    return sheets[0]


def read_tables(
    path: Path,
    is_header: IsHeader,
    max_bytes: int = MAX_BYTES,
    encoding: str | None = None,
    *,
    as_shown: bool = True,
    has_prose: bool = False,
) -> list[Sheet]:
    """The table of each tab that has one. A file that is no workbook has one at most.

    as_shown: a workbook's cell is as its format shows it, such as 10%, and not its value, 0.1.
    has_prose: a cell of a text file may be a sentence with commas, and no quotes around it.
    """
    sheets, _ = _read(path, is_header, max_bytes, encoding, as_shown, has_prose)
    return sheets


def read_parquet(path: Path) -> list[dict[str, Any]]:
    """A Parquet file's rows, whose numbers, lists and objects keep their types."""
    with _naming_faults(path):
        return list(parquet_objects(path, read_bytes(path), MAX_BYTES))


def read_bytes(path: Path) -> bytes:
    """The content of a file in any format, unless it is over the limit for a table."""
    return _content(path, MAX_BYTES)


def check_bytes(path: Path) -> None:
    with reading(path):
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")


def _has_several_cells(names: list[str]) -> bool:
    """Whether a row could be any table's header. A title has only one cell."""
    return sum(map(bool, names)) > 1


def _read(
    path: Path,
    is_header: IsHeader,
    max_bytes: int,
    encoding: str | None,
    as_shown: bool,
    has_prose: bool = False,
) -> tuple[list[Sheet], list[str]]:
    """The file's tables, and the notes on its encoding, which each table has too."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"{path}: this kind of file is not read. {REMEDY}")
    notes = [f"{path}: --encoding has no effect on this kind of file."] if encoding else []
    with _naming_faults(path):
        content = _content(path, max_bytes)
        if suffix in (".xlsx", ".xlsm"):
            tabs = workbook_tabs(path, content, max_bytes, as_shown)
            sheets = [_sheet(path, rows, is_header, None) for rows in tabs]
        elif suffix in (".parquet", ".pq"):
            rows = parquet_rows(path, content, max_bytes, as_shown)
            sheets = [_sheet(path, rows, is_header, None)]
        else:
            text, notes = decode(path, content, encoding)
            sheets = [_delimited(path, text, is_header, has_prose)]
    filled = [sheet for sheet in sheets if sheet and sheet.rows]
    return [replace(sheet, notes=[*notes, *sheet.notes]) for sheet in filled], notes


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise InputError(
            f"{path}: too little memory to read it. Keep only the rows and columns needed."
        ) from error
    except _UNREADABLE as error:
        raise InputError(f"{path}: cannot read it ({error}). {REMEDY}") from error


def _content(path: Path, max_bytes: int) -> bytes:
    with reading(path), path.open("rb") as file:
        check_size(path, path.stat().st_size, max_bytes, "bytes")
        content = file.read() if path.is_file() else file.read(max_bytes + 1)  # A pipe has no size.
    check_size(path, len(content), max_bytes, "bytes")
    return content


def _sheet(path: Path, rows: Rows, is_header: IsHeader, separator: str | None) -> Sheet | None:
    _, header = _header(rows, is_header)
    if not header:
        return None
    body = {}
    for number, cells in rows:
        # Files that were joined end to end repeat their header.
        if cells != header and "".join(cells).strip():
            body[number] = cells
            check_size(path, len(body) * len(header), MAX_CELLS, "cells")
    for cells in body.values():
        cells += [""] * (len(header) - len(cells))
    return Sheet(path, header, body, separator)


def _header(rows: Rows, is_header: IsHeader) -> tuple[int, list[str]]:
    """Consume the rows up to the header, and give its number and cells. No cells if none is."""
    for number, cells in islice(rows, HEADER_ROWS):
        if is_header(list(map(folded, cells))):
            return number, cells
    return 0, []


def _separator(table: Delimited, is_header: IsHeader) -> tuple[str, int] | None:
    """The separator that gives the widest header, and that header's row."""
    widths = {}
    first_table = HEADER_ROWS
    for separator in SEPARATORS:
        rows = table.rows(separator, HEADER_ROWS + 1)
        start, header = _header(rows, is_header)
        if not header:
            continue
        widths[separator, start] = len(header)
        _, below = next(rows, (0, []))
        # A quote that is left open keeps the separators after it in its cell.
        width_below = sum(cell.count(separator) + 1 for cell in below)
        if width_below >= len(header) > 1:
            first_table = min(first_table, start)
    # Below a table's header, "It has video, text, and sound" is a text and no wider header.
    candidates = [(separator, start) for separator, start in widths if start <= first_table]
    return max(candidates, key=widths.__getitem__, default=None)


def _delimited(path: Path, text: str, is_header: IsHeader, has_prose: bool) -> Sheet | None:
    """The table in a text file, whether its cells are quoted or plainly joined."""
    table = Delimited(path, text)
    found = _separator(table, is_header)
    if not found:
        return None
    separator, start = found
    table.measure(separator, start)

    def plainly_joined() -> Sheet | None:
        rows = table.joined_rows(separator, start, has_prose=has_prose) or []
        sheet = _sheet(path, iter(rows), is_header, separator)
        if sheet is None:
            return None
        note = f"{path}: its cells are not quoted, so their commas and quotes were read as text."
        return replace(sheet, notes=[note])

    # Between tabs, a text that opens a quote may swallow the rows up to one that closes a quote.
    if separator == "\t" and '"' in text:
        joined = plainly_joined()
        if joined and any(map(has_bare_quotes, joined.rows.values())):
            return joined
    try:
        quoted = _sheet(path, table.rows(separator, start), is_header, separator)
        if quoted and has_prose:
            quoted.check_width(quoted.rows)
    except InputError:
        joined = plainly_joined() if has_prose else None
        if joined:
            return joined
        raise
    return quoted
