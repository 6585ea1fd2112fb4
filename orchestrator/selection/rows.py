"""The rows of a report: for each target, what the selector chose and how it did on test."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np

from orchestrator.runs.manifest import show
from orchestrator.runs.status import SILENCE, WON_BY_SILENCE, Checkpoint, is_silent
from orchestrator.selection.grouping import (
    Configuration,
    Grouping,
    axes_of,
    first_entry,
    valid_mean,
)
from orchestrator.selection.names import row_label, shown_axes
from orchestrator.selection.run import Run
from orchestrator.selection.selector import Candidate, select, shortfall
from orchestrator.selection.significance import sign_test
from trainable.metrics.paper import Scores

SIGNIFICANCE = 0.05
ENOUGH_SEEDS = 3
"""Fewer say too little of the luck of training for a p-value to be trusted."""
NOT_TESTED = "not tested"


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
    is_partial: bool = False
    untested: str | None = None
    """Why it cannot be judged against BASE, if it cannot."""
    is_decoded: bool = False
    """Whether its scores are a beam's."""
    decoded: list[dict[int, Checkpoint]] = field(default_factory=list)
    """Its checkpoints under each of the run's ways of decoding, of which validation chose one."""
    p_value: float | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def chosen_from(self) -> int:
        """How many checkpoints, over all its seeds."""
        return sum(len(trial.own_commits) for each in self.group for trial in each.values())

    @property
    def is_stopped(self) -> bool:
        """Halving stopped the chosen configuration, so it had fewer epochs to choose from."""
        return any(trial.entry.stopped for trial, _ in self.checkpoints.values())

    @property
    def stop_penalty(self) -> float | None:
        """None unless it is decoded."""
        decoding = next((each.decoding for each in self.checkpoints.values()), None)
        return decoding.stop_penalty if decoding else None

    @property
    def epochs(self) -> dict[str, int]:
        return {str(seed): commit["epoch"] for seed, (_, commit) in self.checkpoints.items()}

    @property
    def is_provisional(self) -> bool:
        """It or its BASE is unfinished."""
        return self.is_partial or (self.reference is not None and self.reference.is_partial)

    @property
    def paired_seeds(self) -> int | None:
        """How many it has in common with its BASE. None if either is missing or empty."""
        if not (self.checkpoints and self.reference and self.reference.checkpoints):
            return None
        return len(self.checkpoints.keys() & self.reference.checkpoints.keys())

    def shared_seeds(self, other: "Row") -> list[int]:
        """Those for which both have a checkpoint, decoded alike and scored on the same test set."""
        seeds = sorted(self.checkpoints.keys() & other.checkpoints.keys())
        return seeds if seeds and _test_set(self) == _test_set(other) else []

    def values(self, split: str, metric: str) -> list[float]:
        """Each seed's score, or none at all if a seed's is null."""
        values = [commit[f"{split}_{metric}"] for _, commit in self.checkpoints.values()]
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
    """Selects rows of one run, each row having one value on each of the row axes.

    Its rows are decoded alike: all by the run's beam if they all have been, and otherwise greedily.
    """

    def __init__(
        self,
        run: Run,
        row_axes: Sequence[str] | None = None,
        *,
        greedy: bool = False,
        targets: Sequence[str] | None = None,
    ) -> None:
        """greedy: with the scores that selection saw, even if the run decodes with a beam.

        targets: those whose blocks will be asked for. Default: the run's.
        """
        self.run, self._merit = run, run.manifest.merit
        self._grouping = Grouping(run.manifest, run.status.trials, row_axes)
        self._targets = targets or run.manifest.selection.targets
        self._wants_beam = not greedy and bool(run.manifest.decodings)
        self.is_decoded = (
            self._wants_beam
            and not run.status.undecoded
            and all(map(run.decoded, self._grouping.selected(self._targets)))
        )
        self.row_axes = self._grouping.row_axes
        self._axes = [axis for axis in run.manifest.axes if axis != "seed"]
        self._label_axes = shown_axes(run.manifest, self.row_axes)
        self._bases = {key: self._row(group, "bleu") for key, group in self._grouping.bases.items()}
        self._blocks: dict[str, list[Row]] = {}

    @property
    def bases(self) -> list[Row]:
        return list(self._bases.values())

    def including(self, target: str) -> "Chooser":
        """For a target that the run may not have, and so may not have decoded."""
        if target in self._targets or not self.is_decoded:
            return self
        return Chooser(self.run, self.row_axes, targets=[*self._targets, target])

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

    def _row(
        self,
        group: list[Configuration],
        target: str,
        floor: float | None = None,
        min_bleu: float | None = None,
    ) -> Row:
        """floor: on recall. min_bleu: for its outputs as this chooser decodes them."""
        trials = [trial for configuration in group for trial in configuration.values()]
        first = trials[0].entry.axes
        common = {
            axis: first[axis] if all(t.entry.axes[axis] == first[axis] for t in trials) else None
            for axis in self._axes
        }
        label = row_label({axis: common[axis] for axis in self._label_axes})
        row = Row(label, target, group, common, is_base=common["loss"] == "base")
        row.is_partial = self._grouping.is_partial(group)
        if unfinished := sum(trial.epochs_left > 0 for trial in trials):
            row.warnings.append(f"partial: {unfinished} of its {len(trials)} trials are unfinished")
        if stopped := sum(first_entry(configuration).stopped for configuration in group):
            row.warnings.append(f"halving stopped {stopped} of its {len(group)} configurations")
        row.checkpoints = self._grouping.chosen(group, target, floor)
        if not row.checkpoints:
            candidates = list(map(self._grouping.candidate, group))
            row.warnings.append(f"empty: {_why_empty(candidates, target, floor)}")
            return row
        chosen = next(iter(row.checkpoints.values())).trial.entry.axes
        row.axes = {axis: chosen[axis] for axis in self._axes}
        if self._wants_beam:
            self._decode(row, min_bleu)
        return row

    def _decode(self, row: Row, min_bleu: float | None) -> None:
        decoded = {seed: self.run.decoded(each) for seed, each in row.checkpoints.items()}
        if not all(decoded.values()):
            row.warnings.append("greedy: its beam search has not been run")
        elif not self.is_decoded:
            row.warnings.append("greedy: another row's beam search has not been run")
        else:
            row.is_decoded = True
            ways = zip(*decoded.values(), strict=True)
            row.decoded = [dict(zip(decoded, way, strict=True)) for way in ways]
            # On a tie, the first: the smallest penalty.
            row.checkpoints = min(row.decoded, key=lambda way: self._rank(row, way, min_bleu))

    def _rank(
        self, row: Row, checkpoints: dict[int, Checkpoint], min_bleu: float | None
    ) -> tuple[float, float]:
        """As the selector ranks configurations: the lowest wins."""
        mean = valid_mean(checkpoints, row.target)
        merit = -math.inf if mean is None else round(self._merit(row.target, mean), 9)
        return shortfall((commit for _, commit in checkpoints.values()), min_bleu), -merit

    def _compared_row(self, group: list[Configuration], target: str, base: Row | None) -> Row:
        selection = self.run.manifest.selection
        share = selection.min_recall if target == "error_rate" else None
        floor = self._grouping.recall_floor(group[0], target)
        min_bleu = selection.bleu_floor(target, base.mean("valid", "bleu") if base else None)
        row = self._row(group, target, floor, min_bleu)
        row.reference = base
        if share is not None and floor is None:
            row.warnings.append("min_recall is not applied, as there is no BASE recall to hold to")
        row.untested = _why_untested(row, base)
        if base is None or not base.checkpoints or not row.checkpoints:
            return row

        if shortfall((commit for _, commit in row.checkpoints.values()), min_bleu):
            drop = show(selection.max_bleu_drop)
            row.untested = row.untested or f"no choice is within {drop} of BASE's validation BLEU"
        recall, base_recall = row.mean("test", "recall"), base.mean("test", "recall")
        if is_silent(recall, base_recall):
            row.silent = True
            row.warnings.append(
                f"silence: recall {recall:.2f} is under {SILENCE:.0%} of BASE's {base_recall:.2f}"
            )
        ours, theirs = row.mean("test", target), base.mean("test", target)
        if ours is not None and theirs is not None and not (row.silent or row.untested):
            row.bold = self._merit(target, ours) > self._merit(target, theirs) + 1e-9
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


def few_seeds(paired: Iterable[int | None]) -> list[str]:
    """A warning, if any of these comparisons has too few seeds.

    >>> few_seeds([3, None]), few_seeds([3, 2])[0][:21]
    ([], 'Too few paired seeds:')
    """
    few = sorted({count for count in paired if count is not None and count < ENOUGH_SEEDS})
    if not few:
        return []
    return [
        f"Too few paired seeds: {' or '.join(map(str, few))}. With fewer than three, a difference "
        "may be the luck of training: trust no p-value or verdict here."
    ]


def _why_untested(row: Row, base: Row | None) -> str | None:
    if base is None:
        return "there is no BASE"
    if base.is_partial:
        return "BASE is unfinished"
    if row.is_partial:
        return "it is unfinished"
    if not base.checkpoints or not row.checkpoints:
        return "it is empty" if base.checkpoints else "BASE is empty"
    could_be_silent = row.target in WON_BY_SILENCE or row.mean("test", "recall") == 0
    if could_be_silent and not base.mean("test", "recall"):
        return "BASE has no recall to judge silence by"
    if row.is_decoded != base.is_decoded:
        return "it is not decoded as BASE is"
    return None


def _test_set(row: Row) -> object:
    trial = next(iter(row.checkpoints.values())).trial.entry.trial
    return trial.corpus, trial.eval_rules, trial.eval_facts, row.is_decoded


def _why_empty(candidates: Sequence[Candidate], target: str, floor: float | None) -> str:
    if not any(all(candidate.curves.values()) for candidate in candidates):
        return "no configuration has an epoch for every seed"
    if floor is not None and select(candidates, target) is not None:
        return f"no configuration reaches validation recall {floor:.2f} (min_recall) in every seed"
    return f"no configuration has a validation {target} in every seed"
