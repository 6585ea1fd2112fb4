"""Choosing checkpoints on validation (section 3.2). Test scores never come in here."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from trainable.metrics.paper import Merit, merit
from trainable.store.retention import Commit, best_epoch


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


def validation_only(commits: Sequence[Commit]) -> list[dict[str, Any]]:
    if not commits:
        return []
    columns = [name for name in commits[0] if name.startswith("valid_")]
    return [{column: commit[column] for column in ("epoch", *columns)} for commit in commits]


def select(
    candidates: Sequence[Candidate],
    target: str,
    min_recall: float | None = None,
    merit: Merit = merit,
    min_bleu: float | None = None,
) -> Choice | None:
    """The configuration whose seeds' best epochs are best on average, and those epochs.

    A configuration is out if any seed has no eligible epoch. Ties go to the smallest strength,
    and then to the first declared. `min_recall` is in percent. Those whose epochs reach `min_bleu`
    on average come first, and then the nearest to it.
    """
    ranked = []
    for index, (strength, curves) in enumerate(candidates):
        best = {
            seed: best_epoch(_eligible(curves[seed], min_recall), target, merit) for seed in curves
        }
        found = {seed: commit for seed, commit in best.items() if commit is not None}
        if len(found) == len(curves):
            mean = fmean(commit[f"valid_{target}"] for commit in found.values())
            missed = shortfall(found.values(), min_bleu)
            # Rounded, because equal fractions can average to floats that differ in the last bit.
            rank = (missed, -round(merit(target, mean), 9), strength or 0.0, index)
            epochs = {seed: commit["epoch"] for seed, commit in found.items()}
            ranked.append((rank, Choice(index, epochs, mean)))
    return min(ranked)[1] if ranked else None


def shortfall(commits: Iterable[Commit], min_bleu: float | None) -> float:
    """How far their mean validation BLEU is below the floor, or 0."""
    if min_bleu is None:
        return 0.0
    return max(0.0, round(min_bleu - fmean(commit["valid_bleu"] or 0 for commit in commits), 9))


def _eligible(curve: Sequence[Commit], min_recall: float | None) -> Sequence[Commit]:
    if min_recall is None:
        return curve
    return [commit for commit in curve if (commit["valid_recall"] or 0) >= min_recall - 1e-9]
