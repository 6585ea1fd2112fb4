"""The rows of a report: for each target, what the selector chose and how it did on test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from orchestrator.runs.manifest import show
from orchestrator.runs.status import SILENCE, Checkpoint, is_silent
from orchestrator.selection.grouping import (
    Configuration,
    Grouping,
    axes_of,
    first_entry,
    valid_mean,
)
from orchestrator.selection.names import row_label, shown_axes
from orchestrator.selection.run import Run
from orchestrator.selection.selector import bleu_shortfall, recall_shortfall
from trainable.metrics.paper import Scores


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
    is_partial: bool = False
    missed_floor: str | None = None
    """The floor on recall that no choice reached, in words. The row then shows the nearest."""
    missed_bleu: str | None = None
    """Likewise, the floor that select.max_bleu_drop sets."""
    is_decoded: bool = False
    """Whether its scores are a beam's."""
    decoded: list[dict[int, Checkpoint]] = field(default_factory=list)
    """Its checkpoints under each of the run's ways of decoding, of which validation chose one."""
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
    def silent(self) -> bool:
        """Its test recall is so far under its BASE's that it may owe its scores to saying less."""
        base_recall = self.reference.mean("test", "recall") if self.reference else None
        return is_silent(self.mean("test", "recall"), base_recall)

    @property
    def test_set(self) -> object:
        """Equal for rows that are scored on the same inputs in the same way. It is not empty."""
        trial = next(iter(self.checkpoints.values())).trial.entry.trial
        scored_by = (trial.eval_rules, trial.eval_facts, trial.eval.bleu)
        return trial.corpus, trial.eval.accuracy_sentences, scored_by

    def shared_seeds(self, other: "Row") -> list[int]:
        """Those for which both have a checkpoint, decoded alike and scored on the same test set."""
        seeds = sorted(self.checkpoints.keys() & other.checkpoints.keys())
        if seeds and self.test_set == other.test_set and self.is_decoded == other.is_decoded:
            return seeds
        return []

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
        self.run = run
        self._merit = run.manifest.merit
        self._grouping = Grouping(run.manifest, run.status.trials, row_axes)
        self.targets = targets or run.manifest.selection.targets
        self._wants_beam = not greedy and bool(run.manifest.decodings)
        self.is_decoded = (
            self._wants_beam
            and not run.status.undecoded
            and all(map(run.decoded, self._grouping.selected(self.targets)))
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
        if target in self.targets or not self.is_decoded:
            return self
        return Chooser(self.run, self.row_axes, targets=[*self.targets, target])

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

    def _row(self, group: list[Configuration], target: str, min_bleu: float | None = None) -> Row:
        """min_bleu: for its outputs as this chooser decodes them."""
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
        row.checkpoints = self._grouping.chosen(group, target)
        if not row.checkpoints:
            row.warnings.append(f"empty: {_why_empty(group, target)}")
            return row
        floor = self._grouping.recall_floor(group[0], target)
        if any(recall_shortfall(commit, floor) for _, commit in row.checkpoints.values()):
            share = f"{self.run.manifest.selection.min_recall:.0%}"
            row.missed_floor = f"no choice has {share} of BASE's validation recall in every seed"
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
        return bleu_shortfall((commit for _, commit in checkpoints.values()), min_bleu), -merit

    def _compared_row(self, group: list[Configuration], target: str, base: Row | None) -> Row:
        selection = self.run.manifest.selection
        min_bleu = selection.bleu_floor(target, base.mean("valid", "bleu") if base else None)
        row = self._row(group, target, min_bleu)
        row.reference = base
        if base is None or not row.checkpoints:
            return row
        if bleu_shortfall((commit for _, commit in row.checkpoints.values()), min_bleu):
            drop = show(selection.max_bleu_drop)
            row.missed_bleu = f"no choice is within {drop} of BASE's validation BLEU"
        if row.silent:
            recall = row.mean("test", "recall")
            base_recall = base.mean("test", "recall")
            row.warnings.append(
                f"silence: recall {recall:.2f} is under {SILENCE:.0%} of BASE's {base_recall:.2f}"
            )
        if base.checkpoints and row.checkpoints.keys() != base.checkpoints.keys():
            row.warnings.append("its seeds are not BASE's")
        return row


def _why_empty(group: Sequence[Configuration], target: str) -> str:
    for configuration in group:
        if all(trial.own_commits for trial in configuration.values()):
            return f"no configuration has a validation {target} in every seed"
    return "no configuration has an epoch for every seed"
