"""The rows of a report: for each target, what the selector chose and how it did on test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np

from orchestrator.grouping import Configuration, Grouping, axes_of, first_entry
from orchestrator.report.names import row_label, shown_axes
from orchestrator.report.run import Checkpoint, Run
from orchestrator.selector import Candidate, select
from orchestrator.stats import sign_test
from trainable.metrics import Scores
from trainable.settings import GREEDY

SIGNIFICANCE = 0.05
SILENCE = 0.8
"""A row whose recall is under this share of BASE's avoids errors by saying less."""


@dataclass
class Row:
    label: str
    target: str
    group: list[Configuration]
    """What it was chosen from."""
    axes: dict[str, Any]
    """The values of the row's own axes and of the chosen configuration's."""
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    """By seed. Empty if nothing could be chosen, and then a warning says why."""
    reference: "Row | None" = None
    """The BASE, selected on BLEU, that agrees with it on the other row axes."""
    is_base: bool = False
    bold: bool = False
    star: bool = False
    silent: bool = False
    is_decoded: bool = False
    """Whether its scores are a beam's."""
    p_value: float | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def chosen_from(self) -> int:
        """How many checkpoints, over all its seeds."""
        return sum(len(trial.records) for each in self.group for trial in each.values())

    @property
    def is_stopped(self) -> bool:
        """Halving stopped the chosen configuration, so it had fewer epochs to choose from."""
        return any(trial.entry.stopped for trial, _ in self.checkpoints.values())

    @property
    def epochs(self) -> dict[str, int]:
        return {str(seed): record["epoch"] for seed, (_, record) in self.checkpoints.items()}

    def shared_seeds(self, other: "Row") -> list[int]:
        """Those for which both have a checkpoint, scored on the same inputs by the same rules."""
        seeds = sorted(self.checkpoints.keys() & other.checkpoints.keys())
        return seeds if seeds and _test_set(self) == _test_set(other) else []

    def values(self, split: str, metric: str) -> list[float]:
        """Each seed's score, or none at all if a seed's is null."""
        values = [record[f"{split}_{metric}"] for _, record in self.checkpoints.values()]
        return [] if None in values else values

    def mean(self, split: str, metric: str) -> float | None:
        values = self.values(split, metric)
        return fmean(values) if values else None

    def spread(self, metric: str) -> float | None:
        """The sample standard deviation of the test score over seeds."""
        values = self.values("test", metric)
        return stdev(values) if len(values) > 1 else None

    def means(self, split: str, metrics: Sequence[str]) -> Scores:
        return {metric: self.mean(split, metric) for metric in metrics}


class Chooser:
    """Selects rows of one run, each row having one value on each of the row axes."""

    def __init__(
        self, run: Run, row_axes: Sequence[str] | None = None, *, greedy: bool = False
    ) -> None:
        """greedy: with the scores that selection saw, even if the run decodes with a beam."""
        self._decodes, self._merit = (
            not greedy and run.manifest.decoding != GREEDY,
            run.manifest.merit,
        )
        self.run, self._grouping = run, Grouping(run.status, row_axes)
        self.row_axes = self._grouping.row_axes
        self._axes = [axis for axis in run.manifest.axes if axis != "seed"]
        self._label_axes = shown_axes(run.manifest, self.row_axes)
        self._bases = {key: self._row(group, "bleu") for key, group in self._grouping.bases.items()}
        self._blocks: dict[str, list[Row]] = {}

    @property
    def bases(self) -> list[Row]:
        return list(self._bases.values())

    def block(self, target: str) -> list[Row]:
        """Every row but BASE's, tuned on the target."""
        if target not in self._blocks:
            key = self._grouping.reference_key
            self._blocks[target] = [
                self._compared_row(group, target, self._bases.get(key(group[0])))
                for group in self._grouping.others
            ]
        return self._blocks[target]

    def retuned(self, base: Row, target: str) -> Row:
        """A BASE row, tuned on the target by the rule that holds for the other rows."""
        return self._compared_row(base.group, target, base)

    def at_strength(self, row: Row, strength: float) -> Row:
        """The row as it would be with only this strength to choose."""
        group = [each for each in row.group if axes_of(each)["strength"] == strength]
        if not group:
            return Row(row.label, row.target, group, row.axes)
        return self._compared_row(group, row.target, row.reference)

    def _row(self, group: list[Configuration], target: str, floor: float | None = None) -> Row:
        candidates = list(map(self._grouping.candidate, group))
        choice = select(candidates, target, floor, self._merit)
        trials = [trial for configuration in group for trial in configuration.values()]
        first = trials[0].entry.axes
        common = {
            axis: first[axis] if all(t.entry.axes[axis] == first[axis] for t in trials) else None
            for axis in self._axes
        }
        label = row_label({axis: common[axis] for axis in self._label_axes})
        row = Row(label, target, group, common, is_base=common["loss"] == "base")
        if unfinished := sum(trial.epochs_left > 0 for trial in trials):
            row.warnings.append(f"partial: {unfinished} of its {len(trials)} trials are unfinished")
        if stopped := sum(first_entry(configuration).stopped for configuration in group):
            row.warnings.append(f"halving stopped {stopped} of its {len(group)} configurations")
        if choice is None:
            row.warnings.append(f"empty: {_why_empty(candidates, target, floor)}")
            return row
        chosen = group[choice.candidate]
        row.axes = {axis: axes_of(chosen)[axis] for axis in self._axes}
        for seed, epoch in choice.epochs.items():
            row.checkpoints[seed] = Checkpoint(chosen[seed], chosen[seed].records[epoch - 1])
        if self._decodes:
            decoded = {seed: self.run.decoded(each) for seed, each in row.checkpoints.items()}
            if None in decoded.values():
                row.warnings.append("greedy: its beam search has not been run")
            else:
                row.is_decoded = True
                row.checkpoints = {seed: each for seed, each in decoded.items() if each}
        return row

    def _compared_row(self, group: list[Configuration], target: str, base: Row | None) -> Row:
        share = self.run.manifest.selection.min_recall if target == "error_rate" else None
        floor = self._grouping.recall_floor(group[0], target)
        row = self._row(group, target, floor)
        row.reference = base
        if share is not None and floor is None:
            row.warnings.append("min_recall is not applied, as there is no BASE recall to hold to")
        if base is None or not base.checkpoints or not row.checkpoints:
            return row

        ours, theirs = row.mean("test", target), base.mean("test", target)
        if ours is not None and theirs is not None:
            row.bold = self._merit(target, ours) > self._merit(target, theirs) + 1e-9
        recall, base_recall = row.mean("test", "recall"), base.mean("test", "recall")
        if recall is not None and base_recall is not None and recall < SILENCE * base_recall:
            row.silent = True
            row.warnings.append(
                f"silence: recall {recall:.2f} is under {SILENCE:.0%} of BASE's {base_recall:.2f}"
            )
        if row.checkpoints.keys() != base.checkpoints.keys():
            row.warnings.append("its seeds are not BASE's")
        if target == "error_rate" and _test_set(row) == _test_set(base):
            self._test_errors(row, base)
        return row

    def _test_errors(self, row: Row, base: Row) -> None:
        """The sign test on errors per input, summed over seeds and references."""
        # Each side is weighted by the other's number of seeds, which matters only if they differ.
        ours, theirs = (
            len(other.checkpoints)
            * sum(self.run.counts(checkpoint, "errors") for checkpoint in side.checkpoints.values())
            for side, other in ((row, base), (base, row))
        )
        fewer, more = int(np.sum(ours < theirs)), int(np.sum(ours > theirs))
        row.p_value = sign_test(fewer, more)
        row.star = row.bold and fewer > more and row.p_value < SIGNIFICANCE


def _test_set(row: Row) -> object:
    trial = next(iter(row.checkpoints.values())).trial.entry.trial
    return trial.corpus, trial.eval_rules


def _why_empty(candidates: Sequence[Candidate], target: str, floor: float | None) -> str:
    if not any(all(candidate.curves.values()) for candidate in candidates):
        return "no configuration has an epoch for every seed"
    if floor is not None and select(candidates, target) is not None:
        return f"no configuration reaches validation recall {floor:.2f} (min_recall) in every seed"
    return f"no configuration has a validation {target} in every seed"
