"""What a tracker is told of a trial. Test scores are left out, so that nobody tunes on them."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple, Protocol

from orchestrator.runs.status import RunStatus, TrialStatus
from trainable.store.retention import Commit

Setting = str | int | float | bool
SECTIONS = ("model", "train", "eval")


class History(NamedTuple):
    id: str
    label: str
    settings: dict[str, Setting]
    epochs: list[dict[str, float]]
    """From the first, each with `train/loss` and `valid/METRIC`."""
    is_over: bool
    has_failed: bool


class Tracker(Protocol):
    is_watched: bool
    """Whether anyone could see a trial's epochs before it is over."""

    def send(self, history: History) -> None:
        """Only what the tracker lacks."""


def histories(status: RunStatus) -> Iterator[History]:
    """Of each trial that has an epoch, once."""
    manifest = status.manifest

    def is_scored(commit: Commit) -> bool:
        return all(commit[f"valid_{spec.name}"] is not None for spec in manifest.output_metrics)

    for trial in {trial.entry.id: trial for trial in status.trials}.values():
        # An epoch is sent once, so it waits for all its scores.
        commits = takewhile(is_scored, trial.commits) if trial.is_unscored else trial.commits
        epochs = [_curves(commit, manifest.tunable_metrics) for commit in commits]
        if epochs:
            is_over = trial.state not in ("started", "damaged") and not trial.is_unscored
            has_failed = trial.state in ("failed", "diverged")
            entry = trial.entry
            yield History(entry.id, entry.label, _settings(trial), epochs, is_over, has_failed)


def _curves(commit: Commit, metrics: list[str]) -> dict[str, float]:
    values = {"train/loss": commit["train_loss"]}
    values |= {f"valid/{metric}": commit[f"valid_{metric}"] for metric in metrics}
    return {name: value for name, value in values.items() if value is not None}


def _settings(status: TrialStatus) -> dict[str, Setting]:
    entry, trial = status.entry, status.entry.trial
    settings: dict[str, Any] = {"trial_id": entry.id, "corpus": trial.corpus}
    for section in SECTIONS:
        settings |= {f"{section}.{k}": v for k, v in vars(getattr(trial, section)).items()}
    if trial.pretrained:
        settings |= {f"pretrained.{key}": value for key, value in vars(trial.pretrained).items()}
    settings |= {"train.precision": trial.precision, **entry.axes}
    return {
        key: value if isinstance(value, Setting) else str(value)
        for key, value in settings.items()
        if value not in (None, (), {})
    }
