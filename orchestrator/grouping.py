"""A run's trials as configurations, and its configurations as the rows of a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from orchestrator.manifest import NOT_FOR_BASE, Entry
from orchestrator.selector import Candidate, select, validation_only
from orchestrator.status import RunStatus, TrialStatus

Configuration = dict[int, TrialStatus]
"""The trials that differ only in their seed, by seed."""

Key = tuple[Any, ...]


def first_entry(configuration: Configuration) -> Entry:
    return next(iter(configuration.values())).entry


def axes_of(configuration: Configuration) -> dict[str, Any]:
    return first_entry(configuration).axes


def configuration_key(entry: Entry) -> Key:
    return tuple(value for axis, value in entry.axes.items() if axis != "seed")


def configurations(trials: Iterable[TrialStatus]) -> list[Configuration]:
    found: dict[Key, Configuration] = defaultdict(dict)
    for trial in trials:
        found[configuration_key(trial.entry)][trial.entry.axes["seed"]] = trial
    return list(found.values())


class Grouping:
    """Each row has one value on each of the row axes, and is chosen from its configurations."""

    def __init__(self, status: RunStatus, row_axes: Sequence[str] | None = None) -> None:
        self._selection = status.manifest.selection
        self.row_axes = row_axes or self._selection.rows
        self._curves = {id(trial): validation_only(trial.records) for trial in status.trials}
        self.configurations = configurations(status.trials)
        groups: dict[Key, list[Configuration]] = defaultdict(list)
        for each in self.configurations:
            groups[tuple(axes_of(each)[axis] for axis in self.row_axes)].append(each)

        self.bases: dict[Key, list[Configuration]] = {}
        """By `reference_key`."""
        self.others: list[list[Configuration]] = []
        for group in groups.values():
            if all(axes_of(configuration)["loss"] == "base" for configuration in group):
                self.bases[self.reference_key(group[0])] = group
            else:
                self.others.append(group)

    def reference_key(self, configuration: Configuration) -> Key:
        """Its values on the row axes on which a row and its BASE must agree."""
        shared = (axis for axis in self.row_axes if axis not in ("loss", *NOT_FOR_BASE))
        return tuple(axes_of(configuration)[axis] for axis in shared)

    def candidate(self, configuration: Configuration, epochs: int | None = None) -> Candidate:
        curves = {seed: self._curves[id(trial)][:epochs] for seed, trial in configuration.items()}
        return Candidate(axes_of(configuration)["strength"], curves)

    def recall_floor(self, configuration: Configuration, target: str) -> float | None:
        """The validation recall that its epochs need: `min_recall` of its BASE's, on BLEU."""
        share, base = self._selection.min_recall, self.bases.get(self.reference_key(configuration))
        if target != "error_rate" or share is None or base is None:
            return None
        candidates = list(map(self.candidate, base))
        if (choice := select(candidates, "bleu")) is None:
            return None
        curves = candidates[choice.candidate].curves
        recalls = [curves[seed][epoch - 1]["valid_recall"] for seed, epoch in choice.epochs.items()]
        return None if None in recalls else share * fmean(recalls)
