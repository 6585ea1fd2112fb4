"""A price export: which of its columns hold the time and the price, and how they are spelled."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.corpora.market.importing.dates import (
    DATE_COLUMNS,
    SAMPLED_ROWS,
    TIME_COLUMNS,
    UNIX,
    Stamp,
    has_dates,
    is_date,
    read_stamps,
    time_cells,
)
from orchestrator.corpora.market.importing.recipe import PriceFormat
from orchestrator.corpora.market.importing.tally import RowTally
from orchestrator.corpora.sheets import Sheet, folded, read_table
from trainable.corpus.prepared import Floats, Indices
from trainable.errors import InputError, unknown

PRICE_COLUMNS = ("close", "close/last", "closing price", "last", "price", "終値", "schlusskurs")
"""The price's usual names. Adj Close is none: later dividends have changed it."""
VENDORS_COLUMNS = ("close price", "px last", "trdprc 1", "dlyclose", "收盘", "收盘价", "종가")
"""These are taken only where a file has none of the usual names."""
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
    format: PriceFormat
    tally: RowTally
    columns: str
    """A sentence on which columns gave the times, and which were not used."""
    notes: list[str]


def read_quotes(name: str, path: Path, format: PriceFormat, encoding: str | None = None) -> Quotes:
    """The times and prices in the file of the series `name`."""
    sheet = _read_sheet(path, format.price_column, encoding)
    times, time_columns = time_cells(sheet, _time_columns(sheet))
    stamps, order = read_stamps(sheet, times, format.date_order, name)
    sheet.check_width(stamps)
    column, notes = _price_column(sheet, list(stamps), format.price_column, name)
    numbers = _numbers(sheet, column)
    _refuse_garbled_times(sheet, numbers, times, stamps)
    dated = {row: text for row, text in numbers.items() if row in stamps}
    decimal = _decimal(sheet, dated, format.decimal, name)
    prices = {row: float(text.translate(AS_PYTHON[decimal])) for row, text in dated.items()}
    rows = [row for row, price in prices.items() if 0 < price < MAX_PRICE]

    tally = RowTally(len(sheet.rows))
    tally.drop("without a date", sheet.rows.keys() - stamps.keys())
    tally.drop("without a price", stamps.keys() - prices.keys())
    tally.drop("with a price that is not positive, or huge", prices.keys() - set(rows))
    if len(rows) < 2:
        raise InputError(f"{path}: fewer than two prices. {tally} Give a longer history.")
    # Yahoo writes 30156.03 as 30156.029297, having kept it in single precision.
    values = np.array([prices[row] for row in rows], np.float32).astype(str).astype(float)
    columns = f"Times from {sheet.quoted(time_columns)}."
    if unused := sheet.unused([*time_columns, column]):
        columns += f" Not used: {sheet.quoted(unused)}."
    return Quotes(
        path=path,
        rows=np.array(rows),
        stamps=[stamps[row] for row in rows],
        prices=values,
        format=PriceFormat(sheet.header[column].strip(), order, decimal),
        tally=tally,
        columns=columns,
        notes=sheet.notes + notes,
    )


def _read_sheet(path: Path, price_column: str | None, encoding: str | None) -> Sheet:
    known = {*DATE_COLUMNS, *TIME_COLUMNS, *PRICE_COLUMNS, *VENDORS_COLUMNS}
    if price_column:
        known.add(_label(folded(price_column)))

    def is_header(names: list[str]) -> bool:
        # A line of a title may be "Date, 2021-02-22", and pandas leaves its index unnamed.
        has_several = sum(map(bool, names)) > 1 or names[:1] == [""]
        has_known = not known.isdisjoint(map(_label, names))
        return has_several and has_known and not any(map(is_date, names))

    expected = "a date and a price. Name its columns Date and Close, or give --price-column."
    return read_table(path, is_header, expected, encoding, as_shown=False)


def _numbers(sheet: Sheet, column: int) -> dict[int, str]:
    """The column's cells that have a digit, by row, without spaces and currency signs."""
    numbers = {}
    for row, cells in sheet.rows.items():
        text = DRESSING.sub("", folded(cells[column]))
        # A spreadsheet's errors, such as #DIV/0!, are gaps like null and N/A.
        if _has_digit(text) and not text.startswith("#"):
            numbers[row] = text
    return numbers


def _refuse_garbled_times(
    sheet: Sheet, numbers: Mapping[int, str], times: Mapping[int, str], stamps: Mapping[int, Stamp]
) -> None:
    """A row with a price, and with digits for a time, is no notice that could be passed over."""
    for row, text in numbers.items():
        if row in stamps or not _has_digit(times[row]):
            continue
        if any(pattern.fullmatch(text) for pattern in NUMBER_SPELLINGS.values()):
            raise InputError(
                f'{sheet.place(row)}: cannot read the time "{times[row]:.40}". '
                "Write it like 2021-02-22 or 2021-02-22 15:00."
            )


def _label(name: str) -> str:
    """A column's name without what exports put around it.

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
    """The columns that may hold the date or the time, the likeliest first."""
    labels = list(map(_label, sheet.names))
    named = [at for at, label in enumerate(labels) if label in (*DATE_COLUMNS, *TIME_COLUMNS)]
    if any(has_dates(sheet, at) for at in named):
        return named

    def is_spelled_out(at: int) -> bool:
        sample = islice(sheet.rows.values(), SAMPLED_ROWS)
        return not any(UNIX.fullmatch(row[at].strip()) for row in sample)

    # yfinance heads its dates "Price". A volume or an id can pass for a Unix time, so dates that
    # are spelled out come first, and then columns whose name speaks of time.
    dated = [at for at in range(len(labels)) if has_dates(sheet, at)]
    found = list(filter(is_spelled_out, dated))
    if not found:
        found = [at for at in dated if re.search("time|date", labels[at])]
    if not found and not named:
        found = dated
    return [*found[:1], *named] or [0]


def _price_column(
    sheet: Sheet, rows: list[int], wanted: str | None, name: str
) -> tuple[int, list[str]]:
    """The position of the column of prices, and a note if it is not the one that was wanted."""
    titles = _numeric_columns(sheet, rows)
    names = sheet.names
    found = []
    if wanted:
        for at, title in titles.items():
            if folded(wanted) in (folded(title), names[at], _label(names[at])):
                found.append(at)
        # What a model remembers of one site's export must not bar another's.
        if not found and _label(folded(wanted)) not in (*PRICE_COLUMNS, *VENDORS_COLUMNS):
            raise InputError(
                f"{sheet.path}: {unknown('column of prices', wanted, titles.values())} "
                f"Give --price-column {name}=COLUMN."
            )
    is_stand_in = wanted and not found
    if not found:
        found = _likeliest_prices({at: names[at] for at in titles})
    if len(found) != 1:
        raise InputError(
            f"{sheet.path}: which column is the price? Give --price-column {name}=COLUMN. "
            f"Those with numbers: {', '.join(titles.values()) or 'none'}."
        )
    note = f'{sheet.path}: no prices under "{wanted}", so they are from {sheet.quoted(found)}.'
    return found[0], [note] if is_stand_in else []


def _numeric_columns(sheet: Sheet, rows: list[int]) -> dict[int, str]:
    """The title of each column that has numbers in these rows, and holds no times."""
    times = _time_columns(sheet)
    names = sheet.names
    below = next(iter(sheet.rows.values()))
    titles = {}
    for at, title in enumerate(sheet.header):
        if at in times or not any(_has_digit(sheet.rows[row][at]) for row in rows):
            continue
        # yfinance has a Close for each ticker, which it names in the next row.
        if names.count(names[at]) > 1:
            title = f"{title} {below[at]}"
        titles[at] = title.strip()
    return titles


def _likeliest_prices(names: Mapping[int, str]) -> list[int]:
    """Those of these numeric columns whose names best suit a closing price."""
    labels = {at: _label(name) for at, name in names.items()}
    for known in (PRICE_COLUMNS, VENDORS_COLUMNS):
        if found := [at for at in labels if labels[at] in known]:
            return found
    rest = [at for at in labels if labels[at] not in OTHER_COLUMNS]
    if len(names) > 1 and any(DOUBTFUL.search(names[at]) for at in rest):
        return []
    return rest


def _decimal(sheet: Sheet, cells: Mapping[int, str], given: str | None, name: str) -> str:
    """Whether these numbers have a decimal point or a decimal comma."""
    misfits = {}
    for mark, pattern in NUMBER_SPELLINGS.items():
        misfits[mark] = [row for row, text in cells.items() if not pattern.fullmatch(text)]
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
    unclear = set(",." if sheet.separator == ";" else ",")
    marked = [row for row, text in cells.items() if not unclear.isdisjoint(text)]
    if marked and given is None:
        raise InputError(
            f'{sheet.place(marked[0])}: in "{cells[marked[0]]}" the mark may be for decimals or '
            f"for thousands. Name the decimal one: --decimal {name}=point or {name}=comma."
        )
    return given or best
