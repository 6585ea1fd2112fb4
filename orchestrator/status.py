"""How far a run has come: its manifest beside what the store holds."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from orchestrator.manifest import Entry, Manifest, Runs
from trainable.metrics import METRICS, Scores
from trainable.retention import Record, best_epoch
from trainable.store import Damage, Store

TROUBLES = ("diverged", "failed", "damaged")

State = Literal["done", "stopped", "diverged", "failed", "damaged", "started", "waiting"]


class TrialStatus(NamedTuple):
    entry: Entry
    records: list[Record]
    """The committed epochs, up to the number that this study wants."""
    state: State
    failure: Path | None = None
    damage: Damage | None = None
    """What keeps the later epochs from being read."""

    @property
    def epochs_left(self) -> int:
        return 0 if self.state == "diverged" else self.entry.epochs - len(self.records)

    def best_valid(self) -> Scores:
        best = {metric: best_epoch(self.records, metric) for metric in METRICS}
        return {metric: r[f"valid_{metric}"] if r else None for metric, r in best.items()}


@dataclass(frozen=True)
class RunStatus:
    manifest: Manifest
    trials: list[TrialStatus]

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def complete(self) -> bool:
        """Nothing is left to train. A trial that diverged has come to its end."""
        return not (self.manifest.epochs_to_come or any(t.epochs_left for t in self.trials))

    def as_dict(self) -> dict[str, Any]:
        states = Counter[str](trial.state for trial in self.trials)
        return {
            "name": self.name,
            "complete": self.complete,
            "trials_wanted": len(self.trials),
            **{f"trials_{state}": states[state] for state in ("done", "stopped", *TROUBLES)},
            "trials_left": sum(trial.epochs_left > 0 for trial in self.trials),
            "epochs_wanted": sum(trial.entry.epochs for trial in self.trials),
            "epochs_done": sum(len(trial.records) for trial in self.trials),
            "epochs_to_come": self.manifest.epochs_to_come,
            "trials": [
                {
                    "trial_id": trial.entry.id,
                    **trial.entry.axes,
                    "state": trial.state,
                    "epochs_wanted": trial.entry.epochs,
                    "epochs_done": len(trial.records),
                    "best_valid": trial.best_valid(),
                }
                for trial in self.trials
            ],
        }

    def summary(self) -> str:
        states = Counter[str](trial.state for trial in self.trials)
        trouble = "".join(f", {states[s]} {s}" for s in ("stopped", *TROUBLES) if states[s])
        done = sum(len(trial.records) for trial in self.trials)
        wanted = sum(trial.entry.epochs for trial in self.trials)
        trials = f"{states['done']:,} of {len(self.trials):,} trials done{trouble}"
        more = self.manifest.epochs_to_come
        later = f", and up to {more:,} in later rounds" if more else ""
        return f"{trials}, {done:,} of {wanted:,} epochs{later}"


def read_status(store: Store, manifest: Manifest) -> RunStatus:
    return RunStatus(manifest, [_trial_status(store, entry) for entry in manifest.entries])


def run_status(name: str | None = None, *, results: Path | str = "results") -> RunStatus:
    """How far the named run, or the latest, has come."""
    store = Store(results)
    return read_status(store, Runs(store).load(name))


def remove_run(name: str, *, results: Path | str = "results") -> None:
    """Forget a run. Its trials stay in the store, for any study that wants them."""
    Runs(Store(results)).remove(name)


def _trial_status(store: Store, entry: Entry) -> TrialStatus:
    folder = store.trial(entry.id)
    records, damage = folder.read()
    records = records[: entry.epochs]
    if len(records) == entry.epochs:
        paused: State = "stopped" if entry.stopped else "started"
        return TrialStatus(entry, records, paused if entry.goal else "done")
    if damage:
        return TrialStatus(entry, records, "damaged", damage=damage)
    if folder.diverged_at() is not None:
        return TrialStatus(entry, records, "diverged")
    if failure := folder.failure():
        return TrialStatus(entry, records, "failed", failure)
    return TrialStatus(entry, records, "started" if records else "waiting")
