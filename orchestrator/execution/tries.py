"""How often each trial has been tried, and what a worker's death means for its next try."""

from collections.abc import Iterable

from orchestrator.execution.scheduling import PlannedCohort
from orchestrator.execution.workers import TRIES, Event, cause_of
from orchestrator.runs.manifest import Entry
from orchestrator.runs.trials import TrialStatus, read_trial
from trainable.errors import counted
from trainable.store import Store
from trainable.store.attempt import note_setback


class Tries:
    def __init__(self, store: Store, trial_ids: Iterable[str]) -> None:
        self._store = store
        self._counts = dict.fromkeys(trial_ids, 0)
        """Since each trial last committed an epoch."""
        self._most_together: dict[str, int] = {}
        self._given_up: set[str] = set()

    def admit(self, trials: Iterable[TrialStatus]) -> None:
        """Those that a later round wants."""
        for trial in trials:
            self._counts.setdefault(trial.entry.id, TRIES if trial.state == "failed" else 0)

    def has_more(self, trial_id: str) -> bool:
        return self._counts.get(trial_id, TRIES) < TRIES

    def start(self, cohort: PlannedCohort) -> int:
        """Returns how many of its trials may train together."""
        ids = [entry.id for entry in cohort.entries]
        most = min(len(ids), *(self._most_together.get(each, len(ids)) for each in ids))
        for trial_id in ids:
            self._counts[trial_id] += 1
        return most

    def note_epoch(self, trial_id: str) -> None:
        self._counts[trial_id] = 0

    def give_up(self, cohort: PlannedCohort) -> list[Entry]:
        """Its unfinished trials that have now run out of tries, each stored as failed."""
        failed = []
        for entry in cohort.entries:
            if self.has_more(entry.id) or entry.id in self._given_up:
                continue
            if not read_trial(self._store, entry, output_metrics=()).epochs_left:
                continue
            # A job can end with no error and no epoch, as when a user's code calls sys.exit.
            if self._store.trial(entry.id).failure() is None:
                cause = f"Its job ended {TRIES} times without an error, and stored no epoch."
                self._store.claim(entry.id, entry.trial).fail(cause)
            self._given_up.add(entry.id)
            failed.append(entry)
        return failed

    def note_setback(self, cohort: PlannedCohort, event: Event) -> str:
        """Store why a cohort stopped, as a worker cannot store its own death. Returns a notice."""
        is_retried = event["event"] == "retried"
        outcome = "It goes on from its last epoch"
        if most := event["split_to"]:
            outcome += f", {counted(most, 'trial')} at a time in case memory ran out"
            for entry in cohort.entries:
                # No trial is to blame until it has had the memory to itself.
                self._most_together[entry.id], self._counts[entry.id] = most, 0
        for entry in cohort.entries:
            folder = self._store.trial(entry.id)
            if len(folder.commits()) >= entry.epochs or folder.diverged_at() is not None:
                continue
            is_given_up = not is_retried and not self.has_more(entry.id)
            if is_retried:
                self._counts[entry.id] += 1
            if is_given_up:
                outcome = "It is not tried again in this run"
            if folder.failure() is None:
                if is_given_up:
                    self._store.claim(entry.id, entry.trial).fail(event["traceback"])
                else:
                    note_setback(folder, event["traceback"])
        return f"A cohort failed: {cause_of(event)}. {outcome}."
