"""What earlier versions stored must open, whole, in this one. See docs/development.md."""

import json
import shutil

import pytest

from orchestrator import (
    export_model,
    export_run,
    generate_comments,
    load_report,
    plan_resumption,
    plan_study,
    render_report,
    verify_store,
)
from tests.support import ROOT, train_all, without_ray
from trainable.store import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    """A study file, its results with one trial left in mid-run, a model, and what they gave."""
    shutil.unpack_archive(ROOT / "tests" / "stores" / f"format-{request.param}.zip", tmp_path)
    return tmp_path


def holds(found, expected):
    """Equal, but for keys that later versions have added."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == pytest.approx(expected)


def test_a_stored_run_gives_the_tables_and_the_model_that_it_gave(stored, monkeypatch):
    monkeypatch.chdir(stored)
    expected = json.loads((stored / "expected.json").read_bytes())
    run = expected.get("run")
    assert verify_store().problems == []
    assert holds(export_run(run).to_pylist(), expected["export"])
    tables = json.loads(render_report(load_report(run, table="all"), "json"))["tables"]
    if run == "search":
        # The one correction: its best proposal has a quarter of BASE's recall, so it is silent.
        (best,) = [row for row in expected["tables"]["search"] if row["on_front"]]
        best |= {"on_front": False, "silent": True}
    assert holds(tables, expected["tables"])
    export_model(run, out="again", target="bleu")
    for model in ("model", "again"):
        comments = generate_comments(model, expected.get("data", "simulated"))
        assert [comment.text for comment in comments] == expected["comments"]


def test_a_stored_run_keeps_its_trial_ids_and_goes_on(stored):
    results = stored / "results"
    (job,) = plan_resumption(results=results).cohorts
    assert plan_study(stored / "study.toml", results=results).cohorts == [job]
    store = plan_resumption(results=results).store
    commits = train_all(store, [job.entries[0].trial], job.entries[0].epochs)
    assert len(commits) == job.epochs_left == 1 and plan_resumption(results=results).cohorts == []


def test_a_run_in_an_older_store_marks_it_and_leaves_its_run_to_be_finished(stored):
    results = stored / "results"
    other = plan_study(stored / "study.toml", name="other", results=results)
    assert without_ray(other).complete
    assert json.loads((results / "store.json").read_bytes()) == {"format": FORMAT_VERSION}
    assert without_ray(plan_resumption("study", results=results)).complete
