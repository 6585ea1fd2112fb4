import sys

import pytest

from orchestrator import plan_study

STUDY = """
train.epochs = 2
train.precision = "fp32"
[[grid]]
loss = ["base", "token"]
strength = [1]
"""


@pytest.fixture
def plan(tmp_path, prepared_folder, monkeypatch, unprobed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "mine.toml").write_text(STUDY)
    yield lambda *log, overrides=(): plan_study(
        "mine.toml", data=prepared_folder, name="mine", log=log, overrides=overrides
    )
    # W&B would keep this test's folder for the rest of the process.
    if wandb := sys.modules.get("wandb"):
        wandb.teardown()
