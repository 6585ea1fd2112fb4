"""A sheet of comments: each one's text, and the earliest moment at which it was written."""

import re
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.market.importing.dates import (
    DATE_COLUMNS,
    Stamp,
    find_zone,
    read_stamps,
    time_cells,
    time_of_day,
)
from orchestrator.corpora.market.importing.recipe import COMMENTS
from orchestrator.corpora.market.importing.tally import RowTally
from orchestrator.corpora.sheets import Sheet, folded, read_table
from trainable.errors import InputError

MAX_CHARACTERS = 10_000


class Comment(NamedTuple):
    time: float
    """Unix time."""
    text: str
    row: int


class CommentFile(NamedTuple):
    """The file of comments, and how to read it."""

    path: Path
    time_column: str
    text_column: str
    timezone: str
    date_order: str | None
    comment_time: str | None
    """The time of day of the comments that have only a date."""
    encoding: str | None


def read_comments(file: CommentFile) -> tuple[list[Comment], RowTally, list[str]]:
    """The comments in order of time, the rows that were dropped, and notes for the user."""
    sheet = _read_sheet(file)
    stamps, time_columns = _stamps(sheet, file)
    usual_time = None
    if file.comment_time:
        usual_time = time_of_day(file.comment_time, "--comment-time")
    zone = find_zone(file.timezone)
    text_column = sheet.find(file.text_column)
    assert text_column is not None  # The header was found by it.

    tally = RowTally(len(sheet.rows))
    comments: dict[tuple[float, str], Comment] = {}
    for row, cells in sheet.rows.items():
        text = cells[text_column].strip()
        stamp = stamps.get(row)
        if stamp and not stamp.has_clock and usual_time is not None:
            stamp = Stamp(datetime.combine(stamp.moment, time()) + usual_time, has_clock=True)
        if not stamp:
            tally.drop("without a time that can be read", [row])
        elif not stamp.has_clock:
            tally.drop("with a date but no time (see --comment-time)", [row])
        elif not re.search(r"\w", text):
            tally.drop("without text", [row])
        elif len(text) > MAX_CHARACTERS:
            tally.drop("too long", [row])
        else:
            earliest, _ = stamp.instants(zone)
            if (earliest, text) in comments:
                tally.drop("repeated", [row])
            else:
                comments[earliest, text] = Comment(earliest, text, row)

    notes = list(sheet.notes)
    if unused := sheet.unused([*time_columns, text_column]):
        notes.append(
            f"{file.path}: times from {sheet.quoted(time_columns)} and texts from "
            f"{sheet.quoted([text_column])}. Not used: {sheet.quoted(unused)}."
        )
    if file.comment_time and all(stamp.has_clock for stamp in stamps.values()):
        notes.append(
            f"{file.path}: every comment has its own time, so --comment-time has no effect."
        )
    return sorted(comments.values()), tally, notes


def _read_sheet(file: CommentFile) -> Sheet:
    def is_header(names: list[str]) -> bool:
        return folded(file.time_column) in names and folded(file.text_column) in names

    expected = (
        f'"{file.time_column}" and "{file.text_column}". '
        "Name others with --time-column and --text-column."
    )
    sheet = read_table(file.path, is_header, expected, file.encoding, as_shown=False)
    sheet.check_width(sheet.rows)
    return sheet


def _stamps(sheet: Sheet, file: CommentFile) -> tuple[dict[int, Stamp], list[int]]:
    """The time of each row that has one, and the columns that gave the times."""
    # The date may be in a column of its own.
    named = map(sheet.find, (file.time_column, *DATE_COLUMNS))
    cells, columns = time_cells(sheet, [at for at in named if at is not None])
    stamps, _ = read_stamps(sheet, cells, file.date_order, COMMENTS)
    # A workbook and Parquet keep a date as its midnight.
    if all(stamp.moment.time() == time() for stamp in stamps.values()):
        stamps = {row: stamp._replace(has_clock=False) for row, stamp in stamps.items()}
    if not file.comment_time and not any(stamp.has_clock for stamp in stamps.values()):
        raise InputError(
            f"{sheet.place(min(stamps))}: the comments have dates but no times, so they may be "
            "from before or after the close. Say when they were written: --comment-time 18:00."
        )
    return stamps, columns
