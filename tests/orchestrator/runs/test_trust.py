"""A results folder runs code, or reaches a cluster, unasked only where its user allowed that."""

import shutil
import subprocess

import pytest

from orchestrator import InputError, plan_resumption, plan_study
from orchestrator.runs.registry import Runs
from tests.orchestrator.scripted import with_scripted_workers

pytestmark = pytest.mark.usefixtures("unprobed")
ADDRESS = "127.0.0.1:1"
LOSSES = {"base": 'loss = ["base"]', "own": 'loss = ["own:Mine"]\nstrength = [1]'}
LOSS = """
from trainable.plugins import Loss

class Mine(Loss):
    def penalty(self, gold, contrast, strength):
        return strength * contrast.exp()
"""


@pytest.fixture
def finish(tiny_study, tmp_path, monkeypatch):
    """Gives the results of a finished run, so that planning it again reaches no cluster."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "own.py").write_text(LOSS)

    def finished(loss="base", **options):
        study = tmp_path / "mine.toml"
        study.write_text(f'extends = "{tiny_study}"\ntrain.epochs = 1\n[[grid]]\n{LOSSES[loss]}')
        results = tmp_path / "results"
        with_scripted_workers(plan_study(study, results=results), lambda *_: {})
        plan = plan_study(study, results=results, **options)
        Runs(plan.store).save(plan.status.manifest)
        return results

    return finished


def moved_and_opened_up(results):
    subprocess.run(["chmod", "-R", "g+w", results], check=True)
    return results.rename(results.with_name("moved"))


def edit_manifest(results, old, new):
    path = max(results.glob("runs/mine/*.json"))
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def address_of(plan):
    return plan.status.manifest.placement.address


def test_a_moved_folder_keeps_its_cluster_and_a_copy_asks_for_it(finish, tmp_path):
    moved = moved_and_opened_up(finish(address=ADDRESS))
    resumed = plan_resumption(results=moved)
    assert address_of(resumed) == ADDRESS and resumed.warnings == []

    copy = shutil.copytree(moved, tmp_path / "copy")
    resumed = plan_resumption(results=copy)
    assert address_of(resumed) is None and f"add --address {ADDRESS}" in resumed.warnings[0]
    assert plan_resumption(address=ADDRESS, results=copy).warnings == []
    assert address_of(plan_resumption(results=copy)) == ADDRESS


def test_an_address_that_the_user_never_gave_is_not_followed(finish):
    results = finish(address=ADDRESS)
    edit_manifest(results, ADDRESS, "127.0.0.1:2")
    assert address_of(plan_resumption(results=results)) is None


def test_a_moved_folder_runs_its_code_and_a_copy_asks_once(finish, tmp_path):
    moved = moved_and_opened_up(finish("own"))
    assert plan_resumption(results=moved).status.complete

    copy = shutil.copytree(moved, tmp_path / "copy")
    with pytest.raises(InputError, match=r"own:Mine.*--trust-code"):
        plan_resumption(results=copy)
    plan_resumption(trust_code=True, results=copy)
    assert plan_resumption(results=copy).status.complete


def test_code_that_was_changed_in_the_folder_is_not_trusted(finish):
    results = finish("own")
    edit_manifest(results, "contrast.exp()", "contrast")
    with pytest.raises(InputError, match="--trust-code"):
        plan_resumption(results=results)


def test_another_user_of_the_same_folder_is_asked(finish, tmp_path, monkeypatch):
    results = finish("own")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "theirs"))
    with pytest.raises(InputError, match="--trust-code"):
        plan_resumption(results=results)


def test_a_run_needs_no_state_folder_that_it_can_write_in(finish, tmp_path):
    (tmp_path / "state").touch()
    assert plan_resumption(trust_code=True, results=finish("own")).status.complete


def test_what_an_earlier_release_stored_as_trust_is_read_and_grants_nothing(finish):
    results = finish()
    stored = f'"address": "{ADDRESS}", "address_for": "a", "code_for": "a", "log_for": null'
    edit_manifest(results, '"address": null', stored)
    resumed = plan_resumption(results=results)
    assert address_of(resumed) is None and ADDRESS in resumed.warnings[0]
