"""The paper's tables, laid out from a report's rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from orchestrator.manifest import show
from orchestrator.report.layout import Block, Cell, Table
from orchestrator.report.rows import SIGNIFICANCE, SILENCE, Report, Row
from trainable.metrics import METRICS

NAMES = {
    "bleu": "BLEU",
    "accuracy": "Accuracy",
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "error_rate": "Error rate",
    "loss": "Loss",
    "strength": "α/δ",
    "rules": "Rules",
}
EMPTY = Cell("-")


def main_table(report: Report) -> Table:
    """Table 3: BASE, and a block for each target."""
    targets = report.status.manifest.selection.targets
    metrics = [metric for metric in METRICS if metric != "f1" or metric in targets]
    axes = _shown_axes(report, report.status.manifest.axes)

    def line(row: Row) -> list[Cell]:
        epochs = ",".join(str(record["epoch"]) for _, record in row.checkpoints.values())
        labels = [_axis_text(axis, row.axes[axis]) for axis in axes]
        return [*map(Cell, labels), Cell(epochs), *(_score(row, metric) for metric in metrics)]

    blocks = [
        Block("" if is_base else f"Tuned on {_in_prose(target)}", list(map(line, rows)))
        for (is_base, target), rows in groupby(report.rows, lambda row: (row.is_base, row.target))
    ]
    columns = [
        *(NAMES.get(axis, axis) for axis in axes),
        "Epochs",
        *map(NAMES.__getitem__, metrics),
    ]
    return _table(report, "test scores (%)", columns, len(axes) + 1, blocks)


def rules_table(report: Report) -> Table:
    """Table 6: the error rate of each loss, trained with each subset of the rules."""
    subsets = list(dict.fromkeys(row.axes["rules"] for row in report.rows if not row.is_base))
    axes = [axis for axis in report.row_axes if axis != "rules"]
    lines: dict[tuple[str, ...], dict[str | None, Cell]] = defaultdict(dict)
    for row in report.rows:
        labels = tuple(_axis_text(axis, row.axes[axis]) for axis in axes)
        lines[labels][row.axes["rules"]] = _score(row, "error_rate")
    subsets = subsets or ["all"]
    # BASE has no subset, so its one score stands in every column.
    block = [
        [*map(Cell, labels), *(cells.get(subset, cells.get(None, EMPTY)) for subset in subsets)]
        for labels, cells in lines.items()
    ]
    names = (subset.replace("_", " ").capitalize() for subset in subsets)
    columns = [*(NAMES.get(axis, axis) for axis in axes), *names]
    subject = "test error rate (%) by the rules used in training"
    return _table(report, subject, columns, len(axes), [Block("", block)])


TABLES: dict[str, Callable[[Report], Table]] = {"main": main_table, "rules": rules_table}


def _table(
    report: Report, subject: str, columns: list[str], labels: int, blocks: list[Block]
) -> Table:
    rows = report.rows
    notes = []
    if any(row.star for row in rows):
        notes.append(f"* Fewer errors than BASE by the sign test (p < {SIGNIFICANCE}).")
    if any(row.silent for row in rows):
        notes.append(f"! Silence: recall is under {SILENCE:.0%} of BASE's, which avoids errors.")
    if seeds := sorted({len(row.checkpoints) for row in rows} - {0}):
        counts = " or ".join(map(str, seeds))
        over = "One seed." if seeds == [1] else f"Mean ± standard deviation over {counts} seeds."
        notes.append(f"{over} Chosen on validation; BASE on BLEU.")
    if (share := report.status.manifest.selection.min_recall) is not None:
        notes.append(f"Error rate is tuned among epochs with {share:.0%} of BASE's recall or more.")
    notes += _row_notes(report)
    if "BLEU" in columns:
        notes.append(f"BLEU: {report.bleu_signature}")
    bold_means = "Better than BASE on the metric tuned on." if any(r.bold for r in rows) else ""
    title = f"{report.status.name}: {subject}"
    return Table(title, columns, labels, blocks, report.caveats, notes, bold_means)


def _row_notes(report: Report) -> list[str]:
    """The rows' warnings that no mark stands for, each once, with the rows that it concerns."""
    axes = _shown_axes(report, report.row_axes)
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for row in report.rows:
        name = " ".join(filter(None, (_axis_text(axis, row.axes[axis]) for axis in axes)))
        for warning in row.warnings:
            if not warning.startswith("silence"):
                concerned[warning][name] = None
    return [f"{', '.join(names)}: {warning}." for warning, names in concerned.items()]


def _shown_axes(report: Report, axes: Sequence[str]) -> list[str]:
    """The loss, the strength if a trial has one, and whatever else varies."""

    def is_shown(axis: str) -> bool:
        values = {entry.axes[axis] for entry in report.status.manifest.entries} - {None}
        if axis == "rules":
            return bool(values - {"all"})
        return len(values) > (axis not in ("loss", "strength"))

    return [axis for axis in axes if axis != "seed" and is_shown(axis)]


def _axis_text(axis: str, value: Any) -> str:
    return show(value).upper() if axis == "loss" else show(value)


def _in_prose(metric: str) -> str:
    return NAMES[metric] if NAMES[metric].isupper() else NAMES[metric].lower()


def _score(row: Row, metric: str) -> Cell:
    mean, spread = row.mean("test", metric), row.spread(metric)
    if mean is None:
        return EMPTY
    return Cell(
        f"{mean:.2f}",
        spread="" if spread is None else f"{spread:.1f}",
        bold=row.bold and metric == row.target,
        star=row.star and metric == "error_rate",
        silent=row.silent and metric == "error_rate",
    )
