"""Tables 3 and 6: the selected checkpoints' test scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.report.tables.published import published_scores, with_paper_columns
from orchestrator.runs.manifest import Manifest, show
from orchestrator.runs.status import SILENCE
from orchestrator.selection.names import (
    NAMES,
    axis_text,
    decimals,
    heading,
    in_prose,
    score_text,
    shown_axes,
    signature_notes,
    unit_of,
)
from orchestrator.selection.rows import NOT_TESTED, SIGNIFICANCE, Chooser, Row, few_seeds
from orchestrator.selection.run import Run
from trainable.store.schemas import SCORED_SPLITS

EMPTY = Cell("-")
SILENCE_NOTE = f"! Silence: recall is under {SILENCE:.0%} of BASE's, which avoids errors."


def main_table(chooser: Chooser, paper: bool) -> Section:
    """Table 3: BASE, and a block for each target."""
    manifest = chooser.run.manifest
    targets, axes = manifest.selection.targets, shown_axes(manifest, manifest.axes)
    metrics = [metric for metric in manifest.metrics if metric != "f1" or metric in targets]
    has_penalties = len(manifest.stop_penalties) > 1

    def line(row: Row) -> list[Cell]:
        labels = [axis_text(axis, row.axes[axis]) for axis in axes]
        if has_penalties:
            labels.append(show(row.stop_penalty))
        epochs = ",".join(map(str, row.epochs.values()))
        labels.append(f"{epochs} (stopped)" if row.is_stopped else epochs)
        return [*map(Cell, labels), *chain(*(_cells(row, metric, paper) for metric in metrics))]

    rows = {"": chooser.bases} | {f"Tuned on {in_prose(t)}": chooser.block(t) for t in targets}
    blocks = [Block(title, list(map(line, block))) for title, block in rows.items() if block]
    labels = [NAMES.get(axis, axis) for axis in axes]
    labels += ["Stop penalty", "Epochs"] if has_penalties else ["Epochs"]
    columns = [*labels, *with_paper_columns(map(heading, metrics), paper)]
    table = Table(f"test scores{unit_of(metrics)}", columns, len(labels), blocks)
    return _section("main", table, list(chain(*rows.values())), chooser.run, paper)


def by_subset(run: Run) -> Chooser:
    """The beam decodes the main table's checkpoints. If these are others, all stay greedy."""
    axes = tuple(dict.fromkeys(["loss", "rules", *run.manifest.selection.rows]))
    chooser = Chooser(run, axes, targets=["error_rate"])
    return chooser if chooser.is_decoded else Chooser(run, axes, greedy=True)


def rules_table(run: Run, paper: bool) -> Section:
    """Table 6: the error rate of each loss, trained with each subset of the rules."""
    chooser = by_subset(run)
    rows = [*chooser.bases, *chooser.block("error_rate")]
    subsets = list(dict.fromkeys(row.axes["rules"] for row in rows if not row.is_base)) or ["all"]
    axes = [axis for axis in chooser.row_axes if axis != "rules"]
    lines: dict[tuple[str, ...], dict[str | None, list[Cell]]] = defaultdict(dict)
    for row in rows:
        labels = tuple(axis_text(axis, row.axes[axis]) for axis in axes)
        lines[labels][row.axes["rules"]] = _cells(row, "error_rate", paper)
    # BASE has no subset, so its one score stands in every column.
    missing = [EMPTY] * (1 + paper)
    block = [
        [*map(Cell, labels), *chain(*(cells.get(s, cells.get(None, missing)) for s in subsets))]
        for labels, cells in lines.items()
    ]
    names = (subset.replace("_", " ").capitalize() for subset in subsets)
    columns = [*(NAMES.get(axis, axis) for axis in axes), *with_paper_columns(names, paper)]
    title = "test error rate (%) by the rules used in training"
    return _section("rules", Table(title, columns, len(axes), [Block("", block)]), rows, run, paper)


def selection_notes(run: Run, rows: Sequence[Row]) -> list[str]:
    """What the mark of silence means, and the rows' other warnings, each once."""
    notes = []
    if any(row.silent for row in rows):
        notes.append(SILENCE_NOTE)
    if any(row.is_stopped for row in rows):
        notes.append("(stopped): halving ended this configuration early, yet validation chose it.")
    if run.manifest.decodings:
        notes.append(
            f"Chosen on greedy outputs, then decoded with {_decoding_in_prose(run.manifest)}."
            if any(row.is_decoded for row in rows)
            else "These are greedy outputs, without the study's beam."
        )
    if (share := run.manifest.selection.min_recall) is not None:
        notes.append(f"Error rate is tuned among epochs with {share:.0%} of BASE's recall or more.")
    if (drop := run.manifest.selection.max_bleu_drop) is not None:
        notes.append(f"Tuning on any metric may cost {show(drop)} of BASE's validation BLEU.")
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for warning in row.warnings:
            if not warning.startswith("silence"):
                concerned[warning][row.label] = None
        if row.untested and row.checkpoints:
            concerned[f"{NOT_TESTED}, as {row.untested}"][row.label] = None
    return notes + [f"{', '.join(labels)}: {warning}." for warning, labels in concerned.items()]


def _decoding_in_prose(manifest: Manifest) -> str:
    decoding, penalties, parts = manifest.decoding, manifest.stop_penalties, []
    if decoding.beam > 1:
        parts.append(f"a beam of {decoding.beam}")
    if len(penalties) == 1:
        parts.append(f"a stop penalty of {show(penalties[0])}")
    elif penalties:
        parts.append("the stop penalty that validation chose for each row")
    reranked = ", and reranked by the matcher that counts fact errors" if decoding.rerank else ""
    return " and ".join(parts) + reranked


def standing(run: Run, row: Row) -> dict[str, Any]:
    """For programs: what the marks and the notes tell people about how far a row can be trusted."""
    return {
        "beam": run.manifest.decoding.beam if row.is_decoded else 1,
        **({"stop_penalty": row.stop_penalty} if run.manifest.stop_penalties else {}),
        "silent": row.silent,
        "verdict_withheld": row.untested and f"{NOT_TESTED}: {row.untested}",
        "caution": next(iter(few_seeds([row.paired_seeds])), None),
    }


def _section(name: str, table: Table, rows: list[Row], run: Run, paper: bool) -> Section:
    if any(row.star for row in rows):
        table.notes.append(
            f"* Fewer errors than BASE by the sign test (p < {SIGNIFICANCE}), as in the paper. "
            "It ignores the luck of the seeds, and BASE is not tuned on errors."
        )
    table.notes.extend(selection_notes(run, rows))
    if seeds := sorted({len(row.checkpoints) for row in rows} - {0}):
        counts = " or ".join(map(str, seeds))
        over = "One seed." if seeds == [1] else f"Mean ± standard deviation over {counts} seeds."
        table.notes.append(f"{over} Chosen on validation; BASE on BLEU.")
    if "BLEU" in table.columns:
        table.notes.extend(signature_notes(run.signatures))
    if any(row.bold for row in rows):
        table = replace(
            table, bold_means="Better than BASE on the metric tuned on.", emphasis="Bold"
        )
    data_rows = [_data_row(row, run.manifest.metrics, paper) | standing(run, row) for row in rows]
    cautions = few_seeds(row.paired_seeds for row in rows)
    return Section(name, table, data_rows, list(map(_flat, data_rows)), cautions)


def _cells(row: Row, metric: str, paper: bool) -> list[Cell]:
    mean, spread = row.mean("test", metric), row.spread(metric)
    ours = Cell(
        score_text(metric, mean),
        spread="" if spread is None else f"{spread:.{decimals(metric) - 1}f}",
        bold=row.bold and metric == row.target,
        star=row.star and metric == "error_rate",
        silent=row.silent and metric == "error_rate",
    )
    if not paper:
        return [ours]
    published = published_scores(row).get(metric)
    return [ours, EMPTY if published is None else Cell(f"{published:.2f}")]


def _data_row(row: Row, metrics: Sequence[str], paper: bool) -> dict[str, Any]:
    seeds = {
        str(seed): {
            "trial_id": trial.entry.id,
            **{s: {m: commit[f"{s}_{m}"] for m in metrics} for s in SCORED_SPLITS},
        }
        for seed, (trial, commit) in row.checkpoints.items()
    }
    return {
        "target": row.target,
        **row.axes,
        "seeds": seeds,
        "epochs": row.epochs,
        **{split: row.means(split, metrics) for split in SCORED_SPLITS},
        "test_sd": {metric: row.spread(metric) for metric in metrics},
        **({"paper": published_scores(row)} if paper else {}),
        "stopped": row.is_stopped,
        "bold": row.bold,
        "star": row.star,
        "p_value": row.p_value,
        "warnings": row.warnings,
    }


def _flat(data_row: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = data_row | {
        "seeds": " ".join(data_row["seeds"]),
        "epochs": " ".join(map(str, data_row["epochs"].values())),
        "warnings": "; ".join(data_row["warnings"]),
    }
    for key in (*SCORED_SPLITS, "test_sd", "paper"):
        column = "test_{}_sd" if key == "test_sd" else key + "_{}"
        flat |= {column.format(metric): value for metric, value in flat.pop(key, {}).items()}
    return flat
