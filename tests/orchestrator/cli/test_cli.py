"""Commands that must answer without Ray."""

import json
from importlib.metadata import version

import pyarrow.parquet as pq
import pytest

from tests.orchestrator.examples import write_examples
from tests.restaurants import write_corpus
from tests.support import d2tctl, set_flags
from trainable.metrics.paper import METRICS

STUDY = "train.epochs = 4\n[[grid]]\nloss = ['base', 'token']\nstrength = 1\n"


def imported(stderr):
    return {line.rpartition("|")[2].strip() for line in stderr.splitlines()}


@pytest.mark.parametrize(
    "command", ["--help", "study status", "report", "study list", "study resume", "study run"]
)
def test_light_commands_and_finished_runs_import_neither_torch_nor_ray(
    fabricate, corpus_folder, tmp_path, command
):
    fabricate(STUDY, lambda *_: {})
    rerun = (
        ["mine.toml", "--data", corpus_folder, "--name", "mine"] if command == "study run" else []
    )
    done = d2tctl(*command.split(), *rerun, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "typer" in imported(done.stderr)
    assert not {"torch", "ray"} & imported(done.stderr)


def test_the_version_is_the_installed_packages(tmp_path):
    assert d2tctl("--version", cwd=tmp_path).stdout == f"d2tctl {version('d2tctl')}\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("study run main_tabel", 'Did you mean "main_table"?'),
        ("study run main_table --profile quik", 'Did you mean "quick"?'),
        ("study run main_table --set grid.seed=[]", "the axis seed is empty"),
        ("study run main_table --data nowhere", "nowhere: no such folder"),
        ("study run truce", "d2tctl data fetch truce"),
        ("study resume", "no runs here"),
        ("report --results elsewhere", "elsewhere: no runs here"),
        ("score nothing.jsonl --rules nikkei", "nothing.jsonl: No such file"),
        ("report --out table.pdf", "table.pdf: unknown kind of file"),
        ("report --table examples --where rules", "write AXIS=VALUE"),
        ("data simulate --scale 0", "--scale"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(tmp_path, command, message):
    done = d2tctl(*command.split(), cwd=tmp_path, status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_a_long_plan_says_so_and_names_the_quick_profile(tmp_path, corpus_folder):
    command = ["study", "plan", "main_table", "--data", corpus_folder, "--set", "grid.loss=[base]"]
    small = ["--set", "model.encoder_hidden=4", "--set", "train.epochs=100000"]
    plan = d2tctl(*command, *small, cwd=tmp_path).stdout
    assert "0 of 3 trials done" in plan and "hours" in plan and "--profile quick" in plan
    assert not (tmp_path / "results" / "runs").exists()


def test_status_and_export_show_what_is_stored(fabricate, tmp_path):
    results = fabricate(
        STUDY, lambda axes, epoch: {} if axes["loss"] == "base" or epoch == 1 else None
    )
    status = json.loads(d2tctl("study", "status", "--json", cwd=tmp_path).stdout)
    assert (status["complete"], status["trials_done"], status["epochs_done"]) == (False, 1, 5)
    assert [trial["state"] for trial in status["trials"]] == ["done", "started"]

    assert "PARTIAL" in d2tctl("study", "export", "--out", "all.parquet", cwd=tmp_path).stderr
    d2tctl("study", "export", "mine", "--out", "all.csv", cwd=tmp_path)
    table = pq.read_table(tmp_path / "all.parquet")
    assert table.column_names == [
        *("trial_id", "loss", "strength", "rules", "seed", "epoch"),
        *("train_loss", "train_seconds", "eval_seconds"),
        *(f"valid_{metric}" for metric in METRICS),
        *(f"test_{metric}" for metric in METRICS),
        "checkpoint",
        "shared",
    ]
    kept = [path and (results / path).read_bytes() for path in table["checkpoint"].to_pylist()]
    assert kept == [b"weights 1", None, b"weights 3", b"weights 4", b"weights 1"]
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 6


@pytest.mark.parametrize(
    "settings",
    [
        "model.hidden=16384",
        "model.hidden=16384 model.kind=gru:GRU",
        "model.hidden=16384 data.source=records train.rule_table=e2e",
        "model.hidden=8192 train.batch_size=100000 data.source=simulated data.scale=0.2",
    ],
)
def test_a_model_too_large_for_the_memory_is_refused_unbuilt(tmp_path, corpus_folder, settings):
    write_examples(tmp_path, corpus_folder)
    write_corpus(tmp_path / "records")
    (tmp_path / "one.toml").write_text(f"data.source = '{corpus_folder}'\n[[grid]]\nseed = 0")
    overrides = set_flags(settings.split())
    limited = ["sh", "-c", 'ulimit -v 12000000; exec "$@"', "sh"]
    done = d2tctl("study", "plan", "one.toml", *overrides, cwd=tmp_path, status=2, prefix=limited)
    assert done.stderr.startswith("model.hidden = ") and done.stderr.count("\n") == 1
    assert "needs over" in done.stderr
