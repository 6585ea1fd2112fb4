"""The beam stage: a run is partial until it ends, and unlike decodings are never compared."""

import json
import shutil
from unittest.mock import patch

import pytest

from orchestrator import (
    export_humaneval,
    export_run,
    load_report,
    plan_study,
    render_report,
    run_plan,
    run_status,
)
from orchestrator.execution.ray.launcher import Driver
from orchestrator.report.figures import plots
from orchestrator.report.texts import duel_of
from orchestrator.rows.systems import System
from tests.orchestrator.running import command, flags
from tests.orchestrator.scripted import Killed
from tests.support import TINY_STUDY, without_ray
from trainable.jobs import Unobserved, read_job
from trainable.worker import run_job

GRIDS = """
[select]
targets = ["bleu"]
[[grid]]
loss = ["base", "token"]
strength = [10]
"""
BEAM = ["decode.beam=4", "decode.length_penalty=3"]


def plan(folder, *overrides, name="beam"):
    options = {"overrides": overrides, "name": name, "results": folder / "results"}
    return plan_study(folder / "mine.toml", **options)


def report(folder, name="beam"):
    loaded = load_report(name, table="all", results=folder / "results")
    return json.loads(render_report(loaded, "json"))


def shown(folder, name):
    """Every score and output that a table or an export has."""
    tables = report(folder, name)["tables"]
    return (
        [row["test"] for row in tables["main"] + tables["rules"]],
        [(row["score"], row["base_score"]) for row in tables["comparison"]],
        tables["errors"],
        tables["examples"],
        export_run(name, outputs=True, results=folder / "results")["output"].to_pylist(),
    )


@pytest.fixture(scope="module")
def killed(corpus_folder, tmp_path_factory):
    """BASE has been decoded with the beam, and TOKEN has not."""
    folder = tmp_path_factory.mktemp("beam")
    text = TINY_STUDY.partition("[[grid]]")[0] + GRIDS
    (folder / "mine.toml").write_text(f'[data]\nsource = "{corpus_folder}"\n{text}')
    assert without_ray(plan(folder, name="greedy")).complete

    def decode_base_alone(driver, request):
        for job in map(read_job, request["jobs"]):
            if job.trial.loss != "base":
                raise Killed
            run_job(job, Unobserved())
        return []

    with patch.object(Driver, "send", decode_base_alone), pytest.raises(Killed):
        run_plan(plan(folder, *BEAM))
    return folder


@pytest.fixture
def copy(killed, tmp_path):
    return shutil.copytree(killed, tmp_path / "copy")


def test_a_run_killed_in_the_beam_stage_is_partial_and_wholly_greedy(killed, tmp_path):
    results = killed / "results"
    found = report(killed)
    assert not run_status(results=results).complete and found["complete"] is False
    assert "1 checkpoint left for beam search" in found["warnings"][0]
    assert [row["beam"] for row in found["rows"]] == [1, 1]
    assert shown(killed, "beam") == shown(killed, "greedy")
    chooser = load_report(results=results).chooser
    assert all(plot.title.startswith("PARTIAL") for plot in plots(chooser))
    duel = duel_of(System(), chooser)
    assert duel.outputs == duel_of(System(), load_report("greedy", results=results).chooser).outputs
    assert "greedy" in " ".join(export_humaneval(out=tmp_path / "out", results=results).warnings)


def as_the_one_worker(driver, request):
    for number, text in enumerate(request["jobs"]):
        run_job(read_job(text), Unobserved())
        yield {"event": "done", "job": number}


@pytest.mark.parametrize("on_ray", [False, pytest.param(True, marks=pytest.mark.long)])
def test_plan_and_status_say_what_is_left_and_resume_finishes_it(copy, monkeypatch, on_ray):
    if not on_ray:
        monkeypatch.setattr(Driver, "send", as_the_one_worker)
    planned = command("study", "plan", "mine.toml", *flags(BEAM), cwd=copy).stdout
    assert "beam search of 1 checkpoint" in planned and "failed" not in planned
    assert "To finish the beam search" in command("study", "status", cwd=copy).stdout
    assert "Beam search, 1 of 1: token" in command("study", "resume", cwd=copy).stderr
    beamed = report(copy)
    greedy = report(copy, "greedy")
    assert beamed["complete"] and [row["beam"] for row in beamed["rows"]] == [4, 4]
    # Or the other tests could not tell BASE's beam from its greedy outputs.
    assert beamed["rows"][0]["test"] != greedy["rows"][0]["test"]


def test_a_checkpoint_whose_weights_are_gone_is_retraced_for_its_beam(copy, tmp_path):
    intact = shutil.copytree(copy, tmp_path / "intact")
    token = run_status(results=copy / "results").trials[1].entry.id
    for path in copy.glob(f"results/trials/{token}/weights/*"):
        path.unlink()
    assert "its weights are gone" in " ".join(report(copy)["warnings"])
    assert shown(copy, "beam") == shown(copy, "greedy")
    for folder in (copy, intact):
        assert without_ray(plan(folder, *BEAM)).complete
    assert shown(copy, "beam") == shown(intact, "beam") != shown(copy, "greedy")


def test_a_target_that_was_not_decoded_is_set_against_a_greedy_base(copy):
    assert without_ray(plan(copy, *BEAM)).complete
    chooser = load_report(results=copy / "results").chooser
    duels = [duel_of(System(target=target), chooser) for target in chooser.run.manifest.metrics]
    assert {(d.base.is_decoded, d.system.is_decoded) for d in duels} == {
        (True, True),
        (False, False),
    }
