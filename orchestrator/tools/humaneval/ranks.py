"""Reading a judge's ranks back, however the sheet was saved."""

import re
from collections.abc import Callable, Collection
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.sheets import Sheet, folded, read_tables
from orchestrator.tools.humaneval.items import CRITERIA, RANK_COLUMNS, rank_columns
from trainable.errors import InputError

COLUMNS = ["item", *RANK_COLUMNS]
SKIPS = ("", "-", "x", "skip", "n/a", "na")
MAX_BYTES = 50_000_000

_ITEM_ID = re.compile(r"q\w+-\d+")
_RANK = re.compile(r"[123]([.,]0+)?(e\+0+)?")
"""A spreadsheet may save 2 as 2.0, 2,00 or 2.00E+00."""

Ranks = dict[tuple[str, str], list[int]]
"""By item and criterion, in the order of LETTERS. What was skipped is absent."""


class Judgment(NamedTuple):
    ranks: Ranks
    judges: set[str]
    """The names in the column `judge`, which the page writes."""


def read_ranks(
    path: Path, items: Collection[str], encoding: str | None, notice: Callable[[str], None]
) -> Judgment:
    sheets = read_tables(path, _is_header, MAX_BYTES, encoding, as_shown=False)
    if not sheets:
        raise InputError(
            f"{path}: no rows under a header with item, {', '.join(RANK_COLUMNS)}. "
            "Give the judge's sheet, saved as .xlsx or .csv."
        )
    for note in dict.fromkeys(chain.from_iterable(sheet.notes for sheet in sheets)):
        notice(note)
    filled = []
    for sheet in sheets:
        if ranks := _ranks_in(sheet, items):
            filled.append(Judgment(ranks, _judges(sheet)))
    if not filled:
        raise InputError(f"{path}: no item is ranked. Give the sheet that the judge filled in.")
    if len(filled) > 1:
        raise InputError(
            f"{path}: {len(filled)} tabs have ranks. Save each judge's as its own file."
        )
    return filled[0]


def _is_header(names: list[str]) -> bool:
    return all(folded(column) in names for column in COLUMNS)


def _ranks_in(sheet: Sheet, items: Collection[str]) -> Ranks:
    ranks: Ranks = {}
    first_rows: dict[str, int] = {}
    for number, row in _rows(sheet).items():
        place = sheet.place(number)
        item = row["item"]
        if item not in items:
            is_remark = not _ITEM_ID.fullmatch(item) and not any(map(row.get, RANK_COLUMNS))
            if is_remark:
                continue
            raise InputError(
                f'{place}: the key has no item "{item}". Give --key this sheet\'s key.'
            )
        if item in first_rows:
            raise InputError(
                f"{place}: {item} is also in row {first_rows[item]}. Remove one of them."
            )
        first_rows[item] = number
        for criterion in CRITERIA:
            columns = rank_columns(criterion)
            if any(row[column] not in SKIPS for column in columns):
                ranks[item, criterion] = [_rank(row[name], f"{place}, {name}") for name in columns]
    return ranks


def _rows(sheet: Sheet) -> dict[int, dict[str, str]]:
    """The cells of COLUMNS, by the row's number and the column's name."""
    rows: dict[int, dict[str, str]] = {number: {} for number in sheet.rows}
    for column in COLUMNS:
        position = sheet.find(column)
        assert position is not None
        for number, cells in sheet.rows.items():
            # Folded, since a Japanese keyboard types full-width digits.
            rows[number][column] = folded(cells[position])
    return rows


def _rank(text: str, place: str) -> int:
    if not _RANK.fullmatch(text):
        found = "is missing" if text in SKIPS else f'is "{text:.20}"'
        raise InputError(
            f"{place}: the rank {found}. Give 1, 2 or 3, or leave all three empty to skip the item."
        )
    return int(text[0])


def _judges(sheet: Sheet) -> set[str]:
    position = sheet.find("judge")
    if position is None:
        return set()
    return {folded(cells[position]) for cells in sheet.rows.values()} - {""}
