"""MLflow: an experiment for the run, and in it one of MLflow's runs for each trial."""

import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.tracking import MlflowClient

from orchestrator.tracking.destinations import Destination
from orchestrator.tracking.history import TrialHistory

DEFAULT_EXPERIMENT = "0"
"""The id of the experiment that MLflow puts in a new database."""


class MlflowTracker:
    is_live = True

    def __init__(self, uri: str, run: str) -> None:
        destination = Destination.parse(f"mlflow:{uri or os.environ['MLFLOW_TRACKING_URI']}")
        database = destination.path if destination.is_sqlite else None
        is_new_database = database is not None and not database.exists()
        self._client = MlflowClient(uri or None)
        name, found = self._find_experiment(run)
        if found:
            self._experiment = found.experiment_id
            return
        self._experiment = self._client.create_experiment(name)
        if database:
            _make_location_relative(database, self._experiment)
            if is_new_database:
                _make_location_relative(database, DEFAULT_EXPERIMENT)

    def send(self, history: TrialHistory) -> None:
        run = self._run_of(history)
        run_id = run.info.run_id
        settings = []
        for name, value in history.settings.items():
            if _key(name) not in run.data.params:
                settings.append(Param(_key(name), str(value)))
        metrics = self._missing_metrics(run_id, history)
        self._client.log_batch(run_id, metrics, settings, synchronous=True)

        ending = "FAILED" if history.has_failed else "FINISHED"
        if not history.is_over:
            self._client.update_run(run_id, "RUNNING")
        elif run.info.status != ending:
            self._client.set_terminated(run_id, ending)

    def _find_experiment(self, run: str) -> tuple[str, Any]:
        """The name to use, and the experiment of that name if there is one.

        MLflow keeps a deleted experiment's name and takes no runs in it, so "NAME (2)" follows.
        """
        name = run
        number = 1
        found = self._client.get_experiment_by_name(name)
        while found is not None and found.lifecycle_stage != "active":
            number += 1
            name = f"{run} ({number})"
            found = self._client.get_experiment_by_name(name)
        return name, found

    def _run_of(self, history: TrialHistory) -> Any:
        query = f"tags.trial_id = '{history.id}'"
        if found := self._client.search_runs([self._experiment], query, max_results=1):
            return found[0]
        tags = {"trial_id": history.id}
        return self._client.create_run(self._experiment, tags=tags, run_name=history.label)

    def _missing_metrics(self, run_id: str, history: TrialHistory) -> list[Metric]:
        """MLflow is asked about each curve, since a batch that was cut short may lack some."""
        now = round(1_000 * time.time())
        known_steps: dict[str, set[int]] = {}
        missing = []
        for epoch, curves in history.epochs.items():
            for name, value in curves.items():
                if name not in known_steps:
                    stored = self._client.get_metric_history(run_id, _key(name))
                    known_steps[name] = {metric.step for metric in stored}
                if epoch not in known_steps[name]:
                    missing.append(Metric(_key(name), value, now, epoch))
        return missing


def _make_location_relative(database: Path, experiment: str) -> None:
    """MLflow stores where artifacts would go as an absolute path, even if given a relative one."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
            (f"mlruns/{experiment}", experiment),
        )


def _key(name: str) -> str:
    """The name, with only the characters that MLflow allows."""
    return re.sub(r"[^\w./ -]", "_", name)
