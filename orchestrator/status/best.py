"""The best validation scores so far, as `study status` and the live display show them."""

from collections.abc import Sequence
from functools import partial

from orchestrator.runs.manifest import Manifest
from orchestrator.runs.trials import TrialStatus

NO_SCORE = "-"


def shown_metrics(manifest: Manifest) -> list[str]:
    """BLEU, on which BASE is selected, and the study's own targets."""
    return list(dict.fromkeys(["bleu", *manifest.selection.targets]))


def best_text(trials: Sequence[TrialStatus], metric: str, manifest: Manifest) -> str:
    """The best of these trials' scores, or "silent" if each owes its score to saying less."""
    judged = [trial for trial in trials if _can_be_judged(trial, metric)]
    if not judged:
        return NO_SCORE
    scores = [trial.best(metric, manifest.merit) for trial in judged]
    heard = [score for score in scores if score is not None]
    if not heard:
        return "silent"
    return f"{max(heard, key=partial(manifest.merit, metric)):.2f}"


def _can_be_judged(trial: TrialStatus, metric: str) -> bool:
    if metric in trial.untested:
        return False
    return any(commit.get(f"valid_{metric}") is not None for commit in trial.own_commits)
