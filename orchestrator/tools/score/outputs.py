"""A file of a system's outputs: its rows, and which column holds what the system wrote."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.corpora.records.cells import structure
from orchestrator.corpora.records.columns import TEXT, quoted
from orchestrator.corpora.records.rows import (
    JSON_SUFFIXES,
    FileTable,
    RawRow,
    name_key,
    read_rows,
    sheet_table,
)
from orchestrator.corpora.sheets import read_tables
from orchestrator.tools.score.lines import read_lines
from orchestrator.tools.score.own_files import (
    OUTPUT_TEXT,
    TOKENS,
    exported_text,
    is_export,
    is_generated,
    one_checkpoint,
)
from trainable.errors import InputError, unknown

OUTPUT = "output"
OUTPUT_COLUMNS = (
    OUTPUT,
    "prediction",
    "hypothesis",
    "outputtext",
    "generatedtext",
    "generation",
    "generated",
    "systemoutput",
    "outputs",
    "predictions",
    "pred",
    "hyp",
)
"""In order of preference. `text` comes after them all, since a corpus's own texts are called so."""
BINARY_SUFFIXES = (".xlsx", ".xlsm", ".parquet", ".pq")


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
    path: Path,
    fitting_counts: Collection[int],
    column: str | None = None,
    encoding: str | None = None,
) -> FileTable:
    """fitting_counts: the numbers of outputs that would fit the corpus."""
    known = {*OUTPUT_COLUMNS, TEXT, name_key(column or OUTPUT)}

    def is_header(names: list[str]) -> bool:
        return any(name_key(name) in known for name in names)

    def is_table_header(names: list[str]) -> bool:
        # A single column is read as lines, since its commas separate nothing. An output such as
        # "It has video, text, and sound." is no header either.
        return len(names) > 1 and is_header(names) and not names[-1].endswith((".", "!"))

    if path.suffix.lower() in (*JSON_SUFFIXES, *BINARY_SUFFIXES):
        table = read_rows(path, is_header, '"output". Name its column with --column.', encoding)
    elif sheets := read_tables(path, is_table_header, encoding=encoding, has_prose=True):
        table = sheet_table(sheets[0])
    else:
        table = read_lines(path, fitting_counts, is_header, column or OUTPUT, encoding)
    if not table.rows:
        raise InputError(f"{path}: no rows. Give an output on each line.")
    if is_export(table):
        return one_checkpoint(table)
    if is_generated(table):
        return table
    return replace(table, rows=[_without_single_quotes(row) for row in table.rows])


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
    texts = [_output_of(row, spellings, is_ours) for row in table.rows]
    return Outputs(table, chosen, texts, is_ours, warnings)


def output_column(
    table: FileTable,
    column: str | None,
    is_reference: Callable[[str], bool] = lambda _: False,
    fields: Collection[str] = (),
) -> tuple[str, list[str]]:
    """The name of the column of outputs, and a warning if another could be meant."""
    names = {name_key(name): name for name in reversed(table.names)}
    if column:
        if name_key(column) not in names:
            raise InputError(f"{table.path}, --column: {unknown('column', column, table.names)}")
        return names[name_key(column)], []
    if is_export(table) and OUTPUT in table.names:
        return OUTPUT, []

    def holds_references(name: str) -> bool:
        return all(isinstance(cell, str) and is_reference(cell) for cell in table.column(name))

    field_keys = set(map(name_key, fields))
    candidates = [names[key] for key in OUTPUT_COLUMNS if key in names and key not in field_keys]
    if candidates:
        likely = [name for name in candidates if not holds_references(name)]
        chosen, *others = likely or candidates
        if not others:
            return chosen, []
        warning = (
            f'{table.path}: "{chosen}" is scored, but {quoted(others)} may hold outputs too. '
            "Choose with --column."
        )
        return chosen, [warning]
    if is_generated(table):
        return TOKENS, []
    if TEXT not in names:
        raise InputError(
            f'{table.path}: none of {quoted(table.names)} is called "output". '
            "Name the column of outputs with --column."
        )
    if holds_references(names[TEXT]) and len(table.filled) > 1:
        raise InputError(
            f'{table.path}: "{names[TEXT]}" holds the corpus\'s own references. Name the column '
            f"of outputs with --column. The file has {quoted(table.filled)}."
        )
    return names[TEXT], []


def _output_of(row: RawRow, names: list[str], is_ours: bool) -> str | list[str]:
    """A row's output, as text or as tokens. names: the spellings of its column."""
    cells = [cell for name, cell in row.cells if name in names]
    texts = row.texts(*names)
    if len(cells) != 1:
        raise InputError(f'{row.place}: give one "{names[0]}", as a string.')
    if not isinstance(structure(cells[0]), list):
        return exported_text(texts[0]) if names == [OUTPUT_TEXT] else texts[0]
    if is_ours or all(map(_is_token, texts)):
        return texts
    if len(texts) > 1:
        raise InputError(
            f'{row.place}: "{names[0]}" is a list of {len(texts)} texts. '
            "Give one, as a string or as its tokens."
        )
    return texts[0]


def _is_token(text: str) -> bool:
    """Number tags and placeholders are the only tokens with spaces."""
    return " " not in text.strip() or text.startswith("<")


def _without_single_quotes(row: RawRow) -> RawRow:
    """Some systems put single quotes around every cell."""
    if not all(isinstance(cell, str) for _, cell in row.cells):
        return row
    cells = [(name, text.strip()) for name, text in row.cells]
    if all(text[0] == text[-1] == "'" for _, text in cells if text):
        cells = [(name, text[1:-1]) for name, text in cells]
    return RawRow(row.place, cells)
