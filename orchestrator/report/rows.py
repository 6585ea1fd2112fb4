"""The rows of a report: for each target, what the selector chose and how it did on test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from orchestrator.manifest import NOT_FOR_BASE, Selection
from orchestrator.selector import Candidate, select, validation_only
from orchestrator.stats import sign_test
from orchestrator.status import RunStatus, TrialStatus
from trainable.corpus.prepared import Indices
from trainable.metrics import METRICS, Scores, merit
from trainable.retention import Record
from trainable.store import Store

SIGNIFICANCE = 0.05
SILENCE = 0.8
"""A row whose recall is under this share of BASE's avoids errors by saying less."""

Configuration = dict[int, TrialStatus]
"""The trials that differ only in their seed, by seed."""


class Checkpoint(NamedTuple):
    trial: TrialStatus
    record: Record


@dataclass
class Row:
    target: str
    axes: dict[str, Any]
    """The values of the row's own axes and of the chosen configuration's."""
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    """By seed. Empty if nothing could be chosen, and then a warning says why."""
    is_base: bool = False
    partial: bool = False
    bold: bool = False
    star: bool = False
    silent: bool = False
    p_value: float | None = None
    warnings: list[str] = field(default_factory=list)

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

    def means(self, split: str) -> Scores:
        return {metric: self.mean(split, metric) for metric in METRICS}


@dataclass(frozen=True)
class Report:
    table: str
    status: RunStatus
    row_axes: tuple[str, ...]
    rows: list[Row]

    @property
    def bleu_signature(self) -> str:
        corpora = self.status.manifest.corpora.values()
        return ", ".join(dict.fromkeys(corpus.bleu_signature for corpus in corpora))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before quoting any number of it."""
        caveats = []
        if not self.status.complete:
            caveats.append(f"PARTIAL: {self.status.summary()}. The choices may still change.")
        if self.status.manifest.simulated:
            caveats.append("The data is simulated: these are not results on real market comments.")
        for state in ("diverged", "failed"):
            if labels := [t.entry.label for t in self.status.trials if t.state == state]:
                more = f"; and {len(labels) - 3} more" if len(labels) > 3 else ""
                caveats.append(f"{state.capitalize()}: {'; '.join(labels[:3])}{more}.")
        caveats += [f"{trial.damage}." for trial in self.status.trials if trial.damage]
        return caveats


def build_report(status: RunStatus, store: Store, table: str) -> Report:
    selection = status.manifest.selection
    if table == "rules":
        row_axes = tuple(dict.fromkeys(["loss", "rules", *selection.rows]))
        selection = Selection(row_axes, ("error_rate",), selection.min_recall)
    return Report(table, status, selection.rows, _Builder(status, store, selection).rows())


class _Builder:
    def __init__(self, status: RunStatus, store: Store, selection: Selection) -> None:
        self._store, self._selection = store, selection
        self._axes = [axis for axis in status.manifest.axes if axis != "seed"]
        self._errors = cache(self._read_errors)
        self._curves = {id(trial): validation_only(trial.records) for trial in status.trials}

        configurations: dict[tuple[Any, ...], Configuration] = defaultdict(dict)
        for trial in status.trials:
            axes = trial.entry.axes
            configurations[tuple(axes[axis] for axis in self._axes)][axes["seed"]] = trial
        self._groups: dict[tuple[Any, ...], list[Configuration]] = defaultdict(list)
        for configuration in configurations.values():
            axes = _axes_of(configuration)
            self._groups[tuple(axes[axis] for axis in selection.rows)].append(configuration)

    def rows(self) -> list[Row]:
        bases, others = {}, []
        for group in self._groups.values():
            if all(_axes_of(configuration)["loss"] == "base" for configuration in group):
                bases[self._reference_key(group)] = self._row(group, "bleu")
            else:
                others.append(group)
        rows = list(bases.values())
        for target in self._selection.targets:
            for group in others:
                rows.append(
                    self._compared_row(group, target, bases.get(self._reference_key(group)))
                )
        return rows

    def _reference_key(self, group: list[Configuration]) -> tuple[Any, ...]:
        """The row axes on which a row and its BASE must agree."""
        shared = (axis for axis in self._selection.rows if axis not in ("loss", *NOT_FOR_BASE))
        return tuple(_axes_of(group[0])[axis] for axis in shared)

    def _row(self, group: list[Configuration], target: str, floor: float | None = None) -> Row:
        candidates = [
            Candidate(
                _axes_of(configuration)["strength"],
                {seed: self._curves[id(trial)] for seed, trial in configuration.items()},
            )
            for configuration in group
        ]
        choice = select(candidates, target, floor)
        trials = [trial for configuration in group for trial in configuration.values()]
        first = trials[0].entry.axes
        common = {
            axis: first[axis] if all(t.entry.axes[axis] == first[axis] for t in trials) else None
            for axis in self._axes
        }
        row = Row(target, common, is_base=common["loss"] == "base")
        if unfinished := sum(trial.epochs_left > 0 for trial in trials):
            row.partial = True
            row.warnings.append(f"partial: {unfinished} of its {len(trials)} trials are unfinished")
        if choice is None:
            row.warnings.append(f"empty: {_why_empty(candidates, target, floor)}")
            return row
        chosen = group[choice.candidate]
        row.axes = {axis: _axes_of(chosen)[axis] for axis in self._axes}
        for seed, epoch in choice.epochs.items():
            row.checkpoints[seed] = Checkpoint(chosen[seed], chosen[seed].records[epoch - 1])
        return row

    def _compared_row(self, group: list[Configuration], target: str, base: Row | None) -> Row:
        share = self._selection.min_recall if target == "error_rate" else None
        base_recall = base.mean("valid", "recall") if base else None
        floor = None if share is None or base_recall is None else share * base_recall
        row = self._row(group, target, floor)
        if share is not None and floor is None:
            row.warnings.append("min_recall is not applied, as there is no BASE recall to hold to")
        if base is None or not base.checkpoints or not row.checkpoints:
            return row

        ours, theirs = row.mean("test", target), base.mean("test", target)
        if ours is not None and theirs is not None:
            row.bold = merit(target, ours) > merit(target, theirs) + 1e-9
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
            * sum(
                self._errors(t.entry.id, record["epoch"]) for t, record in side.checkpoints.values()
            )
            for side, other in ((row, base), (base, row))
        )
        fewer, more = int(np.sum(ours < theirs)), int(np.sum(ours > theirs))
        row.p_value = sign_test(fewer, more)
        row.star = row.bold and fewer > more and row.p_value < SIGNIFICANCE

    def _read_errors(self, trial_id: str, epoch: int) -> Indices:
        examples = self._store.trial(trial_id).examples(epoch)
        pairs = zip(examples["split"].to_pylist(), examples["errors"].to_pylist(), strict=True)
        return np.array([errors for split, errors in pairs if split == "test"])


def _axes_of(configuration: Configuration) -> dict[str, Any]:
    return next(iter(configuration.values())).entry.axes


def _test_set(row: Row) -> object:
    trial = next(iter(row.checkpoints.values())).trial.entry.trial
    return trial.corpus, trial.eval_rules


def _why_empty(candidates: Sequence[Candidate], target: str, floor: float | None) -> str:
    if not any(all(candidate.curves.values()) for candidate in candidates):
        return "no configuration has an epoch for every seed"
    if floor is not None and select(candidates, target) is not None:
        return f"no configuration reaches validation recall {floor:.2f} (min_recall) in every seed"
    return f"no configuration has a validation {target} in every seed"
