"""The numbered rows of a workbook or Parquet, for `sheets`.

A small file can stand for a huge table, so each is measured before its rows are built.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from orchestrator.corpora.sheets.cells import shown
from trainable.errors import InputError

MAX_ROWS = 3_000_000
MAX_COLUMNS = 16_384
"""A spreadsheet has no more columns than this."""
MAX_CELLS = 50_000_000
EXPANSION = 5
"""A file may unpack to this many times the limit on bytes, since most of a workbook is markup."""
EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}
"""Built-in number formats that openpyxl does not know."""
LOCAL_DATES = {14, 22, *EAST_ASIAN_DATES}
"""Each computer shows these in its own way, so they are written year first."""

Rows = Iterator[tuple[int, list[str]]]


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"{path}: over {limit:,} {unit}. Keep only the rows and columns needed.")


def workbook_tabs(path: Path, content: bytes, max_bytes: int, as_shown: bool) -> Iterator[Rows]:
    """The rows of each tab, without the empty ones."""
    import openpyxl

    unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist())
    check_size(path, unpacked, EXPANSION * max_bytes, "bytes when unpacked")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    cells = 0
    characters = 0
    for tab in book.worksheets:
        # Programs often state a wrong size, and openpyxl would cut or pad every row to it.
        tab.reset_dimensions()
        filled = {}
        for number, row in enumerate(tab.iter_rows(), start=1):
            check_size(path, number, MAX_ROWS, "rows")
            texts = _filled_cells(row, book.epoch, as_shown)
            if texts:
                cells += max(texts)
                characters += sum(map(len, texts.values()))
                check_size(path, cells, MAX_CELLS, "cells")
                check_size(path, characters, max_bytes, "characters")
                filled[number] = texts
        yield ((number, _spread(filled.pop(number))) for number in list(filled))


def _filled_cells(row: Iterable[Any], epoch: datetime, as_shown: bool) -> dict[int, str]:
    """The row's texts by column number. One formatted cell can pad a row to 16,384 cells."""
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.datetime import from_excel

    texts = {}
    for cell in row:
        if cell is EMPTY_CELL or cell.value in (None, ""):
            continue
        value = cell.value
        format_id = cell.style_array.numFmtId
        if format_id in EAST_ASIAN_DATES and cell.data_type == "n":
            with suppress(OverflowError):
                value = from_excel(value, epoch)
        if not as_shown:
            texts[cell.column] = str(value)
        elif format_id in LOCAL_DATES:
            texts[cell.column] = shown(value)
        else:
            texts[cell.column] = shown(value, cell.number_format)
    return texts


def _spread(texts: dict[int, str]) -> list[str]:
    cells = [""] * max(texts)
    for column, text in texts.items():
        cells[column - 1] = text
    return cells


def parquet_rows(path: Path, content: bytes, max_bytes: int, as_shown: bool) -> Rows:
    import pyarrow as pa

    def text(cell: object) -> str:
        if as_shown and isinstance(cell, datetime):
            return shown(cell)
        return "" if cell is None else str(cell)

    def texts(column: Any) -> list[str]:
        # Arrow writes a float32 as it was typed, where Python would add digits.
        if pa.types.is_floating(column.type):
            column = column.cast(pa.string())
        return list(map(text, column.to_pylist()))

    file = _parquet_file(path, content, max_bytes)
    yield 1, file.schema_arrow.names
    number = 1
    for batch in file.iter_batches(use_threads=False):
        for cells in zip(*map(texts, batch), strict=True):
            number += 1
            yield number, list(cells)


def parquet_objects(path: Path, content: bytes, max_bytes: int) -> Iterator[dict[str, Any]]:
    import pyarrow as pa

    def values(column: Any) -> list[Any]:
        if pa.types.is_float32(column.type):
            column = column.cast(pa.string()).cast(pa.float64())
        return [shown(each) if isinstance(each, datetime) else each for each in column.to_pylist()]

    file = _parquet_file(path, content, max_bytes)
    names = file.schema_arrow.names
    if len(set(names)) < len(names):
        raise InputError(f"{path}: two columns have the same name. Rename or remove one.")
    for batch in file.iter_batches(use_threads=False):
        for cells in zip(*map(values, batch), strict=True):
            yield dict(zip(names, cells, strict=True))


def _parquet_file(path: Path, content: bytes, max_bytes: int) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
    _measure_parquet(path, file, len(content), max_bytes)
    return file


def _measure_parquet(path: Path, file: Any, packed: int, max_bytes: int) -> None:
    import pyarrow as pa

    about = file.metadata
    check_size(path, about.num_rows, MAX_ROWS, "rows")
    check_size(path, about.num_columns, MAX_COLUMNS, "columns")
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    values = 0
    for group in groups:
        values += sum(group.column(at).num_values for at in range(group.num_columns))
    check_size(path, values, MAX_CELLS, "cells")
    unpacked = sum(group.total_byte_size for group in groups)
    check_size(path, unpacked, EXPANSION * max_bytes, "bytes when unpacked")

    # A text that recurs is stored once, so only unpacking it, a little at a time, shows its size.
    texts = [field.name for field in file.schema_arrow if not pa.types.is_primitive(field.type)]
    if texts:
        size = 0
        # Only a group that packs very well can hide huge cells, each at most the group's size.
        largest = max((group.total_byte_size for group in groups), default=0)
        rows = 64
        if largest > 50 * packed:
            rows = max(1, min(rows, max_bytes // largest))
        for batch in file.iter_batches(rows, columns=texts, use_threads=False):
            for column in batch:
                if pa.types.is_dictionary(column.type):
                    column = column.dictionary_decode()
                size += column.nbytes
            check_size(path, size, max_bytes, "bytes of text when unpacked")
