"""MLflow: an experiment for the run, and in it one of MLflow's runs for each trial."""

import re
import time

from mlflow.entities import Metric, Param
from mlflow.tracking import MlflowClient

from orchestrator.tracking.history import History


class Sink:
    is_watched = True

    def __init__(self, uri: str, run: str) -> None:
        self._client = MlflowClient(uri or None)
        found = self._client.get_experiment_by_name(run)
        self._experiment = found.experiment_id if found else self._client.create_experiment(run)

    def send(self, history: History) -> None:
        client, query = self._client, f"tags.trial_id = '{history.id}'"
        found = client.search_runs([self._experiment], query, max_results=1)
        tags = {"trial_id": history.id}
        run = found[0] if found else client.create_run(self._experiment, None, tags, history.label)
        run_id, now, metrics = run.info.run_id, round(1_000 * time.time()), []
        # Asked of each curve, since a batch that was cut short may have stored only some.
        for name in dict.fromkeys(name for epoch in history.epochs for name in epoch):
            known = {metric.step for metric in client.get_metric_history(run_id, _key(name))}
            metrics += [
                Metric(_key(name), epoch[name], now, step)
                for step, epoch in enumerate(history.epochs, start=1)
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


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)
