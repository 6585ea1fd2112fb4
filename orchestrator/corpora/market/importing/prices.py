"""A price export: which of its columns hold the time and the price, and how they are spelled."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.corpora.market.importing.dates import (
    DATE_COLUMNS,
    TIME_COLUMNS,
    UNIX,
    Stamp,
    is_date,
    read_stamps,
    time_cells,
)
from orchestrator.corpora.market.importing.recipe import Account, Spelling
from orchestrator.corpora.sheets import Sheet, folded, read_table
from trainable.corpus.prepared import Floats, Indices
from trainable.errors import InputError, unknown

PRICE_COLUMNS = ("close", "close/last", "closing price", "last", "price", "終値", "schlusskurs")
"""Not Adj Close, which later dividends have changed, and which no comment quotes."""
VENDORS_COLUMNS = ("close price", "px last", "trdprc 1", "dlyclose", "收盘", "收盘价", "종가")
"""Taken only where a file has none of the usual names."""
OTHER_COLUMNS = ("open", "high", "low", "volume", "vol.", "始値", "高値", "安値", "出来高")
DOUBTFUL = re.compile(r"\b(?:open|high|low|volume|turnover|trades|change|chg|prev\w*)\b|%|前日比")
"""A column with such a name is not taken for the price just because the others are ruled out."""
DRESSING = re.compile(r"[\s'’$¥€£円]")
NUMBER_SPELLINGS = {
    "point": re.compile(r"[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?(?:e[+-]?\d+)?"),
    "comma": re.compile(r"[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:e[+-]?\d+)?"),
}
AS_PYTHON = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}
MAX_PRICE = 1e15


class Quotes(NamedTuple):
    """A file's rows that have a time and a price, in its own order."""

    path: Path
    rows: Indices
    stamps: list[Stamp]
    prices: Floats
    spelling: Spelling
    account: Account
    columns: str
    """Says which gave the times, and which were not used."""
    notes: list[str]


def read_quotes(name: str, path: Path, spelling: Spelling, encoding: str | None = None) -> Quotes:
    known = {*DATE_COLUMNS, *TIME_COLUMNS, *PRICE_COLUMNS, *VENDORS_COLUMNS}
    known.add(_label(folded(spelling.price_column or "close")))

    def is_header(names: list[str]) -> bool:
        # A line of a title may be "Date, 2021-02-22", and pandas leaves its index unnamed.
        several = sum(map(bool, names)) > 1 or names[:1] == [""]
        return several and not known.isdisjoint(map(_label, names)) and not any(map(is_date, names))

    expected = "a date and a price. Name its columns Date and Close, or give --price-column."
    sheet = read_table(path, is_header, expected, encoding, as_shown=False)
    times, timed = time_cells(sheet, _time_columns(sheet))
    stamps, order = read_stamps(sheet, times, spelling.date_order, name)
    sheet.check_width(stamps)
    column, notes = _price_column(sheet, list(stamps), spelling.price_column, name)
    cells = {row: DRESSING.sub("", folded(each[column])) for row, each in sheet.rows.items()}
    # A spreadsheet's errors, such as #DIV/0!, are gaps like null and N/A.
    numeric = {row: text for row, text in cells.items() if _has_digit(text) and text[0] != "#"}
    garbled = [
        row
        for row, text in numeric.items()
        if row not in stamps
        and _has_digit(times[row])
        and any(each.fullmatch(text) for each in NUMBER_SPELLINGS.values())
    ]
    if garbled:
        raise InputError(
            f'{sheet.place(garbled[0])}: cannot read the time "{times[garbled[0]]:.40}". '
            "Write it like 2021-02-22 or 2021-02-22 15:00."
        )
    numeric = {row: text for row, text in numeric.items() if row in stamps}
    decimal = _decimal(sheet, numeric, spelling.decimal, name)
    prices = {row: float(text.translate(AS_PYTHON[decimal])) for row, text in numeric.items()}
    rows = [row for row, price in prices.items() if 0 < price < MAX_PRICE]

    account = Account(len(sheet.rows))
    account.drop("without a date", sheet.rows.keys() - stamps.keys())
    account.drop("without a price", stamps.keys() - prices.keys())
    account.drop("with a price that is not positive, or huge", prices.keys() - set(rows))
    if len(rows) < 2:
        raise InputError(f"{path}: fewer than two prices. {account} Give a longer history.")
    # Yahoo writes 30156.03 as 30156.029297, having kept it in single precision.
    values = np.array([prices[row] for row in rows], np.float32).astype(str).astype(float)
    settled = Spelling(sheet.header[column].strip(), order, decimal)
    columns = f"Times from {sheet.quoted(timed)}."
    if unused := sheet.unused([*timed, column]):
        columns += f" Not used: {sheet.quoted(unused)}."
    kept = [stamps[row] for row in rows]
    return Quotes(
        path, np.array(rows), kept, values, settled, account, columns, sheet.notes + notes
    )


def _label(name: str) -> str:
    """
    >>> [_label(name) for name in ("<close>", "close*", "('close', '^n225')", "close (usd)")]
    ['close', 'close', 'close', 'close']
    >>> _label("4. close")
    'close'
    """
    name = re.sub(r"^\d\. ", "", name)
    return re.split(r"['>*(]", name.lstrip("('<"))[0].strip()


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _time_columns(sheet: Sheet) -> list[int]:
    labels = list(map(_label, sheet.names))
    named = [at for at, label in enumerate(labels) if label in (*DATE_COLUMNS, *TIME_COLUMNS)]
    sample = list(islice(sheet.rows.values(), 20))

    def has_dates(at: int) -> bool:
        return any(is_date(row[at]) for row in sample)

    if any(map(has_dates, named)):
        return named
    # yfinance heads its dates "Price". A volume or an id can pass for a Unix time, so dates that
    # are spelled out come first, and then columns whose name speaks of time.
    dated = [at for at in range(len(labels)) if has_dates(at)]
    spelled = [at for at in dated if not any(UNIX.fullmatch(row[at].strip()) for row in sample)]
    hinted = [at for at in dated if re.search("time|date", labels[at])]
    # Where a column is named as the time, no number stands in for it.
    found = spelled or hinted or ([] if named else dated)
    return [*found[:1], *named] or [0]


def _price_column(
    sheet: Sheet, rows: list[int], wanted: str | None, name: str
) -> tuple[int, list[str]]:
    """Its position, and a note if it stands in for the one that was wanted."""
    times = _time_columns(sheet)
    names = sheet.names
    columns = {
        at: _label(names[at])
        for at in range(len(names))
        if at not in times and any(_has_digit(sheet.rows[row][at]) for row in rows)
    }
    # yfinance has a Close for each ticker, which it names in the next row.
    below = next(iter(sheet.rows.values()))
    titles = {
        at: f"{sheet.header[at]} {below[at] if names.count(names[at]) > 1 else ''}".strip()
        for at in columns
    }
    exact = []
    if wanted:
        exact = [
            at for at in columns if folded(wanted) in (folded(titles[at]), names[at], columns[at])
        ]
        # What a model remembers of one site's export must not bar another's.
        if not exact and _label(folded(wanted)) not in (*PRICE_COLUMNS, *VENDORS_COLUMNS):
            raise InputError(
                f"{sheet.path}: {unknown('column of prices', wanted, titles.values())} "
                f"Give --price-column {name}=COLUMN."
            )
    found = exact or [at for at in columns if columns[at] in PRICE_COLUMNS]
    found = found or [at for at in columns if columns[at] in VENDORS_COLUMNS]
    if not found:
        found = [at for at in columns if columns[at] not in OTHER_COLUMNS]
        if len(columns) > 1 and any(DOUBTFUL.search(names[at]) for at in found):
            found = []
    if len(found) != 1:
        raise InputError(
            f"{sheet.path}: which column is the price? Give --price-column {name}=COLUMN. "
            f"Those with numbers: {', '.join(titles.values()) or 'none'}."
        )
    note = f'{sheet.path}: no prices under "{wanted}", so they are from {sheet.quoted(found)}.'
    return found[0], [note] if wanted and not exact else []


def _decimal(sheet: Sheet, cells: Mapping[int, str], given: str | None, name: str) -> str:
    misfits = {
        mark: [row for row, text in cells.items() if not pattern.fullmatch(text)]
        for mark, pattern in NUMBER_SPELLINGS.items()
    }
    best = min(misfits, key=lambda mark: len(misfits[mark]))
    if misfits[best]:
        row = misfits[best][0]
        raise InputError(
            f'{sheet.place(row)}: the price "{cells[row]:.40}" is not a number written like the '
            "others. Correct it, or leave it empty."
        )
    if any(misfits.values()):
        return best
    # Every mark has three digits after it. A point is decimal unless the file looks European.
    marks = ",." if sheet.separator == ";" else ","
    marked = [row for row, text in cells.items() if any(mark in text for mark in marks)]
    if marked and given is None:
        raise InputError(
            f'{sheet.place(marked[0])}: in "{cells[marked[0]]}" the mark may be for decimals or '
            f"for thousands. Name the decimal one: --decimal {name}=point or {name}=comma."
        )
    return given or best
