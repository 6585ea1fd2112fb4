import json
from contextlib import suppress

import pytest

from orchestrator import (
    load_report,
    plan_study,
    render_report,
    run_status,
)
from orchestrator.execution.estimate import EpochCost
from orchestrator.execution.machines.hardware import Node
from tests.orchestrator.scripted import Killed, with_scripted_workers
from tests.orchestrator.search.studies import (
    peaked,
)


@pytest.fixture
def lab(corpus_folder, tmp_path, monkeypatch):
    """Runs studies, and counts the epochs that they train."""
    monkeypatch.setattr(
        "orchestrator.execution.placement.local_node",
        lambda **_: Node("", 2, 10**10, 0, 0, False, ""),
    )
    monkeypatch.setattr(
        "orchestrator.execution.estimate.Estimator._probe", lambda *_: EpochCost(1.0, 0.0)
    )
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    class Lab:
        results, trained = tmp_path / "results", 0

        def plan(self, text, *overrides, name="mine", **options):
            (tmp_path / "mine.toml").write_text(f'data.source = "{corpus_folder}"\n{text}')
            options |= {"overrides": overrides, "name": name, "results": self.results}
            return plan_study(tmp_path / "mine.toml", **options)

        def run(self, text, *overrides, scores=peaked, rounds=None, **options):
            return self.finish(self.plan(text, *overrides, **options), scores, rounds)

        def finish(self, plan, scores=peaked, rounds=None):
            with suppress(Killed):
                return with_scripted_workers(plan, scores, rounds, observer=self)
            return run_status(results=self.results)

        def epoch(self, trial_id, record):
            self.trained += 1

        def notice(self, message):
            pass

        def table(self, table="search", format="json"):
            text = render_report(load_report(table=table, results=self.results), format)
            return json.loads(text)["rows"] if format == "json" else text

    return Lab()
