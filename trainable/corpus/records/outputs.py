"""Another system's outputs, lined up with the inputs of a corpus's split."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainable.corpus.records.reading import (
    Described,
    RecordCorpus,
    RecordReader,
    check_length,
    identity,
)
from trainable.corpus.records.rows import MR, Row, cells_named, name_key, read_rows, sheet_rows
from trainable.corpus.records.text import Record, show
from trainable.errors import InputError
from trainable.files import reading
from trainable.sheets import read_tables

OUTPUT_COLUMNS = ("output", "prediction", "hypothesis", "text")
"""In order of preference."""

_STARTS_WITH_RECORD = re.compile(r"""["']?(\w[\w ]*\[[^\]]*\]|\??\w+\(\w+=)""")
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_HEADER = 'a header line with "MR" and "output"'


def read_outputs(path: Path, corpus: RecordCorpus, split: str) -> list[str]:
    """In the split's order. Rows that give their record may come in any order; others may not."""
    inputs = corpus.splits[split]
    names = {MR, *(name_key(field) for entry in inputs for field, _ in entry.record)}
    rows = list(map(_unquoted, _rows(path)))
    outputs = list(map(_output, rows))
    if not any(cells_named(row, names) for row in rows):
        # An empty line is an empty output, unless it only ends the file.
        while len(outputs) > len(inputs) and not outputs[-1]:
            outputs.pop()
        if len(outputs) != len(inputs):
            raise InputError(
                f"{path}: {len(outputs):,} outputs for the {len(inputs):,} inputs of the {split} "
                f"split. Give one on each line, or a table under {_HEADER}; or choose a --split."
            )
        return outputs

    reader, found = RecordReader(), dict[object, str]()
    wanted = {identity(entry.record) for entry in inputs}
    for row, output in zip(rows, outputs, strict=True):
        cells = [(name, text) for name, text in row.cells if name_key(name) in names]
        record, _ = reader.read(Row(row.place, cells))
        if identity(record) not in wanted:
            raise InputError(
                f"{row.place}: the {split} split has no input {show(record)}. "
                + _way_out(record, corpus)
            )
        if identity(record) in found:
            raise InputError(f"{row.place}: a second output for {show(record)}. Keep one.")
        found[identity(record)] = output
    if missing := [entry.record for entry in inputs if identity(entry.record) not in found]:
        raise InputError(
            f"{path}: no output for {len(missing):,} of the {split} split's {len(inputs):,} "
            f"inputs, such as {show(missing[0])}. Give each a row, even if its output is empty."
        )
    return [found[identity(entry.record)] for entry in inputs]


def _rows(path: Path) -> Iterator[Row]:
    def is_header(names: list[str]) -> bool:
        return not set(names).isdisjoint(OUTPUT_COLUMNS)

    if path.suffix.lower() in (".json", ".jsonl", ".xlsx", ".parquet"):
        return read_rows(path, is_header, '"MR" and "output". Name the columns so.')
    # A single column is read as lines, since its commas separate nothing.
    sheets = read_tables(path, lambda names: len(names) > 1 and is_header(names))
    return sheet_rows(sheets[0]) if sheets else _lines(path)


def _lines(path: Path) -> Iterator[Row]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        lines = list(file)
    for number, line in enumerate(lines, start=1):
        place = f"{path}, line {number}"
        if "\t" in line.strip() or _STARTS_WITH_RECORD.match(line):
            raise InputError(
                f"{place}: this is more than an output. Start the file with {_HEADER}."
            )
        if number > 1 or name_key(line) not in OUTPUT_COLUMNS:
            yield Row(place, [("output", _unescaped(line.strip()))])


def _output(row: Row) -> str:
    texts = next(filter(None, (cells_named(row, [name]) for name in OUTPUT_COLUMNS)), [])
    if len(texts) != 1:
        raise InputError(f'{row.place}: give one "output", as a string.')
    check_length(texts[0], "text", row.place)
    return texts[0]


def _unquoted(row: Row) -> Row:
    """Some systems put single quotes around every cell."""
    cells = [(name, text.strip()) for name, text in row.cells]
    if all(text[0] == text[-1] == "'" for _, text in cells if text):
        cells = [(name, text[1:-1]) for name, text in cells]
    return Row(row.place, cells)


def _unescaped(line: str) -> str:
    """A spreadsheet quotes the cells that have a comma, even in a single column."""
    return line[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(line) else line


def _way_out(record: Record, corpus: RecordCorpus) -> str:
    def has_it(entries: Iterable[Described]) -> bool:
        return any(identity(entry.record) == identity(record) for entry in entries)

    for split in ("valid", "test"):
        if has_it(corpus.splits[split]):
            return f"The {split} split has: give --split {split}."
    return "Remove the row, or check --data and --control."
