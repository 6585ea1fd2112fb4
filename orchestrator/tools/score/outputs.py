"""A file of a system's outputs: its rows, and which column holds what the system wrote."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.corpora.records.cells import structure
from orchestrator.corpora.records.columns import TEXT, quoted
from orchestrator.corpora.records.rows import (
    JSON_SUFFIXES,
    FileTable,
    RawRow,
    json_table,
    name_key,
    raw_row,
    read_rows,
    sheet_table,
)
from orchestrator.corpora.sheets import decode, read_tables
from orchestrator.corpora.sheets.delimited import QUOTED_CELL, has_bare_quotes
from orchestrator.tools.score.own_files import (
    OUTPUT_TEXT,
    TOKENS,
    exported_text,
    is_export,
    is_generated,
    one_checkpoint,
)
from trainable.errors import InputError, unknown
from trainable.files import reading

OUTPUT = "output"
OUTPUT_COLUMNS = (
    *(OUTPUT, "prediction", "hypothesis", "outputtext", "generatedtext", "generation"),
    *("generated", "systemoutput", "outputs", "predictions", "pred", "hyp"),
)
"""In order of preference. `text` comes after them all, since a corpus's own texts are called so."""
BINARY_SUFFIXES = (".xlsx", ".xlsm", ".parquet", ".pq")

_STARTS_WITH_RECORD = re.compile(
    r"""["']?(\w[\w ]*\[[^\]]*\]|\??\w+\(\w+[=\[]|\([^|]* \| [^|]* \| |\w[\w ]*\{.*\[)"""
)
_STARTS_WITH_NUMBER = re.compile(r"(\d+)(?:[,;:|)]|\.? )")
_HEADER = 'a header line with "MR" and "output"'


@dataclass(frozen=True)
class Outputs:
    table: FileTable
    column: str
    texts: list[str | list[str]]
    """Each row's text, or its tokens."""
    is_ours: bool
    """Whether a study or `generate` wrote the file, so that its tokens are a model's own."""
    warnings: list[str]

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.table.filled if name != self.column]


def read_output_table(
    path: Path, counts: Collection[int], column: str | None = None, encoding: str | None = None
) -> FileTable:
    """counts: how many outputs would fit the corpus."""
    known = {*OUTPUT_COLUMNS, TEXT, name_key(column or OUTPUT)}

    def is_header(names: list[str]) -> bool:
        return not known.isdisjoint(map(name_key, names))

    def is_table_header(names: list[str]) -> bool:
        # A single column is read as lines, since its commas separate nothing. An output such as
        # "It has video, text, and sound." is no header either.
        return len(names) > 1 and is_header(names) and not names[-1].endswith((".", "!"))

    if path.suffix.lower() in (*JSON_SUFFIXES, *BINARY_SUFFIXES):
        table = read_rows(path, is_header, '"output". Name its column with --column.', encoding)
    elif sheets := read_tables(path, is_table_header, encoding=encoding, has_prose=True):
        table = sheet_table(sheets[0])
    else:
        table = _lines(path, counts, is_header, column or OUTPUT, encoding)
    if not table.rows:
        raise InputError(f"{path}: no rows. Give an output on each line.")
    if is_export(table):
        return one_checkpoint(table)
    return table if is_generated(table) else replace(table, rows=list(map(_unquoted, table.rows)))


def find_outputs(
    table: FileTable,
    column: str | None = None,
    is_reference: Callable[[str], bool] = lambda _: False,
    fields: Collection[str] = (),
) -> Outputs:
    """is_reference: whether the corpus has this text. fields: columns that are no outputs."""
    chosen, warnings = output_column(table, column, is_reference, fields)
    # JSON Lines may spell a key otherwise from line to line.
    spellings = [name for name in table.names if name_key(name) == name_key(chosen)]
    is_ours = is_export(table) or is_generated(table)
    texts = [_output(row, spellings, is_ours) for row in table.rows]
    return Outputs(table, chosen, texts, is_ours, warnings)


def output_column(
    table: FileTable,
    column: str | None,
    is_reference: Callable[[str], bool] = lambda _: False,
    fields: Collection[str] = (),
) -> tuple[str, list[str]]:
    """Its name, and a warning if another could be meant."""
    names = {name_key(name): name for name in reversed(table.names)}
    if column:
        if name_key(column) not in names:
            raise InputError(f"{table.path}, --column: {unknown('column', column, table.names)}")
        return names[name_key(column)], []
    if is_export(table) and OUTPUT in table.names:
        return OUTPUT, []

    def is_gold(name: str) -> bool:
        return all(isinstance(cell, str) and is_reference(cell) for cell in table.column(name))

    facts = set(map(name_key, fields))
    named = [names[key] for key in OUTPUT_COLUMNS if key in names and key not in facts]
    if named:
        first, *rivals = [name for name in named if not is_gold(name)] or named
        warning = (
            f'{table.path}: "{first}" is scored, but {quoted(rivals)} may hold outputs too. '
            "Choose with --column."
        )
        return first, [warning] if rivals else []
    if is_generated(table):
        return TOKENS, []
    if TEXT not in names:
        raise InputError(
            f'{table.path}: none of {quoted(table.names)} is called "output". '
            "Name the column of outputs with --column."
        )
    if is_gold(names[TEXT]) and len(table.filled) > 1:
        raise InputError(
            f'{table.path}: "{names[TEXT]}" holds the corpus\'s own references. Name the column '
            f"of outputs with --column. The file has {quoted(table.filled)}."
        )
    return names[TEXT], []


def _output(row: RawRow, names: list[str], is_ours: bool) -> str | list[str]:
    cells = [cell for name, cell in row.cells if name in names]
    texts = row.texts(*names)
    if len(cells) != 1:
        raise InputError(f'{row.place}: give one "{names[0]}", as a string.')
    if not isinstance(structure(cells[0]), list):
        return exported_text(texts[0]) if names == [OUTPUT_TEXT] else texts[0]
    # Number tags and placeholders are tokens with spaces.
    if is_ours or not any(" " in text.strip() and not text.startswith("<") for text in texts):
        return texts
    if len(texts) > 1:
        raise InputError(
            f'{row.place}: "{names[0]}" is a list of {len(texts)} texts. '
            "Give one, as a string or as its tokens."
        )
    return texts[0]


def _lines(
    path: Path,
    counts: Collection[int],
    is_header: Callable[[list[str]], bool],
    column: str,
    encoding: str | None,
) -> FileTable:
    with reading(path):
        text, notes = decode(path, path.read_bytes(), encoding)
    if not text:
        return FileTable(path, [], notes)
    if re.match(r'\s*\{\s*"', text):
        return json_table(path, encoding)
    # A lone CR is part of an output, unless there are too few lines without it.
    for line_end in ("\r*\n", "\r*\n|\r"):
        lines = [line.strip() for line in re.split(line_end, re.sub(r"\r?\n\Z|\r\Z", "", text))]
        start = 1 if is_header([lines[0].strip('"')]) else 0
        if len(lines) - start not in counts:
            lines = _quoted_cells(lines) or lines
        if len(lines) - start >= min(counts):
            break
    name = lines[0].strip('"') if start else column
    lines = lines[start:]
    # An empty line is an empty output, unless it only ends the file.
    while len(lines) > min(counts) and len(lines) not in counts and not lines[-1]:
        lines.pop()
    places = [f"{path}, line {start + number}" for number in range(1, len(lines) + 1)]
    more = [at for at, line in enumerate(lines) if "\t" in line or _STARTS_WITH_RECORD.match(line)]
    if (not start and 2 * len(more) > len(lines)) or _are_numbered(lines):
        raise InputError(
            f"{places[min(more, default=0)]}: this is more than an output. Start the file with "
            f"{_HEADER}, or name the column of outputs with --column."
        )
    in_quotes = sum(line.startswith('"') for line in lines)
    if in_quotes and not has_bare_quotes(lines):
        notes.append(f"Lines whose double quotes were taken for a spreadsheet's: {in_quotes:,}.")
        lines = list(map(_unescaped, lines))
    cells = ([(name, line)] for line in lines)
    return FileTable(path, list(map(raw_row, places, cells)), notes)


def _quoted_cells(lines: list[str]) -> list[str] | None:
    """A spreadsheet's one column, in which a cell may have several lines. None if it is not one."""
    cells: list[str] = []
    for line in lines:
        if cells and cells[-1].count('"') % 2:
            cells[-1] += f"\n{line}"
        else:
            cells.append(line)
    return None if has_bare_quotes(cells) else cells


def _are_numbered(lines: list[str]) -> bool:
    starts = [found and int(found[1][:9]) for found in map(_STARTS_WITH_NUMBER.match, lines)]
    return len(lines) > 1 and any(starts == [*range(n, n + len(lines))] for n in (0, 1))


def _unquoted(row: RawRow) -> RawRow:
    """Some systems put single quotes around every cell."""
    if not all(isinstance(cell, str) for _, cell in row.cells):
        return row
    cells = [(name, text.strip()) for name, text in row.cells]
    if all(text[0] == text[-1] == "'" for _, text in cells if text):
        cells = [(name, text[1:-1]) for name, text in cells]
    return RawRow(row.place, cells)


def _unescaped(line: str) -> str:
    """A spreadsheet quotes the cells that have a comma, even in a single column."""
    return line[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(line) else line
