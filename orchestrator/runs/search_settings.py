"""What a study says under [search] and [halving]."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from trainable.settings import bounded

MAX_BATCH = 1_000


@dataclass(frozen=True)
class SearchSettings:
    budget: int | None = bounded(None, ge=1, le=10_000_000)
    """Epochs, summed over every proposal's seeds. A grid's are not counted."""
    targets: tuple[str, ...] = ()
    """The metrics to search for. Default: those of [select]."""
    seeds: tuple[int, ...] = ()
    """Each proposal is trained with them all. Default: the grids' seeds."""
    batch: int = bounded(9, ge=1, le=MAX_BATCH)
    """The proposals that are made together, share cohorts, and are halved together."""
    sampler: Literal["tpe", "random"] = "tpe"
    sampler_seed: int = bounded(0, ge=0)
    warm_start: bool = True
    """Learn from, and report, other runs' finished configurations that lie in the space."""


@dataclass(frozen=True)
class Halving:
    epochs: tuple[int, ...] = ()
    """After each of these the weak configurations stop. With none, nothing does."""
    factor: int = bounded(3, ge=2, le=100)
    """One configuration in this many goes on."""

    def survivors(self, configurations: int) -> int:
        return math.ceil(configurations / self.factor)

    def most_epochs(self, goals: list[int], start: int = 0) -> int:
        """The most epochs that one seed trains after `start`, for configurations of these lengths.

        Here nine train one epoch, three of them two more, and one the last five:

        >>> Halving(epochs=(1, 3)).most_epochs([8] * 9)
        20
        """
        goals = sorted(goals, reverse=True)
        total = 0
        rungs = [epoch for epoch in self.epochs if epoch >= start]
        for rung in rungs:
            total += sum(max(0, min(goal, rung) - start) for goal in goals)
            goals = goals[: self.survivors(len(goals))]
            start = rung
        return total + sum(max(0, goal - start) for goal in goals)


class Dimension(NamedTuple):
    """The values that one setting may take."""

    name: str
    """The setting's key, after its loss if it holds for that loss alone."""
    scale: Literal["choices", "linear", "log"]
    values: list[Any]
    """The choices, or the lowest and the highest."""

    def holds(self, value: Any) -> bool:
        if self.scale == "choices":
            return value in self.values
        return value is not None and bool(self.values[0] <= value <= self.values[1])


Space = dict[str, dict[str, Dimension]]
"""The dimensions of a search, by loss and then by key."""
