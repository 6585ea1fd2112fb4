"""The rows of one file of records, whether it is a table, JSON Lines or RNNLG's JSON."""

import json
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from trainable.corpus.records.text import Record
from trainable.errors import InputError
from trainable.files import read_json_lines, reading
from trainable.sheets import IsHeader, Sheet, folded, read_table

MR = "mr"
ACT = "act"
"""The field that holds a dialogue act's type."""
WRAPPERS = (MR, "record", "fields", "data", "input", "controls")
"""JSON objects whose own name adds nothing to their keys."""

_PAIR = re.compile(r"([^\[\],]+)\[([^\[\]]*)\][\s,;]*")
_ACT = re.compile(r"(\??\w+)\((.*)\)", re.DOTALL)


class Row(NamedTuple):
    place: str
    cells: list[tuple[str, str]]
    """(column, content). A column may repeat, and its content may be empty."""


def read_rows(path: Path, is_header: IsHeader, expected: str) -> Iterator[Row]:
    """is_header, expected: as for `read_table`."""
    if path.suffix.lower() not in (".json", ".jsonl"):
        return sheet_rows(read_table(path, is_header, expected))
    return _rnnlg_rows(path) if is_rnnlg(path) else _json_rows(path)


def sheet_rows(sheet: Sheet) -> Iterator[Row]:
    sheet.check_width(sheet.rows)
    for number, cells in sheet.rows.items():
        pairs = zip(sheet.header, cells, strict=False)
        # A column without a name is the index that pandas and R write.
        yield Row(sheet.place(number), [pair for pair in pairs if pair[0].strip()])


def is_rnnlg(path: Path) -> bool:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        return bool(re.match(r"\s*(#|\[\s*\[)", file.read(1_000)))


def parse_record(text: str, place: str) -> Record:
    """E2E's notation or RNNLG's.

    >>> parse_record("name[The Mill], customer rating[5 out of 5]", "")
    (('name', 'The Mill'), ('customer rating', '5 out of 5'))
    >>> parse_record("?select(family=l1;family=l6)", "")
    (('act', '?select'), ('family', 'l1'), ('family', 'l6'))
    """
    if record := as_record(text):
        return record
    raise InputError(
        f'{place}: cannot read the record "{text:.60}". Write it as name[The Mill], food[Thai].'
    )


@lru_cache(maxsize=1_000)
def as_record(text: str) -> Record | None:
    text = text.strip()
    if act := _ACT.fullmatch(text):
        slots = (slot.partition("=") for slot in act[2].split(";") if slot.strip())
        # A slot without a value is one that the act asks about.
        asked = ((name, value) if equals else ("slot", name) for name, equals, value in slots)
        return ((ACT, act[1]), *((tidy(name), tidy(value)) for name, value in asked))
    pairs, at = [], 0
    while pair := _PAIR.match(text, at):
        pairs.append((tidy(pair[1]), tidy(pair[2])))
        at = pair.end()
    return tuple(pairs) if at == len(text) else None


def tidy(text: str) -> str:
    return normalize("NFC", " ".join(text.split()))


@lru_cache(maxsize=10_000)
def name_key(name: str) -> str:
    """The same for every way of typing a column's name."""
    return folded(name).replace(" ", "")


def cells_named(row: Row, names: Collection[str]) -> list[str]:
    return [content for column, content in row.cells if name_key(column) in names]


def _json_rows(path: Path) -> Iterator[Row]:
    for place, row in read_json_lines(path):
        cells = []
        for key, value in row.items():
            for name, content in _flattened(key, value):
                for each in content if isinstance(content, list) else [content]:
                    cells.append((name, _json_text(each, f'{place}, "{name}"')))
        yield Row(place, cells)


def _flattened(key: str, value: object) -> list[tuple[str, object]]:
    """
    >>> _flattened("home", {"team": "Hull"}), _flattened("record", {"team": "Hull"})
    ([('home.team', 'Hull')], [('team', 'Hull')])
    """
    if not isinstance(value, dict):
        return [(key, value)]
    prefix = "" if name_key(key) in WRAPPERS else f"{key}."
    return [(prefix + name, content) for name, content in value.items()]


def _json_text(value: object, place: str) -> str:
    if isinstance(value, dict | list):
        raise InputError(f"{place}: nested too deeply. Give a text, a number or a list of them.")
    if isinstance(value, str):
        if re.search("[\ud800-\udfff]", value):
            raise InputError(f"{place}: half of a \\u escape pair. Correct or remove it.")
        return value
    # pandas writes an empty cell as NaN, and the whole numbers of its column as floats.
    if value is None or value != value:
        return ""
    return json.dumps(value).removesuffix(".0")


def _rnnlg_rows(path: Path) -> Iterator[Row]:
    with reading(path):
        text = re.sub(r"(?m)^#.*", "", path.read_text(encoding="utf-8-sig"))
    remedy = "`d2tctl data fetch tv` gets a fresh copy."
    try:
        entries = json.loads(text)
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). {remedy}") from error
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], start=1):
        place = f"{path}, entry {number}"
        match entry:
            case [str(act), str(human), *_]:
                yield Row(place, [(MR, act), ("text", human)])
            case _:
                raise InputError(f"{place}: expected [act, text, template text]. {remedy}")
