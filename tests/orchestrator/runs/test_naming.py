"""Two studies of one name have a run each, and each finds its own again."""

import shutil
from dataclasses import replace

import pytest

from orchestrator import plan_study
from orchestrator.cli.plan_text import describe_plan
from orchestrator.runs.registry import Runs
from tests.orchestrator.scripted import with_scripted_workers
from tests.support import without_ray
from trainable.store import Store

pytestmark = pytest.mark.usefixtures("unprobed")


@pytest.fixture
def project(corpus_folder, tmp_path):
    """Has one/study.toml and two/study.toml."""
    for name, rate in (("one", 0.01), ("two", 0.02)):
        (tmp_path / "project" / name).mkdir(parents=True)
        (tmp_path / "project" / name / "study.toml").write_text(
            f'data.source = "{corpus_folder}"\nmodel = {{ encoder_hidden = 2, hidden = 4 }}\n'
            f'train = {{ epochs = 1, learning_rate = {rate}, precision = "fp32" }}\n'
            "[[grid]]\nseed = [0]\n"
        )
    return tmp_path / "project"


def plan(project, folder, results=None, **options):
    results = results or project / "results"
    return plan_study(project / folder / "study.toml", results=results, **options)


def finish(planned):
    return with_scripted_workers(planned, lambda *_: {}).name


def edit(project, folder):
    path = project / folder / "study.toml"
    path.write_text(path.read_text().replace("hidden = 4", "hidden = 5"))


def test_a_second_study_gets_its_own_run_and_an_edited_one_keeps_its(project):
    assert finish(plan(project, "one")) == "study"
    first = Runs(Store(project / "results")).load("study")
    second = plan(project, "two")
    assert "so this one is study-2" in describe_plan(second) and finish(second) == "study-2"
    assert Runs(second.store).load("study") == first
    for folder, name in (("two", "study-2"), ("one", "study")):
        edit(project, folder)
        assert finish(plan(project, folder)) == name


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_goes_on_with_its_runs(project, tmp_path, move):
    finish(plan(project, "one"))
    finish(plan(project, "two"))
    elsewhere = move(project, tmp_path / "elsewhere")
    edit(elsewhere, "two")
    assert [plan(elsewhere, f).status.name for f in ("one", "two")] == ["study", "study-2"]
    manifests = b"".join(path.read_bytes() for path in elsewhere.glob("results/runs/*/*"))
    assert tmp_path.name.encode() not in manifests


def test_a_study_that_is_moved_away_from_its_results_keeps_its_run(project, tmp_path):
    results = tmp_path / "scratch"
    finish(plan(project, "one", results))
    moved = project.rename(tmp_path / "moved")
    assert [plan(moved, f, results).status.name for f in ("one", "two")] == ["study", "study-2"]


def test_studies_that_are_planned_before_either_runs_do_not_share_a_name(project):
    plans = [plan(project, "one"), plan(project, "two")]
    assert [without_ray(each).name for each in plans * 2] == ["study", "study-2"] * 2


def test_a_name_that_the_user_gives_is_obeyed_and_is_not_taken_by_default(project):
    assert finish(plan(project, "one", name="study-2", overrides=["grid.seed=[1]"])) == "study-2"
    assert finish(plan(project, "one")) == "study"
    assert finish(plan(project, "two")) == "study-3"
    assert finish(plan(project, "two", name="study-3")) == "study-3"
    assert plan(project, "two").status.name == "study-3"


def test_a_run_that_records_no_origin_goes_to_the_study_that_has_its_trials(project):
    planned = plan(project, "one")
    Runs(planned.store).save(replace(planned.status.manifest, origin=[]))
    assert [plan(project, f).status.name for f in ("one", "two")] == ["study", "study-2"]


def test_a_study_in_a_folder_with_a_used_inode_gets_its_own_run(project):
    assert finish(plan(project, "one")) == "study"
    # As when one/ is deleted, and the system gives its inode to the next folder that is made.
    (project / "one").rename(project / "three")
    shutil.copy(project / "two" / "study.toml", project / "three")
    assert [finish(plan(project, "three")) for _ in range(2)] == ["study-2", "study-2"]
