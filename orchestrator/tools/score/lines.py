"""A text file that has nothing but an output on each line, and perhaps a header above them."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from orchestrator.corpora.records.rows import FileTable, json_table, raw_row
from orchestrator.corpora.sheets import decode
from orchestrator.corpora.sheets.delimited import QUOTED_CELL, has_bare_quotes
from trainable.errors import InputError
from trainable.files import reading

_RECORD_STARTS = (
    r"\w[\w ]*\[[^\]]*\]",  # name[Aromi]
    r"\??\w+\(\w+[=\[]",  # inform(name=
    r"\([^|]* \| [^|]* \| ",  # (Ada | born |
    r"\w[\w ]*\{.*\[",  # inform{city[
)
_STARTS_WITH_RECORD = re.compile(f"[\"']?({'|'.join(_RECORD_STARTS)})")
_STARTS_WITH_NUMBER = re.compile(r"(\d+)(?:[,;:|)]|\.? )")
_STARTS_WITH_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_LINE_ENDS = ("\r*\n", "\r*\n|\r")
"""A lone CR is part of an output, unless there are too few lines without it."""


def read_lines(
    path: Path,
    fitting_counts: Collection[int],
    is_header: Callable[[list[str]], bool],
    column: str,
    encoding: str | None,
) -> FileTable:
    """The lines as a table with one column, which is called `column` if there is no header."""
    with reading(path):
        text, notes = decode(path, path.read_bytes(), encoding)
    if not text:
        return FileTable(path, [], notes)
    if _STARTS_WITH_JSON_OBJECT.match(text):
        return json_table(path, encoding)

    header, lines = _split(text, fitting_counts, is_header)
    # An empty line is an empty output, unless it only ends the file.
    while len(lines) > min(fitting_counts) and len(lines) not in fitting_counts and not lines[-1]:
        lines.pop()
    first_number = 2 if header else 1
    places = [f"{path}, line {first_number + at}" for at in range(len(lines))]
    _require_outputs_alone(lines, places, has_header=bool(header))

    in_quotes = sum(line.startswith('"') for line in lines)
    if in_quotes and not has_bare_quotes(lines):
        notes.append(f"Lines whose double quotes were taken for a spreadsheet's: {in_quotes:,}.")
        lines = [_unescaped(line) for line in lines]
    name = header or column
    rows = [raw_row(place, [(name, line)]) for place, line in zip(places, lines, strict=True)]
    return FileTable(path, rows, notes)


def _split(
    text: str, fitting_counts: Collection[int], is_header: Callable[[list[str]], bool]
) -> tuple[str | None, list[str]]:
    """The header, if there is one, and the outputs."""
    text = re.sub(r"\r?\n\Z|\r\Z", "", text)
    for line_end in _LINE_ENDS:
        lines = [line.strip() for line in re.split(line_end, text)]
        first_line = lines[0].strip('"')
        header = first_line if is_header([first_line]) else None
        start = 1 if header else 0
        if len(lines) - start not in fitting_counts:
            lines = _quoted_cells(lines) or lines
        if len(lines) - start >= min(fitting_counts):
            break
    return header, lines[start:]


def _quoted_cells(lines: list[str]) -> list[str] | None:
    """The lines as a spreadsheet's column, where a cell may have several. None if they are not."""
    cells: list[str] = []
    for line in lines:
        is_quote_open = bool(cells) and cells[-1].count('"') % 2 == 1
        if is_quote_open:
            cells[-1] += f"\n{line}"
        else:
            cells.append(line)
    return None if has_bare_quotes(cells) else cells


def _require_outputs_alone(lines: list[str], places: list[str], *, has_header: bool) -> None:
    """Refuse a table without a header, whose records or numbers would be scored as text."""
    suspects = [
        at for at, line in enumerate(lines) if "\t" in line or _STARTS_WITH_RECORD.match(line)
    ]
    is_table = not has_header and 2 * len(suspects) > len(lines)
    if is_table or _are_numbered(lines):
        raise InputError(
            f"{places[min(suspects, default=0)]}: this is more than an output. Start the file with "
            'a header line with "MR" and "output", or name the column of outputs with --column.'
        )


def _are_numbered(lines: list[str]) -> bool:
    """Whether each line starts with its own number, counted from 0 or from 1."""
    offsets = set()
    for at, line in enumerate(lines):
        number = _STARTS_WITH_NUMBER.match(line)
        if number is None:
            return False
        # Python refuses to convert thousands of digits.
        offsets.add(int(number[1][:9]) - at)
    return len(lines) > 1 and offsets in ({0}, {1})


def _unescaped(line: str) -> str:
    """A spreadsheet quotes the cells that have a comma, even in a single column."""
    return line[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(line) else line
