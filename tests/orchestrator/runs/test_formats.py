"""What earlier versions stored must open, whole, in this one. See docs/development.md."""

import json
import shutil
from dataclasses import replace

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
from orchestrator.runs.registry import Runs
from tests.support import ROOT, train_all, without_ray
from trainable.store import FORMAT_VERSION, Store

pytestmark = pytest.mark.usefixtures("unprobed")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    """A study file, its results with one trial left in mid-run, a model, and what they gave."""
    shutil.unpack_archive(ROOT / "tests" / "stores" / f"format-{request.param}.zip", tmp_path)
    return tmp_path


def assert_holds(found, expected, place="expected"):
    """Equal, but for keys that later versions have added."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, value in enumerate(expected):
            assert_holds(found[index], value, f"{place}[{index}]")
    else:
        assert found == pytest.approx(expected), place


def corrected(tables):
    """The stored tables, with the corrections that were made on purpose since."""
    # Every stored run has one seed, and rows with fewer than three are no longer tested.
    for row in tables["comparison"]:
        row.update(dict.fromkeys(["difference", "low", "high", "p_value", "p_holm"]))
        row["verdict"] = "not tested"
    for rows in tables.values():
        for row in rows:
            row.pop("verdict_withheld", None)
            row.pop("caution", None)
    # The search's best proposal has a quarter of BASE's recall, so it is silent.
    for row in tables.get("search", []):
        if row["on_front"]:
            row |= {"on_front": False, "silent": True}
    return tables


def tables_of(run):
    return json.loads(render_report(load_report(run, table="all"), "json"))["tables"]


def test_a_stored_run_gives_the_tables_and_the_model_that_it_gave(stored, monkeypatch):
    monkeypatch.chdir(stored)
    expected = json.loads((stored / "expected.json").read_bytes())
    run = expected.get("run")
    assert verify_store().problems == []
    assert_holds(export_run(run).to_pylist(), expected["export"])
    export_model(run, out="again", target="bleu")
    for model in ("model", "again"):
        comments = generate_comments(model, expected.get("data", "simulated"))
        assert [comment.text for comment in comments] == expected["comments"]

    if json.loads((stored / "results" / "store.json").read_bytes())["format"] <= 3:
        # They were made before a floor on recall was the default.
        runs = Runs(Store.create("results"))
        manifest = runs.load(run)
        assert manifest.selection.min_recall == 0.9
        runs.save(replace(manifest, selection=replace(manifest.selection, min_recall=0)))
        expected["tables"] = corrected(expected["tables"])
    assert_holds(tables_of(run), expected["tables"])


@pytest.mark.parametrize("stored", [3], indirect=True)
def test_a_stored_run_gets_the_floor_on_recall(stored, monkeypatch):
    monkeypatch.chdir(stored)
    expected = json.loads((stored / "expected.json").read_bytes())
    before = expected["tables"]["rules"][1]
    now = tables_of(expected.get("run"))["rules"][1]
    assert (before["epochs"], before["silent"]) == ({"0": 1}, True)
    assert (now["epochs"], now["silent"]) == ({"0": 3}, False)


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
