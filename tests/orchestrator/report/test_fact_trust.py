"""A run on a corpus whose references the matcher fails on, and a run of an earlier matcher."""

import json
from dataclasses import replace

import pytest

from orchestrator import load_report, plan_resumption, plan_study, render_report
from orchestrator.runs.registry import Runs
from tests.restaurants import STUDY, write_corpus
from tests.support import without_ray, write_lines
from trainable.store import Store

pytestmark = pytest.mark.usefixtures("unprobed")

SHORT = STUDY.replace('rule_table = "e2e"\n', "").replace("epochs = 6", "epochs = 1")
GRID = '[[grid]]\nloss = ["base", "token"]\nstrength = [1]\n'
DATA = '[data]\nsource = "data"\ncontrols = ["style"]\nscale = 0.3\n'
TUNED = "select.targets=['fact_errors']"


def plan(folder, *overrides):
    (folder / "mine.toml").write_text(DATA + SHORT + GRID)
    return plan_study(folder / "mine.toml", overrides=overrides, results=folder / "results")


def report(folder, table="main", format="text"):
    rendered = render_report(load_report(table=table, results=folder / "results"), format)
    return json.loads(rendered) if format == "json" else " ".join(rendered.split())


def test_untrusted_metrics_are_no_default_target_or_column_and_give_no_verdict(tmp_path):
    data = write_corpus(tmp_path / "data")
    for split in ("valid", "test"):
        rows = map(json.loads, (data / f"{split}.jsonl").read_text().splitlines())
        write_lines(data / f"{split}.jsonl", [row | {"text": row["name"]} for row in rows])
    planned = plan(tmp_path)
    assert planned.status.manifest.selection.targets == ("bleu", "accuracy")
    assert any("cannot be trusted" in warning for warning in planned.warnings)
    assert without_ray(planned).complete
    shown = report(tmp_path, "all")
    assert "Fact errors" not in shown and "cannot be trusted" in shown

    assert without_ray(plan(tmp_path, TUNED)).complete
    assert "Fact errors" in report(tmp_path)
    found = report(tmp_path, "comparison", "json")
    assert found["reference_fact_errors"] > 25 and found["facts_checked"] == 100
    assert "the references themselves get" in found["rows"][0]["verdict_withheld"]


def test_a_run_of_an_earlier_matcher_is_readable_and_scored_again_without_training(tmp_path):
    write_corpus(tmp_path / "data")
    planned = plan(tmp_path, TUNED)
    current = planned.status.manifest
    ((fingerprint, note),) = current.corpora.items()
    earlier = {key: value for key, value in note.lexicon.items() if key != "usage"}
    assert without_ray(planned).complete
    runs = Runs(Store(tmp_path / "results"))
    runs.save(replace(current, corpora={fingerprint: replace(note, lexicon=earlier)}))
    for table in ("main", "comparison", "fields", "inputs"):
        shown = report(tmp_path, table)
        assert "An earlier matcher" in shown and "themselves get 0.00% fact errors" in shown

    resumed = plan_resumption(results=tmp_path / "results")
    assert resumed.cohorts == [] and resumed.status.manifest.corpora == current.corpora
    assert without_ray(resumed).complete
    assert "An earlier matcher" not in report(tmp_path)
