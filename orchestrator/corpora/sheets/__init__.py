"""The one reader of users' tables: text with any separator and encoding, xlsx and Parquet.

It finds the header and gives every cell as text, or Parquet's with its type if that is asked for.
What a cell means is for the caller to say.
"""

import codecs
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
ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
"""Left to choose among all, the detector takes a short Japanese header for Korean."""
REMEDY = "Save it as .xlsx or .csv."
_IN_CELL = r'[^,;\t|"\r\n]{0,20}'
_UNREADABLE = (BadZipFile, LookupError, ValueError, OSError, SyntaxError, csv.Error, zlib.error)
"""Both parsers of XML raise a kind of SyntaxError."""

IsHeader = Callable[[list[str]], bool]
"""Is given a row's cells, `folded`."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]
    """By number, as a spreadsheet shows it. None is empty, or shorter than the header."""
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
        """The other columns that have a name."""
        return sorted({at for at, name in enumerate(self.names) if name}.difference(used))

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
    """
    >>> folded(" Ａｄｊ_Close ")
    'adj close'
    """
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().lower()


def decode(path: Path, content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """A file's text, and what to tell the user if it was not UTF-8. Line endings are kept."""
    import charset_normalizer

    if encoding:
        used = encoding
    else:
        readings = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0)
        best = max(readings, key=lambda each: each.encoding == "utf_8", default=None)
        used = best.encoding if best is not None else "utf-8"
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(used, "replace").count("\n") + 1
        raise InputError(
            f"{path}, line {line}: the byte {content[error.start]:#04x} is not {used}. "
            "Correct that line, or name the file's encoding, such as --encoding cp1252."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding: {used!r} is no encoding of text. Give one such as utf-8, cp1252 or cp932."
        ) from error
    name = codecs.lookup(used).name
    if name.startswith("utf-8"):
        return text, []
    cells = ", ".join(map(repr, _non_ascii_cells(text))) or "only ASCII"
    note = f"{path}: read as {name}, not UTF-8, which gives {cells}."
    if not encoding:
        note += (
            " If that is wrong, give --encoding (in a study, data.encoding): with utf-8, it finds "
            "the line that is not."
        )
    return text, [note]


def _non_ascii_cells(text: str) -> list[str]:
    """Several, since the first may be the one stray byte, which alone looks right."""
    cells = []
    for found in islice(re.finditer(rf"[^\x00-\x7f]{_IN_CELL}", text), 50):
        before = text[max(found.start() - 20, 0) : found.start()]
        cells.append((re.findall(rf"{_IN_CELL}\Z", before)[0] + found[0]).strip())
    return list(dict.fromkeys(cells))[:3]


def read_table(
    path: Path,
    is_header: IsHeader,
    expected: str,
    encoding: str | None = None,
    *,
    as_shown: bool = True,
) -> Sheet:
    """The file's one table. expected: ends "no rows under a header with", and gives the way out."""
    sheets, notes = _read(path, is_header, MAX_BYTES, encoding, as_shown)
    if not sheets:
        # A wrong encoding may be what hides the header.
        raise InputError(" ".join([f"{path}: no rows under a header with {expected}", *notes]))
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
    return _read(path, is_header, max_bytes, encoding, as_shown, has_prose)[0]


def read_parquet(path: Path) -> list[dict[str, Any]]:
    """Its rows, with their numbers, lists and objects as they are."""
    with _naming_faults(path):
        return list(parquet_objects(path, read_bytes(path), MAX_BYTES))


def read_bytes(path: Path) -> bytes:
    """Of a file in any format, within the limit for a table."""
    return _content(path, MAX_BYTES)


def check_bytes(path: Path) -> None:
    with reading(path):
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")


def _read(
    path: Path,
    is_header: IsHeader,
    max_bytes: int,
    encoding: str | None,
    as_shown: bool,
    has_prose: bool = False,
) -> tuple[list[Sheet], list[str]]:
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
    return [replace(s, notes=[*notes, *s.notes]) for s in sheets if s and s.rows], notes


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
    found = (row for row in islice(rows, HEADER_ROWS) if is_header(list(map(folded, row[1]))))
    return next(found, (0, []))


def _separator(table: Delimited, is_header: IsHeader) -> tuple[str, int] | None:
    """The one that gives the widest header, and that header's row."""
    headers = []
    for separator in SEPARATORS:
        rows = table.rows(separator, HEADER_ROWS + 1)
        start, header = _header(rows, is_header)
        if header:
            _, below = next(rows, (0, []))
            # A quote that is left open keeps the separators after it in its cell.
            width_below = sum(cell.count(separator) + 1 for cell in below)
            headers.append((separator, start, len(header), width_below >= len(header) > 1))
    # Below a table's header, "It has video, text, and sound" is a text and no wider header.
    last = min((start for _, start, _, has_row in headers if has_row), default=HEADER_ROWS)
    widths = {(separator, start): width for separator, start, width, _ in headers if start <= last}
    return max(widths, key=widths.__getitem__, default=None)


def _delimited(path: Path, text: str, is_header: IsHeader, has_prose: bool) -> Sheet | None:
    table = Delimited(path, text)
    if not (found := _separator(table, is_header)):
        return None
    separator, start = found
    table.measure(separator, start)

    def plainly_joined() -> Sheet | None:
        rows = table.joined_rows(separator, start, has_prose=has_prose)
        sheet = _sheet(path, iter(rows or ()), is_header, separator)
        note = f"{path}: its cells are not quoted, so their commas and quotes were read as text."
        return sheet and replace(sheet, notes=[note])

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
