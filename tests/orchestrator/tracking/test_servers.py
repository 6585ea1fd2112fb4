"""--log from the command line, with the real clients and stand-ins for their servers."""

import logging
import os
import sys

import pytest

from orchestrator import run_status
from orchestrator.tracking.destinations import Destination
from orchestrator.tracking.libraries import open_tracker
from tests.orchestrator.scripted import with_scripted_workers
from tests.orchestrator.tracking.servers import Wandb, serving, willing_mlflow
from tests.support import d2tctl

IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}


@pytest.fixture
def finished(plan):
    with_scripted_workers(plan(), lambda axes, epoch: {})


@pytest.mark.parametrize("answer", [willing_mlflow, lambda path, body: None])
def test_a_password_is_neither_printed_nor_logged_nor_stored(finished, tmp_path, answer):
    with serving(answer) as at:
        env = IMPATIENT | {
            "MLFLOW_TRACKING_URI": f"http://alice:hunter2@{at}",
            "MLFLOW_LOGGING_LEVEL": "DEBUG",
        }
        logs = ["--log", "mlflow", "--log", f"mlflow:http://bob:hunter3@{at}/?key=hunter4"]
        done = d2tctl("study", "resume", *logs, cwd=tmp_path, env=env)
    assert ("--log mlflow failed" in done.stderr) == (answer is not willing_mlflow)
    assert done.stdout == "" and "hunter" not in done.stderr
    assert not any(b"hunter" in path.read_bytes() for path in tmp_path.rglob("*.json"))


def test_what_a_library_logs_while_it_sends_is_censored(plan, monkeypatch, caplog):
    def failing(destination, run):
        try:
            raise ValueError("nonnumeric port: 'hun'")
        except ValueError:
            logging.getLogger("library").exception("cannot reach %s", destination.place)
            raise

    monkeypatch.setattr("orchestrator.tracking.sender.open_tracker", failing)
    with_scripted_workers(plan("mlflow:http://alice:hun/ter2@127.0.0.1:9"), lambda *_: {})
    assert "cannot reach http://***@127.0.0.1:9" in caplog.text and "port: '***'" in caplog.text
    assert "'hun" not in caplog.text and "ter2" not in caplog.text


def test_a_run_that_was_deleted_in_wandb_goes_on_under_a_new_id(finished, tmp_path):
    base, token = (trial.entry.id for trial in run_status().trials)
    server = Wandb(lambda name: name.startswith(base) and "-" not in name, 410)
    told = []

    def answer(path, body):
        told.append(body)
        return server(path, body)

    with serving(answer) as at:
        env = {"WANDB_MODE": "online", "WANDB_BASE_URL": f"http://{at}", "HOME": str(tmp_path)}
        env["WANDB_API_KEY"] = "k" * 40
        said = d2tctl("study", "resume", "--log", "wandb:paper", cwd=tmp_path, env=env).stderr
    assert "--log wandb failed" not in said and not (tmp_path / ".netrc").exists()
    assert {(name[:16], name.endswith("-2")) for name in server.exit_codes} == {
        (base, True),
        (token, False),
    }
    assert tmp_path.name not in str(told) and "/bin/" not in str(told)


@pytest.mark.parametrize(
    ("kind", "variable", "off", "on"),
    [
        ("mlflow", "MLFLOW_DISABLE_TELEMETRY", "true", "false"),
        ("wandb", "WANDB_ERROR_REPORTING", "false", "true"),
    ],
)
def test_telemetry_is_off_before_the_import_unless_the_user_has_set_it(
    monkeypatch, kind, variable, off, on
):
    class Library:
        """It stands in for the tracker's module, and tells what the variable is on import."""

        def __getattr__(self, name):
            if name.endswith("Tracker"):
                raise LookupError(os.environ.get(variable))
            raise AttributeError(name)

    monkeypatch.setitem(sys.modules, f"orchestrator.tracking.to_{kind}", Library())
    monkeypatch.delenv(variable)
    with pytest.raises(LookupError, match=off):
        open_tracker(Destination(kind, ""), "mine")
    monkeypatch.setenv(variable, on)
    with pytest.raises(LookupError, match=on):
        open_tracker(Destination(kind, ""), "mine")
