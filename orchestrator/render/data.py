"""Tables for programs and spreadsheets, unrounded."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from orchestrator.render.layout import Section

FACTS_IN_EVERY_ROW = ("complete", "simulated", "reference_fact_errors", "facts_checked")


def as_json(sections: Sequence[Section], facts: Mapping[str, Any]) -> str:
    """`rows` are the first table's. If there are more, `tables` has each one's."""
    document = {**facts, "rows": sections[0].data_rows}
    if len(sections) > 1:
        document["tables"] = {section.name: section.data_rows for section in sections}
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def as_csv(sections: Sequence[Section], facts: Mapping[str, Any]) -> str:
    """Several tables make one, with a column that names each row's."""
    common = {key: facts[key] for key in FACTS_IN_EVERY_ROW if key in facts}
    rows = []
    for section in sections:
        name = {"table": section.name} if len(sections) > 1 else {}
        for data_row in section.flat_rows or section.data_rows:
            rows.append(name | data_row | common)
    columns = dict.fromkeys(chain(*rows)) if rows else common
    return csv_text(list(columns), rows)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow([_inert(row.get(column)) for column in columns])
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
