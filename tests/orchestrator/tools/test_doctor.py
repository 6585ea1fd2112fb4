import pytest

from orchestrator.execution.machines.inspection import inspect_here
from tests.orchestrator.running import command
from tests.support import d2tctl
from trainable.access import ResultsAccess


@pytest.mark.long
def test_it_finds_this_machine_fit_and_leaves_nothing_behind(tmp_path):
    said = d2tctl("doctor", "--results", "new/results", cwd=tmp_path).stdout
    assert "Ray starts" in said and "a small model trains on its CPU" in said
    assert "FAILED" not in said and list(tmp_path.iterdir()) == []


def test_a_node_with_another_torch_or_a_faulty_gpu_is_warned_of(tmp_path, monkeypatch):
    answer = inspect_here(ResultsAccess(str(tmp_path)), None, with_gpus=False, is_thorough=True)
    answer |= {"name": "node a", "torch": "1.0.0+cpu"}
    answer["devices"]["cuda:0"] = "it gives another loss"
    monkeypatch.setattr("orchestrator.tools.doctor.inspect_cluster", lambda *_, **__: [answer])

    said = command("doctor", "--address", "127.0.0.1:1", cwd=tmp_path).stdout
    assert "ok       node a: a small model trains on its CPU" in said
    assert "warning  node a: it has torch 1.0.0+cpu" in said
    assert "warning  node a: cuda:0 is faulty: it gives another loss" in said
    assert said.endswith("A study would run, but see the warnings.\n")


def test_each_failure_has_its_remedy(tmp_path):
    (old := tmp_path / "old" / "optuna-3.0.dist-info").mkdir(parents=True)
    (old / "METADATA").write_text("Name: optuna\nVersion: 3.0\n")
    (tmp_path / "results").touch()
    said = d2tctl("doctor", cwd=tmp_path, env={"PYTHONPATH": str(old.parent)}, status=1).stdout
    assert "optuna 3.0 is not supported. Run: pip install 'optuna" in said
    assert "cannot keep results here (Not a directory). Choose another folder" in said
