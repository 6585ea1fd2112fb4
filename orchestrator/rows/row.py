"""One row of a table: what the selector chose for a target, and how it did on test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from orchestrator.runs.trials import Checkpoint, TrialStatus, is_silent
from orchestrator.selection.grouping import (
    Configuration,
    trials_of,
)
from trainable.loss_costs import PROMPT
from trainable.metrics.paper import Scores


@dataclass(eq=False)
class Row:
    label: str
    target: str
    group: list[Configuration]
    """The configurations that it was chosen from."""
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
    def trials(self) -> list[TrialStatus]:
        """All the trials that it was chosen from."""
        return trials_of(self.group)

    @property
    def chosen_from(self) -> int:
        """How many checkpoints it was chosen from, over all its seeds."""
        return sum(len(trial.own_commits) for trial in self.trials)

    @property
    def is_stopped(self) -> bool:
        """Halving stopped the chosen configuration, so it had fewer epochs to choose from."""
        return any(trial.entry.stopped for trial, _ in self.checkpoints.values())

    @property
    def is_prompt(self) -> bool:
        return bool(self.axes["loss"] == PROMPT)

    @property
    def is_seedless(self) -> bool:
        """Whether any seed would give its outputs: no training, no shots and no sampling."""
        if len(self.checkpoints) != 1:
            return False
        (checkpoint,) = self.checkpoints.values()
        trial = checkpoint.trial.entry.trial
        is_sampled = checkpoint.decoding is not None and checkpoint.decoding.samples
        return trial.loss == PROMPT and not trial.shots and not is_sampled

    @property
    def has_test(self) -> bool:
        """Whether it has checkpoints, each with outputs and scores on test."""
        return bool(self.checkpoints) and all(each.has_test for each in self.checkpoints.values())

    @property
    def stop_penalty(self) -> float | None:
        """The penalty that validation chose, or None if its outputs are greedy."""
        decoding = next((each.decoding for each in self.checkpoints.values()), None)
        return decoding.stop_penalty if decoding and self.is_decoded else None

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

    def checkpoint_of(self, seed: int) -> Checkpoint:
        """That seed's. The one checkpoint of a seedless row is every seed's."""
        return self.checkpoints[min(self.checkpoints) if self.is_seedless else seed]

    def shared_seeds(self, other: "Row") -> list[int]:
        """The seeds that both rows have, if they are decoded alike and scored on one test set."""
        seeds = sorted(self.checkpoints.keys() & other.checkpoints.keys())
        if self.is_seedless or other.is_seedless:
            seeds = sorted(other.checkpoints if self.is_seedless else self.checkpoints)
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
