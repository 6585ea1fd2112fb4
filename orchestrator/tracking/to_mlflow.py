"""MLflow: an experiment for the run, and in it one of MLflow's runs for each trial."""

import os
import re
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from mlflow.entities import Metric, Param
from mlflow.tracking import MlflowClient

from orchestrator.tracking.history import TrialHistory
from orchestrator.tracking.targets import SQLITE, Target

DEFAULT = "0"
"""The experiment that MLflow puts in a new database."""


class Sink:
    is_watched = True

    def __init__(self, uri: str, run: str) -> None:
        target = Target.parse(f"mlflow:{uri or os.environ['MLFLOW_TRACKING_URI']}")
        database = target.path if target.place.startswith(SQLITE) else None
        is_new = database is not None and not database.exists()
        self._client = MlflowClient(uri or None)
        # MLflow keeps a deleted experiment's name, and takes no more runs in it.
        for number in count(1):
            name = run if number == 1 else f"{run} ({number})"
            found = self._client.get_experiment_by_name(name)
            if found is None or found.lifecycle_stage == "active":
                break
        self._experiment = found.experiment_id if found else self._client.create_experiment(name)
        if database and not found:
            _forget_folder(database, [self._experiment, DEFAULT] if is_new else [self._experiment])

    def send(self, history: TrialHistory) -> None:
        client = self._client
        query = f"tags.trial_id = '{history.id}'"
        found = client.search_runs([self._experiment], query, max_results=1)
        tags = {"trial_id": history.id}
        run = found[0] if found else client.create_run(self._experiment, None, tags, history.label)
        run_id = run.info.run_id
        now = round(1_000 * time.time())
        metrics = []
        # Asked of each curve, since a batch that was cut short may have stored only some.
        for name in dict.fromkeys(name for epoch in history.epochs.values() for name in epoch):
            known = {metric.step for metric in client.get_metric_history(run_id, _key(name))}
            metrics += [
                Metric(_key(name), epoch[name], now, step)
                for step, epoch in history.epochs.items()
                if name in epoch and step not in known
            ]
        settings = [
            Param(_key(name), str(value))
            for name, value in history.settings.items()
            if _key(name) not in run.data.params
        ]
        client.log_batch(run_id, metrics, settings, synchronous=True)
        ended = "FAILED" if history.has_failed else "FINISHED"
        if not history.is_over:
            client.update_run(run_id, "RUNNING")
        elif run.info.status != ended:
            client.set_terminated(run_id, ended)


def _forget_folder(database: Path, experiments: list[str]) -> None:
    """MLflow stores where artifacts would go as an absolute path, even if given a relative one."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA secure_delete = ON")
        connection.executemany(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
            [(f"mlruns/{each}", each) for each in experiments],
        )


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)
