"""Reports: rows selected from the store, tables as data, and one renderer for each format."""

from pathlib import Path
from typing import Literal

from orchestrator.report import data, latex, markdown, text
from orchestrator.report.rows import Report, build_report
from orchestrator.report.tables import TABLES
from orchestrator.status import run_status
from trainable.errors import InputError, unknown
from trainable.store import Store

TableName = Literal["main", "rules"]
Format = Literal["text", "md", "latex", "csv", "json"]

_LAID_OUT = {"text": text.render, "md": markdown.render, "latex": latex.render}
_AS_DATA = {"csv": data.as_csv, "json": data.as_json}


def load_report(
    name: str | None = None, *, table: TableName = "main", results: Path | str = "results"
) -> Report:
    """Select the checkpoints of the named run, or the latest, for one of the paper's tables."""
    if table not in TABLES:
        raise InputError(unknown("table", table, TABLES))
    return build_report(run_status(name, results=results), Store(results), table)


def render_report(report: Report, format: Format = "text") -> str:
    if format in _AS_DATA:
        return _AS_DATA[format](report)
    if format not in _LAID_OUT:
        raise InputError(unknown("format", format, [*_LAID_OUT, *_AS_DATA]))
    return _LAID_OUT[format](TABLES[report.table](report))
