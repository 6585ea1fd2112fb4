"""A user's metric that is any function of summed statistics."""

import json

import numpy as np
import pytest

from orchestrator import InputError, export_run, load_report, plan_study, render_report
from tests.orchestrator.examples import write_examples
from tests.support import without_ray

pytestmark = pytest.mark.usefixtures("unprobed")

THREE_SEEDS = ["grid.model.kind=[built-in]", "grid.strength=[1]", "grid.seed=[0,1,2]"]
AS_CORPUS_METRIC = """
from trainable.plugins import CorpusMetric

class Again(CorpusMetric):
    higher_is_better = False

    def statistics(self, output, case):
        return [len(output) - len(set(output)), len(output)]

    def score(self, totals):
        return 100 * totals[0] / totals[1]
"""


@pytest.fixture
def folder(prepared_folder, tmp_path):
    (tmp_path / "again.py").write_text(AS_CORPUS_METRIC)
    return write_examples(tmp_path, prepared_folder)


def plan(folder, *overrides):
    overrides = [*THREE_SEEDS, *overrides]
    return plan_study(folder / "small.toml", overrides=overrides, results=folder / "results")


def rows(folder, table):
    report = load_report(table=table, results=folder / "results")
    return json.loads(render_report(report, "json"))["rows"]


def test_it_is_a_target_and_is_tested_without_its_code(folder, monkeypatch):
    targets = "select.targets=[overlap:Overlap,again:Again,metrics:Repetition]"
    # A row is tested only if BASE has some recall, which takes more updates.
    assert without_ray(plan(folder, targets, "train.batch_size=10")).complete
    monkeypatch.setattr("trainable.usercode.load", None)

    outputs = export_run(outputs=True, results=folder / "results").to_pylist()
    row = next(row for row in rows(folder, "main") if row["target"] == "overlap")
    scores = []
    for seed in row["seeds"].values():
        own = [o for o in outputs if (o["target"], o["trial_id"]) == ("overlap", seed["trial_id"])]
        words = [(set(each["output"]), set(each["references"][0])) for each in own]
        shared, said, wanted = np.sum([(len(a & b), len(a), len(b)) for a, b in words], axis=0)
        scores.append(100 * shared / np.sqrt(said * wanted))
    assert row["test"]["overlap"] == pytest.approx(np.mean(scores)) and min(scores) > 0

    # Its stored resamples must be the very ones that a report draws for a ratio.
    tested = {row["target"]: row for row in rows(folder, "comparison")}
    assert tested["again"]["verdict_withheld"] is None
    assert tested["again"]["low"] < tested["again"]["high"]
    for key in ("score", "difference", "low", "high", "p_value"):
        assert tested["again"][key] == pytest.approx(tested["repetition"][key])


@pytest.mark.parametrize(
    "old, new, message",
    [
        (
            "[len(output) - len(set(output)), len(output)]",
            "[1] * (2 + len(output))",
            "equally long",
        ),
        ("[len(output) - len(set(output)), len(output)]", "3", "a list of finite numbers"),
        ("totals[1]", "totals[2]", "again.py, line 11: IndexError"),
        ("def score", "def scores", "needs a score"),
    ],
)
def test_a_fault_in_it_is_named_before_anything_trains(folder, old, new, message):
    (folder / "again.py").write_text(AS_CORPUS_METRIC.replace(old, new))
    with pytest.raises(InputError, match=message):
        plan(folder, "select.metrics=[again:Again]")
