"""Studies that a laptop submits to Ray's Jobs API, on a cluster that has no d2tctl."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.request import Request, urlopen

import psutil
import pytest

from orchestrator import (
    D2TError,
    InputError,
    plan_study,
    run_plan,
    run_status,
    submit_plan,
)
from orchestrator.execution.placement import require_reachable_trackers
from orchestrator.execution.ray import launcher
from orchestrator.execution.submission import Submission
from orchestrator.tracking.destinations import Destination
from tests.buckets import KEYS
from tests.orchestrator.examples import write_examples
from tests.orchestrator.execution.ray.hosts import (
    RAY,
    cluster,
    files_with,
    free_port,
    kill_all,
    python_without,
)
from tests.orchestrator.running import command, descendants, flags
from tests.support import CPU, D2TCTL, ROOT, d2tctl
from trainable.training.device import has_native_bf16

BASE_ONLY = ["grid.loss=[base]"]
ENDLESS = flags([*BASE_ONLY, "train.epochs=100000"])
SECRET = KEYS["AWS_SECRET_ACCESS_KEY"]
NOT_THE_BUCKETS = {"AWS_ACCESS_KEY_ID": "wrong", "AWS_SECRET_ACCESS_KEY": "wrong"}
IMPATIENT = """
from orchestrator.execution.ray import submitter
submitter.RECONNECT_SECONDS = 3
submitter.serve(submitter.session)
"""


@contextmanager
def jobs_cluster(folder, *lacking, env=None):
    python = python_without(folder / "bare", *lacking)
    with cluster() as ray:
        ray.process = ray.head_for_jobs(
            "--num-cpus=1", python=python, env=NOT_THE_BUCKETS | (env or {})
        )
        ray.laptop = {name: ray.env[name] for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN")}
        ray.laptop["D2TCTL_COMMIT_SECONDS"] = "1"
        yield ray


def listed_jobs(ray):
    token = {"Authorization": f"Bearer {ray.env['RAY_AUTH_TOKEN']}"}
    with urlopen(Request(f"{ray.dashboard}/api/jobs/", headers=token)) as answer:
        return [job for job in json.load(answer) if job["submission_id"]]


def training_jobs(ray):
    """Without the short ones that look at the nodes."""
    return [job for job in listed_jobs(ray) if "d2tctl_run" in (job["metadata"] or {})]


@contextmanager
def following(ray, *arguments, cwd):
    """Start the command, and yield it once it shows the progress of its job."""
    line = [D2TCTL, "study", *map(str, arguments)]
    env = os.environ | ray.laptop
    with psutil.Popen(line, cwd=cwd, env=env, stderr=subprocess.PIPE, text=True) as run:
        try:
            run.said = ""
            while not re.search(r"\d/200,000 epochs, ", run.said):
                said = run.stderr.readline()
                assert said, run.said
                run.said += said
            yield run
        finally:
            kill_all(run)


def test_a_local_folder_is_refused_before_it_is_made(tiny_study, tmp_path):
    with pytest.raises(InputError, match=r"cannot reach this machine's folder.*--results s3://"):
        plan_study(tiny_study, address="http://127.0.0.1:9", results=tmp_path / "results")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("log", ["tensorboard:logs", "mlflow", "mlflow:runs/here", "wandb"])
def test_a_tracker_that_writes_files_is_refused(log, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mine.db")
    require_reachable_trackers([Destination.parse("mlflow:https://server")])
    with pytest.raises(InputError, match="a job cannot write on this machine"):
        require_reachable_trackers([Destination.parse(log)])


def test_only_a_job_can_be_detached_or_submitted(tiny_study, tmp_path, unprobed):
    with pytest.raises(InputError, match=r"--detach .* needs --address http://"):
        command("study", "run", tiny_study, "--detach", cwd=tmp_path)
    with pytest.raises(InputError, match="http://HEAD:8265"):
        submit_plan(plan_study(tiny_study, results=tmp_path / "results"))


@pytest.mark.long
def test_what_cannot_become_a_job_is_refused_with_its_remedy(tiny_study, bucket, tmp_path):
    def refusal(address, *more, env=None):
        arguments = ["run", tiny_study, "--address", address, "--results", bucket, *more]
        return d2tctl("study", *arguments, cwd=tmp_path, env=env, status=2).stderr

    nobody = f"http://127.0.0.1:{free_port()}"
    assert "ssh -L 8265" in refusal(nobody, env={"RAY_AUTH_MODE": "disabled"})
    assert "a job cannot write on this machine" in refusal(nobody, "--log", "tensorboard:logs")
    with jobs_cluster(tmp_path, "optuna", "obstore") as ray:
        wrong = ray.laptop | {"RAY_AUTH_TOKEN": "wrong"}
        assert "wants its token" in refusal(ray.dashboard, env=wrong)
        lacks = refusal(ray.dashboard, env=ray.laptop)
        assert "the cluster's head: it lacks obstore, optuna. Run there: pip install" in lacks
        assert training_jobs(ray) == []


@pytest.mark.long
def test_a_laptop_submits_its_code_and_data_and_no_secret_is_kept(corpus_folder, bucket, tmp_path):
    (laptop := tmp_path / "laptop").mkdir()
    study = write_examples(laptop, corpus_folder) / "small.toml"
    changes = ["grid.loss=[losses:Logistic]", "train.epochs=2", "train.precision=auto"]
    # The laptop has another Ray, and believes the opposite of the cluster about bf16.
    (other := tmp_path / "other").mkdir()
    (other / "sitecustomize.py").write_text(
        "import ray, trainable.training.device as device\n"
        "ray.__version__ = '2.54.0'\n"
        "is_native = device.has_native_bf16\n"
        "device.has_native_bf16 = lambda cpu: not is_native(cpu)\n"
    )
    with jobs_cluster(tmp_path) as ray:
        path = os.pathsep.join([str(other), str(ROOT)])
        env = ray.laptop | {"PYTHONPATH": path, "RAY_ADDRESS": "127.0.0.1:9"}
        arguments = [study, *flags(changes), "--address", ray.dashboard, "--results", bucket]
        said = d2tctl("study", "run", *arguments, cwd=laptop, env=env).stderr
        again = d2tctl("study", "run", *arguments, cwd=laptop, env=env).stderr
        assert len(training_jobs(ray)) == 1
        assert SECRET not in json.dumps(listed_jobs(ray)) + said
        assert files_with(SECRET, ray.files()) == set()
        assert not [path for path in ray.files() if path.name == "request.sealed"]
    assert "4 of 4 trials done" in said and "Nothing is left to train" in again
    manifest = run_status(results=bucket).manifest
    assert manifest.auto_precision == ("bf16" if has_native_bf16(CPU) else "fp32")
    assert manifest.placement.address == ray.dashboard
    assert "Logistic" in d2tctl("report", "--results", bucket, cwd=tmp_path).stdout


@pytest.mark.long
def test_a_job_outlives_its_followers_until_it_is_stopped(
    tiny_study, bucket, tmp_path, monkeypatch
):
    with jobs_cluster(tmp_path) as ray:
        run = ["run", tiny_study, *ENDLESS, "--address", ray.dashboard, "--results", bucket]
        detached = d2tctl("study", *run, "--detach", cwd=tmp_path, env=ray.laptop).stderr
        follow, stop = (shlex.split(each) for each in re.findall(r"To \w+ it: +(.*)", detached))

        with following(ray, *run, cwd=tmp_path) as first:
            first.send_signal(signal.SIGINT)
            assert "The job goes on." in first.stderr.read() and first.wait() == 130
        assert "is already training" in first.said and run_status(results=bucket).is_running
        changed = d2tctl("study", *run, "--cohort", 1, cwd=tmp_path, env=ray.laptop, status=2)
        assert f"first run: {shlex.join(stop)}" in changed.stderr

        for name, value in ray.laptop.items():
            monkeypatch.setenv(name, value)
        job = Submission(ray.dashboard, stop[-1], "tiny", is_new=False)
        monkeypatch.setattr(launcher, "SUBMITTER", (sys.executable, "-c", IMPATIENT))
        (dashboard,) = descendants(ray.process, "dashboard/dashboard.py")
        with pytest.raises(D2TError, match="no answer in 20 s"):
            job.follow(lambda _: dashboard.suspend())
        dashboard.resume()

        with following(ray, *follow[2:], cwd=tmp_path) as last:
            subprocess.run([RAY, *stop[1:]], check=True, capture_output=True)
            assert "Every committed epoch is safe" in last.stderr.read() and last.wait() == 143
        assert [each["status"] for each in training_jobs(ray)] == ["STOPPED"]
    assert not run_status(results=bucket).is_running


@pytest.mark.long
def test_python_and_the_doctor_take_the_address_and_a_failure_is_the_jobs(
    corpus_folder, bucket, tmp_path, monkeypatch
):
    study = write_examples(tmp_path, corpus_folder) / "small.toml"
    with (tmp_path / "losses.py").open("a") as code:
        code.write("import sys\nassert 'ray.tune' not in sys.modules, 'fails on a worker'\n")
    with jobs_cluster(tmp_path) as ray:
        for name, value in ray.laptop.items():
            monkeypatch.setenv(name, value)
        where = ["--address", ray.dashboard, "--results", bucket]
        assert "a small model trains on its CPU" in d2tctl("doctor", *where, cwd=tmp_path).stdout

        lines = []
        changes = ["grid.loss=[base]", "train.epochs=1"]
        plan = plan_study(study, overrides=changes, address=ray.dashboard, results=bucket)
        assert run_plan(plan, SimpleNamespace(notice=lines.append)).complete
        assert any("trials done" in line for line in lines)

        failing = [study, *flags(["grid.loss=[losses:Logistic]", "train.epochs=1"]), *where]
        assert (
            "fails on a worker" in d2tctl("study", "run", *failing, cwd=tmp_path, status=1).stderr
        )
