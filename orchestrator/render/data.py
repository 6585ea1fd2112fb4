"""Tables for programs and spreadsheets, unrounded."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orchestrator.render.layout import Section

FACTS_IN_EVERY_ROW = ("complete", "simulated")


def as_json(sections: Sequence[Section], facts: Mapping[str, Any]) -> str:
    """`rows` are the first table's. If there are more, `tables` has each one's."""
    document = {**facts, "rows": sections[0].data_rows}
    if len(sections) > 1:
        document["tables"] = {section.name: section.data_rows for section in sections}
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def as_csv(sections: Sequence[Section], facts: Mapping[str, Any]) -> str:
    """Several tables make one, with a column that names each row's."""
    common = {key: facts[key] for key in FACTS_IN_EVERY_ROW if key in facts}
    rows = [
        ({"table": section.name} if len(sections) > 1 else {}) | data_row | common
        for section in sections
        for data_row in section.flat_rows or section.data_rows
    ]
    return csv_text(list(dict.fromkeys(key for row in rows or [common] for key in row)), rows)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
