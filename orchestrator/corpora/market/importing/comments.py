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
from orchestrator.corpora.market.importing.recipe import COMMENTS, Account
from orchestrator.corpora.sheets import folded, read_table
from trainable.errors import InputError

MAX_CHARACTERS = 10_000


class Comment(NamedTuple):
    time: float
    """Unix time."""
    text: str
    row: int


class CommentColumns(NamedTuple):
    time: str
    text: str


def read_comments(
    path: Path,
    columns: CommentColumns,
    timezone: str,
    order: str | None,
    comment_time: str | None,
    encoding: str | None = None,
) -> tuple[list[Comment], Account, list[str]]:
    """In order of time, with what to tell the user.

    comment_time: the time of day of those that have only a date.
    """
    wanted = set(map(folded, columns))
    sheet = read_table(
        path,
        lambda names: wanted <= set(names),
        f'"{columns.time}" and "{columns.text}". Name others with --time-column and --text-column.',
        encoding,
        as_shown=False,
    )
    sheet.check_width(sheet.rows)
    # The date may be in a column of its own.
    times = [at for name in (columns.time, *DATE_COLUMNS) if (at := sheet.find(name)) is not None]
    written, timed = time_cells(sheet, times)
    stamps, _ = read_stamps(sheet, written, order, COMMENTS)
    # A workbook and Parquet keep a date as its midnight.
    if all(moment.time() == time() for moment, _ in stamps.values()):
        stamps = {row: Stamp(moment, False) for row, (moment, _) in stamps.items()}
    if not comment_time and not any(stamp.has_clock for stamp in stamps.values()):
        raise InputError(
            f"{sheet.place(min(stamps))}: the comments have dates but no times, so they may be "
            "from before or after the close. Say when they were written: --comment-time 18:00."
        )
    usual = time_of_day(comment_time, "--comment-time") if comment_time else None

    zone = find_zone(timezone)
    text_at = sheet.find(columns.text)
    assert text_at is not None  # The header was found by it.
    account = Account(len(sheet.rows))
    comments = dict[tuple[float, str], int]()
    for row, cells in sheet.rows.items():
        text = cells[text_at].strip()
        stamp = stamps.get(row)
        if stamp and not stamp.has_clock and usual is not None:
            stamp = Stamp(datetime.combine(stamp.moment, time()) + usual, True)
        if not stamp:
            account.drop("without a time that can be read", [row])
        elif not stamp.has_clock:
            account.drop("with a date but no time (see --comment-time)", [row])
        elif not re.search(r"\w", text):
            account.drop("without text", [row])
        elif len(text) > MAX_CHARACTERS:
            account.drop("too long", [row])
        elif comments.setdefault((stamp.instants(zone)[0], text), row) != row:
            account.drop("repeated", [row])

    notes = list(sheet.notes)
    if unused := sheet.unused([*timed, text_at]):
        notes.append(
            f"{path}: times from {sheet.quoted(timed)} and texts from {sheet.quoted([text_at])}. "
            f"Not used: {sheet.quoted(unused)}."
        )
    if comment_time and all(stamp.has_clock for stamp in stamps.values()):
        notes.append(f"{path}: every comment has its own time, so --comment-time has no effect.")
    return sorted(Comment(*key, row) for key, row in comments.items()), account, notes
