"""Is a gain real? Each row against a BASE that had the same chance: tuned on the same target."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.report.tables.scores import EMPTY, selection_notes, standing
from orchestrator.selection.names import (
    decimals,
    in_prose,
    p_text,
    score_text,
    signature_notes,
    unit_of,
)
from orchestrator.selection.rows import NOT_TESTED, SIGNIFICANCE, Chooser, Row, few_seeds
from orchestrator.selection.run import Run
from orchestrator.selection.significance import CONFIDENCE, Difference, holm, paired_bootstrap
from trainable.errors import counted
from trainable.metrics.resampling import RESAMPLES


class Comparison(NamedTuple):
    metric: str
    row: Row
    other: Row
    difference: Difference | None
    """None if they have no seed in common, or a score is null."""
    corrected_p: float | None
    is_ahead: bool

    @property
    def is_significant(self) -> bool:
        return self.corrected_p is not None and self.corrected_p < SIGNIFICANCE

    @property
    def is_gain(self) -> bool:
        return self.verdict == "better"

    @property
    def paired_seeds(self) -> int:
        return len(self.row.shared_seeds(self.other))

    @property
    def verdict(self) -> str:
        if self.row.untested or self.difference is None:
            return NOT_TESTED
        if self.row.silent:
            return "silent"
        if not self.is_significant:
            return "within noise"
        if self.is_ahead:
            return "better"
        return "BASE is silent" if self.other.silent else "worse"


def compare(run: Run, family: Sequence[tuple[str, Row, Row]]) -> list[Comparison]:
    """Each (metric, row, other), with Holm's correction for the whole family."""
    differences = [_difference(run, *member) for member in family]
    corrected, merit = (
        iter(holm([each.p_value for each in differences if each])),
        run.manifest.merit,
    )
    return [
        Comparison(*member, difference, next(corrected), merit(member[0], difference.mean) > 1e-9)
        if difference
        else Comparison(*member, None, None, False)
        for member, difference in zip(family, differences, strict=True)
    ]


def against_base(chooser: Chooser, targets: Sequence[str]) -> list[Comparison]:
    family = [
        (target, row, chooser.retuned(row.reference, target))
        for target in targets
        for row in chooser.block(target)
        if row.reference
    ]
    return compare(chooser.run, family)


def comparison_table(chooser: Chooser) -> Section:
    run, targets = chooser.run, chooser.run.manifest.selection.targets
    comparisons = against_base(chooser, targets)
    blocks = [
        Block(f"Tuned and compared on {in_prose(target)}", list(map(_line, block)))
        for target, block in groupby(comparisons, lambda each: each.metric)
    ]
    interval = f"{CONFIDENCE:.0%} interval"
    numbers = ["Score", "BASE", "Difference", interval, "p", "Holm p", "Chosen from"]
    columns = ["Loss", "Verdict", *numbers]
    notes = [
        f"Paired bootstrap over seeds and test inputs ({RESAMPLES:,} resamples). Holm's correction "
        f"is for {counted(sum(each.difference is not None for each in comparisons), 'test')}.",
        "Chosen from: the checkpoints that validation picked among, for the row and for BASE.",
    ]
    if any(each.paired_seeds == 1 for each in comparisons):
        notes.append("With one seed, the intervals ignore the luck of training.")
    # Whatever keeps a pair from being tested is said once, of its row.
    bases = [replace(each.other, untested=None) for each in comparisons]
    notes += selection_notes(run, [*(each.row for each in comparisons), *bases])
    shown = ("bleu", *targets)
    notes += signature_notes({m: each for m, each in run.signatures.items() if m in shown})
    if not comparisons:
        notes = [f"{NOT_TESTED.capitalize()}: this needs BASE and another loss."]
    has_gain = any(each.is_gain for each in comparisons)
    bold_means = f"Better than BASE, with Holm p < {SIGNIFICANCE}." if has_gain else ""
    title = f"each row against BASE tuned on the same metric, on test{unit_of(targets)}"
    table = Table(title, columns, 2, blocks, notes=notes, bold_means=bold_means)
    data_rows = [_data_row(each) | standing(run, each.row) for each in comparisons]
    flat = [data_row | {"warnings": "; ".join(data_row["warnings"])} for data_row in data_rows]
    cautions = few_seeds(each.paired_seeds for each in comparisons if each.difference)
    return Section("comparison", table, data_rows, flat, cautions)


def _difference(run: Run, metric: str, row: Row, other: Row) -> Difference | None:
    if not (seeds := row.shared_seeds(other)):
        return None
    ours, theirs = (
        run.resampled([side.checkpoints[seed] for seed in seeds], metric) for side in (row, other)
    )
    return paired_bootstrap(ours, theirs)


def _line(each: Comparison) -> list[Cell]:
    line = [Cell(each.row.label), Cell(each.verdict)]
    for side in (each.row, each.other):
        mean = side.mean("test", each.metric)
        line.append(
            EMPTY if mean is None else Cell(score_text(each.metric, mean), silent=side.silent)
        )
    if each.difference is None or each.verdict == NOT_TESTED:
        line += [EMPTY] * 4
    else:
        mean, low, high, p_value = each.difference
        style = f"+z.{decimals(each.metric)}f"
        line += [
            Cell(f"{mean:{style}}", bold=each.is_gain),
            Cell(f"{low:{style}} to {high:{style}}"),
        ]
        line += [Cell(p_text(p_value)), Cell(p_text(each.corrected_p))]
    return [*line, Cell(f"{each.row.chosen_from:,} / {each.other.chosen_from:,}")]


def _data_row(each: Comparison) -> dict[str, Any]:
    row, base = each.row, each.other
    return {
        "target": each.metric,
        **row.axes,
        "score": row.mean("test", each.metric),
        "base_score": base.mean("test", each.metric),
        **dict(
            zip(
                ("difference", "low", "high", "p_value"), each.difference or [None] * 4, strict=True
            )
        ),
        "p_holm": each.corrected_p,
        "paired_seeds": each.paired_seeds,
        "verdict": each.verdict,
        "checkpoints": row.chosen_from,
        "base_checkpoints": base.chosen_from,
        "warnings": [*row.warnings, *(f"BASE: {warning}" for warning in base.warnings)],
    }
