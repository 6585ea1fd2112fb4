"""How good each configuration is so far, by the selector's rule and on validation alone."""

from collections.abc import Sequence

from orchestrator.runs.trials import TrialStatus, is_silent
from orchestrator.selection.grouping import (
    Configuration,
    Grouping,
    axes_of,
    first_entry,
    valid_mean,
)
from orchestrator.selection.selector import select
from orchestrator.status.run import RunStatus
from trainable.metrics.paper import Merit, merit
from trainable.store.retention import WON_BY_SILENCE


class Standings:
    """Wherever `epochs` is None, all that the run wants of a configuration is meant."""

    def __init__(self, status: RunStatus, *, retry_failed: bool = False) -> None:
        self.grouping = Grouping(status.manifest, status.trials)
        self._merit = status.manifest.merit
        self._ended = ("diverged",) if retry_failed else ("diverged", "failed")
        self._min_recall = status.manifest.selection.min_recall
        self._first_rung = min(status.manifest.halving.epochs, default=None)

    def is_trained(self, configuration: Configuration, epochs: int | None = None) -> bool:
        """Whether every seed has come that far, or never will."""
        trials = configuration.values()
        return all(_has(trial, epochs) or trial.state in self._ended for trial in trials)

    def can_judge(
        self, configuration: Configuration, targets: Sequence[str], epochs: int | None = None
    ) -> bool:
        """Whether it is trained, and so is the BASE that sets its floor on recall."""
        if not self.is_trained(configuration, epochs):
            return False
        if not any(map(self._has_floor, targets)):
            return True
        bases, base_epochs = self._floor_setters(configuration, epochs)
        return all(self.is_trained(base, base_epochs) for base in bases)

    def value(
        self, configuration: Configuration, target: str, epochs: int | None = None
    ) -> float | None:
        """The mean of its seeds' best epochs. None if any seed is short or has none eligible."""
        if not all(_has(t, epochs) or t.state == "diverged" for t in configuration.values()):
            return None
        floor = self._floor(configuration, target, epochs)
        candidate = self.grouping.candidate(configuration, epochs)
        choice = select([candidate], target, floor, self._merit)
        return choice.score if choice and choice.is_eligible else None

    def is_silent(self, configuration: Configuration, targets: Sequence[str]) -> bool | None:
        """Whether it is silent at the epochs that any target chooses, or None if unknown."""
        grouping = self.grouping
        base_recall = grouping.settled_base_recall(configuration)
        choices = (grouping.chosen([configuration], target) for target in targets)
        recalls = [valid_mean(choice, "recall") for choice in choices]
        if base_recall is None:
            # Whatever BASE would come to, a recall of 0 is silence.
            return True if 0 in recalls else None
        return any(is_silent(recall, base_recall) for recall in recalls)

    def ranked(
        self, contestants: Sequence[Configuration], targets: Sequence[str], epochs: int
    ) -> list[Configuration]:
        """Best first: by the best place on any target, then the places' sum, then low strength."""

        def order(configuration: Configuration, target: str) -> tuple[float, ...]:
            if (value := self.value(configuration, target, epochs)) is not None:
                return 0, -round(self._merit(target, value), 9)
            # Early on none may have the recall that is asked for. The nearest to it goes first.
            recall = self.value(configuration, "recall", epochs)
            return (2,) if recall is None else (1, -recall)

        places: list[list[int]] = [[] for _ in contestants]
        for target in targets:
            keys = [order(configuration, target) for configuration in contestants]
            # Equals share a place, or a tie on one target could outrank a lead on another.
            for own, key in zip(places, keys, strict=True):
                own.append(sum(other < key for other in keys))

        def rank(index: int) -> tuple[float, ...]:
            strength = axes_of(contestants[index])["strength"] or 0
            return min(places[index]), sum(places[index]), strength

        return [contestants[index] for index in sorted(range(len(contestants)), key=rank)]

    def _has_floor(self, target: str) -> bool:
        return target in WON_BY_SILENCE and self._min_recall > 0

    def _floor(self, configuration: Configuration, target: str, epochs: int | None) -> float | None:
        if not self._has_floor(target):
            return None
        bases, base_epochs = self._floor_setters(configuration, epochs)
        recall = valid_mean(self.grouping.chosen(bases, "bleu", base_epochs), "recall")
        return None if recall is None else self._min_recall * recall

    def _floor_setters(
        self, configuration: Configuration, rung: int | None
    ) -> tuple[list[Configuration], int | None]:
        """The BASE configurations that set its floor, and how many of their epochs count.

        Halving decides again in every round, so at a rung only a BASE that later rounds leave as it
        is may count: the grids', or else the first epochs of those that were proposed by then.
        """
        bases = self.grouping.bases.get(self.grouping.reference_key(configuration), [])
        if rung is None:
            return bases, None
        if in_grids := [base for base in bases if first_entry(base).batch is None]:
            return in_grids, None
        batch = first_entry(configuration).batch or 0
        earlier = [base for base in bases if (first_entry(base).batch or 0) <= batch]
        return earlier, self._first_rung


def pareto_front(
    values: Sequence[Sequence[float | None]], targets: Sequence[str], merit: Merit = merit
) -> list[int]:
    """The places of those that no other equals on every target and beats on one.

    >>> pareto_front([[20, 9], [22, 11], [19, 10], [30, None]], ["bleu", "error_rate"])
    [0, 1]
    """
    merits = {}
    for index, own in enumerate(values):
        scores = [value for value in own if value is not None]
        if len(scores) == len(targets):
            merits[index] = list(map(merit, targets, scores))

    def is_beaten(own: list[float]) -> bool:
        for other in merits.values():
            if other != own and all(a >= b for a, b in zip(other, own, strict=True)):
                return True
        return False

    return [index for index, own in merits.items() if not is_beaten(own)]


def _has(trial: TrialStatus, epochs: int | None) -> bool:
    return len(trial.commits) >= min(trial.entry.epochs, epochs or trial.entry.epochs)
