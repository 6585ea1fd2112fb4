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
from tests.support import ROOT, train_all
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


def test_a_stored_run_gives_the_tables_and_the_model_that_it_gave(stored):
    results, expected = stored / "results", json.loads((stored / "expected.json").read_bytes())
    assert verify_store(results=results).problems == []
    assert holds(export_run(results=results).to_pylist(), expected["export"])
    tables = json.loads(render_report(load_report(table="all", results=results), "json"))["tables"]
    assert holds(tables, expected["tables"])
    export_model(out=stored / "again", target="bleu", results=results)
    for model in ("model", "again"):
        comments = generate_comments(stored / model, "simulated")
        assert [comment.text for comment in comments] == expected["comments"]


def test_a_stored_run_keeps_its_trial_ids_and_goes_on(stored):
    results = stored / "results"
    (job,) = plan_resumption(results=results).jobs
    assert plan_study(stored / "study.toml", results=results).jobs == [job]
    store = plan_resumption(results=results).store
    commits = train_all(store, [job.entries[0].trial], job.entries[0].epochs)
    assert len(commits) == job.epochs_left == 1 and plan_resumption(results=results).jobs == []
