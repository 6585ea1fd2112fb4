"""Choosing checkpoints on validation (section 3.2). Test scores never come in here."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from trainable.metrics.paper import Merit, merit
from trainable.store.retention import Commit, best_epoch, recall_of


class Candidate(NamedTuple):
    """One tuned configuration of a row."""

    strength: float | None
    curves: Mapping[int, Sequence[Commit]]
    """Each seed's epochs, as `validation_only` leaves them."""


class Choice(NamedTuple):
    candidate: int
    epochs: dict[int, int]
    """By seed."""
    score: float
    """Those epochs' mean on validation."""
    is_eligible: bool
    """Whether every seed reaches the floor on recall. If not, it only comes nearest."""


def validation_only(commits: Sequence[Commit]) -> list[dict[str, Any]]:
    if not commits:
        return []
    columns = [name for name in commits[0] if name == "epoch" or name.startswith("valid_")]
    curve = []
    for commit in commits:
        curve.append({column: commit[column] for column in columns})
    return curve


def select(
    candidates: Sequence[Candidate],
    target: str,
    min_recall: float | None = None,
    merit: Merit = merit,
    min_bleu: float | None = None,
) -> Choice | None:
    """The configuration whose seeds' best epochs are best on average, and those epochs.

    Those in which every seed reaches `min_recall`, in percent, come first, and then the nearest to
    it. Next, likewise, come those whose epochs reach `min_bleu` on average. Ties go to the smallest
    strength, and then to the first declared. One in which a seed has no score is out.
    """
    ranked = []
    for index, (strength, curves) in enumerate(candidates):
        chosen = {}
        for seed, curve in curves.items():
            if commit := best_epoch(_eligible(curve, target, min_recall), target, merit):
                chosen[seed] = commit
        if len(chosen) < len(curves):
            continue
        mean = fmean(commit[f"valid_{target}"] for commit in chosen.values())
        lacking_recall = fmean(recall_shortfall(commit, min_recall) for commit in chosen.values())
        lacking_bleu = bleu_shortfall(chosen.values(), min_bleu)
        # Rounded, because equal fractions can average to floats that differ in the last bit.
        cost = -round(merit(target, mean), 9)
        rank = (round(lacking_recall, 9), lacking_bleu, cost, strength or 0.0, index)
        epochs = {seed: commit["epoch"] for seed, commit in chosen.items()}
        ranked.append((rank, Choice(index, epochs, mean, is_eligible=not lacking_recall)))
    return min(ranked)[1] if ranked else None


def recall_shortfall(commit: Commit, min_recall: float | None) -> float:
    """How far its validation recall is below the floor, or 0."""
    if min_recall is None:
        return 0.0
    return max(0.0, round(min_recall - recall_of(commit), 9))


def bleu_shortfall(commits: Iterable[Commit], min_bleu: float | None) -> float:
    """How far their mean validation BLEU is below the floor, or 0."""
    if min_bleu is None:
        return 0.0
    return max(0.0, round(min_bleu - fmean(commit["valid_bleu"] or 0 for commit in commits), 9))


def _eligible(curve: Sequence[Commit], target: str, min_recall: float | None) -> list[Commit]:
    """The scored epochs that reach the floor or, if none does, those that come nearest."""
    scored = [commit for commit in curve if commit[f"valid_{target}"] is not None]
    least = min((recall_shortfall(commit, min_recall) for commit in scored), default=0.0)
    return [commit for commit in scored if recall_shortfall(commit, min_recall) == least]
