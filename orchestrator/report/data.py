"""A report for programs and spreadsheets, unrounded."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orchestrator.report.rows import Report, Row
from trainable.metrics import METRICS
from trainable.records import SCORED_SPLITS


def as_json(report: Report) -> str:
    document = {
        "name": report.status.name,
        "table": report.table,
        "complete": report.status.complete,
        "simulated": report.status.manifest.simulated,
        "bleu_signature": report.bleu_signature,
        "warnings": report.caveats,
        "rows": [_json_row(row) for row in report.rows],
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def as_csv(report: Report) -> str:
    rows = [
        {
            "target": row.target,
            **row.axes,
            "seeds": " ".join(map(str, row.checkpoints)),
            "epochs": " ".join(str(record["epoch"]) for _, record in row.checkpoints.values()),
            **{f"{s}_{m}": row.mean(s, m) for s in SCORED_SPLITS for m in METRICS},
            **{f"test_{metric}_sd": row.spread(metric) for metric in METRICS},
            "bold": row.bold,
            "star": row.star,
            "p_value": row.p_value,
            "complete": report.status.complete,
            "simulated": report.status.manifest.simulated,
            "warnings": "; ".join(row.warnings),
        }
        for row in report.rows
    ]
    return csv_text(list(rows[0]), rows)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _json_row(row: Row) -> dict[str, Any]:
    seeds = {
        str(seed): {
            "trial_id": trial.entry.id,
            **{s: {m: record[f"{s}_{m}"] for m in METRICS} for s in SCORED_SPLITS},
        }
        for seed, (trial, record) in row.checkpoints.items()
    }
    return {
        "target": row.target,
        **row.axes,
        "epochs": {str(seed): record["epoch"] for seed, (_, record) in row.checkpoints.items()},
        **{split: row.means(split) for split in SCORED_SPLITS},
        "test_sd": {metric: row.spread(metric) for metric in METRICS},
        "seeds": seeds,
        "bold": row.bold,
        "star": row.star,
        "p_value": row.p_value,
        "warnings": row.warnings,
    }
