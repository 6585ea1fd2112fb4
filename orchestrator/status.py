"""How far a run has come: its manifest beside what the store holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from orchestrator.manifest import Entry, Manifest
from orchestrator.runs import Runs
from trainable.measures import Measure
from trainable.metrics import Scores
from trainable.records import SCORED_SPLITS
from trainable.retention import Record, best_epoch
from trainable.store import Damage, Store, TrialFolder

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
    is_unmeasured: bool = False
    """A stored epoch has yet to be scored by one of the run's metrics of outputs."""

    @property
    def epochs_left(self) -> int:
        return 0 if self.state == "diverged" else self.entry.epochs - len(self.records)

    def best_valid(self, manifest: Manifest) -> Scores:
        best = {m: best_epoch(self.records, m, manifest.merit) for m in manifest.metrics}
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
        is_behind = any(trial.epochs_left or trial.is_unmeasured for trial in self.trials)
        return not (is_behind or self.manifest.epochs_to_come)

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
                    "best_valid": trial.best_valid(self.manifest),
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
    trials = []
    for entry in manifest.entries:
        trial = _trial_status(store, entry)
        records, is_whole = with_measures(store.trial(entry.id), trial.records, manifest.measures)
        trials.append(trial._replace(records=records, is_unmeasured=not is_whole))
    return RunStatus(manifest, trials)


def with_measures(
    folder: TrialFolder, records: list[Record], measures: Sequence[Measure]
) -> tuple[list[Record], bool]:
    """The records with the measures' columns, and whether every one had been scored."""
    is_whole = True
    for measure in measures:
        scores = folder.measured(measure.key).scores(records)
        is_whole &= len(scores) == len(records)
        columns = {f"{split}_{measure.name}": split for split in SCORED_SPLITS}
        records = [
            {
                **r,
                **{name: scores.get(r["epoch"], {}).get(split) for name, split in columns.items()},
            }
            for r in records
        ]
    return records, is_whole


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
