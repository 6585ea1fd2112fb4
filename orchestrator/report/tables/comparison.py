"""Is a gain real? Each row against a BASE that had the same chance: tuned on the same target."""

from itertools import chain, groupby
from typing import Any

from orchestrator.comparison.independent import SecondVerdicts
from orchestrator.comparison.rows import RowComparison, against_base
from orchestrator.comparison.significance import CONFIDENCE
from orchestrator.comparison.verdicts import NOT_TESTED
from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.report.second_verdicts import NO_SECOND_JUDGE, SecondJudges
from orchestrator.report.tables.notes import (
    BOLD_NOTE,
    STAR_NOTE,
    selection_notes,
    standing,
    untested_notes,
)
from orchestrator.report.tables.scores import EMPTY
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.names import decimals, in_prose, p_text, score_text, signature_notes, unit_of
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run
from trainable.errors import counted
from trainable.metrics.resampling import RESAMPLES

NUMBERS = ("Score", "BASE", "Difference", f"{CONFIDENCE:.0%} interval", "p", "Holm p")


def comparison_table(chooser: Chooser) -> Section:
    run = chooser.run
    pairs = [(each, each.baseline) for each in against_base(chooser) if each.baseline]
    comparisons = [each for each, _ in pairs]
    judges = SecondJudges(chooser)
    blocks = []
    for target, group in groupby(comparisons, lambda each: each.metric):
        block = list(group)
        blocks.append(Block(f"Tuned and compared on {in_prose(target)}", list(map(_line, block))))
        blocks += _second_blocks(judges.of(block))
    has_bold = any(map(_is_bold, comparisons))
    table = Table(
        f"each row against BASE tuned on the same metric, on test{unit_of(chooser.targets)}",
        ["Loss", "Verdict", *NUMBERS, "Chosen from"],
        2,
        blocks,
        notes=_notes(run, comparisons, judges.of(comparisons)),
        bold_means=BOLD_NOTE if has_bold else "",
        emphasis="Bold",
    )
    data_rows = [_data_row(each, base, run) | judges.column(each.row) for each, base in pairs]
    flat = [data_row | {"warnings": "; ".join(data_row["warnings"])} for data_row in data_rows]
    return Section("comparison", table, data_rows, flat)


def _second_blocks(seconds: list[SecondVerdicts]) -> list[Block]:
    """A block for each independent judge, with the rows that the matcher both taught and judged."""
    blocks = []
    for of_judge in zip(*(each.independent for each in seconds), strict=True):
        title = f"The same checkpoints on {in_prose(of_judge[0].metric)}, without the matcher"
        blocks.append(Block(title, list(map(_line, of_judge))))
    return blocks


def _notes(run: Run, comparisons: list[RowComparison], seconds: list[SecondVerdicts]) -> list[str]:
    if not comparisons:
        return [f"{NOT_TESTED.capitalize()}: this needs BASE and another loss."]
    notes = [STAR_NOTE] if any(each.verdict.is_significant for each in comparisons) else []
    if tests := sum(each.verdict.difference is not None for each in comparisons):
        notes.append(
            f"Paired bootstrap over seeds and test inputs ({RESAMPLES:,} resamples). Holm's "
            f"correction is for {counted(tests, 'test')}."
        )
    independent = list(chain.from_iterable(each.independent for each in seconds))
    if independent:
        notes.append("The verdicts without the matcher have a correction of their own.")
    elif seconds:
        notes.append(NO_SECOND_JUDGE)
    notes.append(
        "Chosen from: the checkpoints that validation picked among, for the row and for BASE."
    )
    rows = [each.row for each in comparisons]
    rows += [each.baseline for each in comparisons if each.baseline]
    notes += selection_notes(run, rows)
    notes += untested_notes(comparisons)
    shown = ("bleu", *run.manifest.selection.targets, *(each.metric for each in independent))
    return notes + signature_notes({m: each for m, each in run.signatures.items() if m in shown})


def _is_bold(comparison: RowComparison) -> bool:
    return comparison.verdict.is_judged and comparison.verdict.is_ahead


def _line(comparison: RowComparison) -> list[Cell]:
    base = comparison.baseline
    assert base is not None
    metric = comparison.metric
    row = comparison.row
    verdict = comparison.verdict
    score = Cell(
        score_text(metric, row.mean("test", metric)),
        bold=_is_bold(comparison),
        star=verdict.is_significant,
        silent=row.silent,
    )
    base_score = Cell(score_text(metric, base.mean("test", metric)), silent=base.silent)
    line = [Cell(row.label), Cell(verdict.name), score, base_score]
    if verdict.difference is None:
        line += [EMPTY] * 4
    else:
        mean, low, high, p_value = verdict.difference
        style = f"+z.{decimals(metric)}f"
        line += [Cell(f"{mean:{style}}"), Cell(f"{low:{style}} to {high:{style}}")]
        line += [Cell(p_text(p_value)), Cell(p_text(verdict.p_holm))]
    return [*line, Cell(f"{row.chosen_from:,} / {base.chosen_from:,}")]


def _data_row(comparison: RowComparison, base: Row, run: Run) -> dict[str, Any]:
    row = comparison.row
    return {
        "target": comparison.metric,
        **row.axes,
        "score": row.mean("test", comparison.metric),
        "base_score": base.mean("test", comparison.metric),
        **comparison.verdict.numbers(),
        "paired_seeds": len(row.shared_seeds(base)),
        "checkpoints": row.chosen_from,
        "base_checkpoints": base.chosen_from,
        "warnings": [*row.warnings, *(f"BASE: {warning}" for warning in base.warnings)],
        **standing(run, row, comparison.verdict),
    }
