"""The judge's spreadsheet: writing it, and reading the ranks back however it was saved."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
from openpyxl.chart import LineChart, Reference
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from orchestrator.corpora.sheets import Sheet, folded, read_tables
from orchestrator.corpora.shown import Chart
from orchestrator.tools.humaneval.items import CRITERIA, LETTERS, Item, instructions
from trainable.errors import InputError, printable

RANK_COLUMNS = [f"{criterion} {letter}" for criterion in CRITERIA for letter in LETTERS]
COLUMNS = ["item", *RANK_COLUMNS]
CHART_COLUMNS = {"prices": "B", "closes": "C"}
WIDTHS = {"item": 12} | dict.fromkeys(CHART_COLUMNS, 32) | dict.fromkeys(LETTERS, 28)
WIDTHS |= dict.fromkeys(RANK_COLUMNS, 14)
SKIPS = ("", "-", "x", "skip", "n/a", "na")
MAX_BYTES = 50_000_000

RankCells = dict[int, dict[str, str]]
"""The cells by row number and column."""
Ranks = dict[tuple[str, str], list[int]]
"""By item and criterion, in the order of LETTERS. What was skipped is absent."""


class Judgment(NamedTuple):
    ranks: Ranks
    judges: set[str]
    """The names in its column `judge`, which the page writes."""


def write_sheet(items: Sequence[Item], path: Path) -> None:
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    prices = book.create_sheet("Prices")
    sheet.title = "Ranks"
    sheet.append(list(WIDTHS))
    for number, item in enumerate(items, start=2):
        record = _storable(item.charts[0].title) if item.charts[0].is_text else None
        sheet.append([item.id, record, None, *map(_storable, item.sentences)])
        sheet.row_dimensions[number].height = 120
        for cell in sheet[number][: -len(RANK_COLUMNS)]:
            cell.alignment = Alignment(wrap_text=True, vertical="center")
            if cell.value is not None:
                # Or a sentence that starts with = would be a formula.
                cell.data_type = "s"
                cell.quotePrefix = True
        for chart, column in zip(item.charts, CHART_COLUMNS.values(), strict=False):
            if chart.values:
                sheet.add_chart(_line_chart(item.id, chart, prices), f"{column}{number}")
    if items[0].charts[0].is_text:
        sheet["B1"] = "record"
    for cell, width in zip(sheet[1], WIDTHS.values(), strict=True):
        cell.font = Font(bold=True)
        sheet.column_dimensions[get_column_letter(cell.column or 1)].width = width
    ranks = DataValidation(
        "whole", operator="between", formula1="1", formula2="3", allow_blank=True
    )
    ranks.showErrorMessage = True
    ranks.error = "A rank is 1, 2 or 3."
    ranks.add(f"G2:L{len(items) + 1}")
    sheet.add_data_validation(ranks)
    sheet.freeze_panes = "B2"
    sheet.column_dimensions["C"].hidden = len(items[0].charts) < 2
    guide = book.create_sheet("Instructions", 1)
    for line in instructions(items):
        guide.append([line])
    book.save(path)


def read_ranks(
    path: Path, items: Collection[str], encoding: str | None, notice: Callable[[str], None]
) -> Judgment:
    sheets = read_tables(path, _is_header, MAX_BYTES, encoding, as_shown=False)
    for note in dict.fromkeys(note for sheet in sheets for note in sheet.notes):
        notice(note)
    tables = [Judgment(_ranks_in(_rows(sheet), path, items), _judges(sheet)) for sheet in sheets]
    if not tables:
        raise InputError(
            f"{path}: no rows under a header with item, {', '.join(RANK_COLUMNS)}. "
            "Give the judge's sheet, saved as .xlsx or .csv."
        )
    filled = [table for table in tables if table.ranks]
    if not filled:
        raise InputError(f"{path}: no item is ranked. Give the sheet that the judge filled in.")
    if len(filled) > 1:
        raise InputError(
            f"{path}: {len(filled)} tabs have ranks. Save each judge's as its own file."
        )
    return filled[0]


def _ranks_in(rows: RankCells, path: Path, items: Collection[str]) -> Ranks:
    ranks: Ranks = {}
    seen: dict[str, int] = {}
    for number, row in rows.items():
        place = f"{path}, row {number}"
        item = row["item"]
        if item not in items:
            # A judge's remark under the table is no item, and has no ranks.
            if not re.fullmatch(r"q\w+-\d+", item) and not any(row[c] for c in RANK_COLUMNS):
                continue
            raise InputError(
                f'{place}: the key has no item "{item}". Give --key this sheet\'s key.'
            )
        if seen.setdefault(item, number) != number:
            raise InputError(f"{place}: {item} is also in row {seen[item]}. Remove one of them.")
        for criterion in CRITERIA:
            cells = {f"{criterion} {letter}": row[f"{criterion} {letter}"] for letter in LETTERS}
            if any(text not in SKIPS for text in cells.values()):
                ranks[item, criterion] = [_rank(cells[c], f"{place}, {c}") for c in cells]
    return ranks


def _storable(text: str) -> str:
    """With every character that XML forbids spelled out."""
    return re.sub(
        "[\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], printable(text)
    )


def _line_chart(item: str, chart: Chart, prices: Any) -> LineChart:
    series = chart.values or []
    lines = [series, *([] if chart.level is None else [[chart.level] * len(series)])]
    drawn = LineChart()
    drawn.width = 5.8
    drawn.height = 4.1
    drawn.legend = None
    for values, colour in zip(lines, ("0072B2", "999999"), strict=False):
        prices.append([item, *values])
        row = prices.max_row
        drawn.add_data(Reference(prices, 2, row, 1 + len(values), row), from_rows=True)
        drawn.series[-1].smooth = False
        line = drawn.series[-1].graphicalProperties.line
        line.solidFill = colour
        line.width = 15_000
    low = min(map(min, lines))
    high = max(map(max, lines))
    if low < high:
        drawn.y_axis.scaling.min = low
        drawn.y_axis.scaling.max = high
        drawn.y_axis.majorUnit = high - low
    drawn.x_axis.delete = True
    drawn.y_axis.delete = False
    drawn.y_axis.majorGridlines = None
    return drawn


def _rank(text: str, place: str) -> int:
    if not re.fullmatch(r"[123]([.,]0+)?(e\+0+)?", text):
        found = "is missing" if text in SKIPS else f'is "{text:.20}"'
        raise InputError(
            f"{place}: the rank {found}. Give 1, 2 or 3, or leave all three empty to skip the item."
        )
    return int(text[0])


def _is_header(names: list[str]) -> bool:
    return set(map(folded, COLUMNS)) <= set(names)


def _rows(sheet: Sheet) -> RankCells:
    places = {column: place for column in COLUMNS if (place := sheet.find(column)) is not None}
    # Folded, since a Japanese keyboard types full-width digits.
    return {
        number: {column: folded(cells[place]) for column, place in places.items()}
        for number, cells in sheet.rows.items()
    }


def _judges(sheet: Sheet) -> set[str]:
    if (place := sheet.find("judge")) is None:
        return set()
    return {" ".join(folded(cells[place]).split()) for cells in sheet.rows.values()} - {""}
