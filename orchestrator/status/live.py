"""The status of a run while it trains, kept current by reading only the trials that changed."""

import threading
from dataclasses import replace

from orchestrator.runs.manifest import trunks_of
from orchestrator.runs.trials import read_trial
from orchestrator.selection.grouping import with_base_recalls
from orchestrator.status.run import RunStatus
from trainable.store import Store


class LiveStatus:
    """The run tells it what has changed, and a display asks from a thread of its own."""

    def __init__(self, store: Store, status: RunStatus) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._changed: set[str] = set()
        self._status = status

    def note_change(self, trial_id: str) -> None:
        with self._lock:
            self._changed.add(trial_id)

    def follow(self, status: RunStatus) -> None:
        """Go on from the status with which a new round begins."""
        with self._lock:
            self._status = status

    def now(self) -> RunStatus:
        with self._lock:
            if self._changed:
                self._read_changes()
            return self._status

    def _read_changes(self) -> None:
        manifest = self._status.manifest
        trials = []
        for entry, trial in zip(manifest.entries, self._status.trials, strict=True):
            if entry.id in self._changed:
                trial = read_trial(self._store, entry, manifest.output_metrics)
            trials.append(trial)
        trunks = []
        for entry, trunk in zip(trunks_of(manifest.entries), self._status.trunks, strict=True):
            if entry.id in self._changed:
                trunk = read_trial(self._store, entry, ())
            trunks.append(trunk)
        # An epoch is announced before the metrics of its outputs are stored.
        self._changed &= {trial.entry.id for trial in trials if trial.is_unscored}
        trials = with_base_recalls(manifest, trials)
        self._status = replace(self._status, trials=trials, trunks=trunks)
