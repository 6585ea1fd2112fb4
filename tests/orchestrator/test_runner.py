"""Whole runs on real Ray, through the installed command."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from orchestrator import plan_study, run_status
from orchestrator.cluster import driver_environment, scratch_folder
from tests.support import D2TCTL, d2tctl, stored, train_all
from trainable.store import Store

FEW = ["grid.seed=[0]", "grid.strength=[10]", "grid.loss=[base,sent,token]", "train.epochs=12"]


def flags(overrides):
    return [part for override in overrides for part in ("--set", override)]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def training(cwd, *arguments):
    """Start a run, and yield it once it has committed another two epochs."""

    def epochs():
        return sum(
            len(Store(cwd / "results").trial(p.name).records()) for p in cwd.glob("*/trials/*")
        )

    before = epochs()
    command = [D2TCTL, "study", *map(str, arguments)]
    with psutil.Popen(
        command, cwd=cwd, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            wait_until(lambda: epochs() >= before + 2 or run.poll() is not None)
            cluster = run.children(recursive=True)
            yield run
            run.wait(120)
            wait_until(lambda: all(map(is_gone, cluster)), 60)
        finally:
            if run.poll() is None:
                run.kill()


@pytest.fixture(scope="module")
def finished(tiny_study, tmp_path_factory):
    """The tiny study, run from a folder with a trainable.py, under strace if that works here."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "home").mkdir()
    (folder / "trainable.py").write_text("raise SystemExit('shadowed')")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", "trace.txt"]
    traceable = (
        shutil.which("strace") and not subprocess.run([*trace, "true"], cwd=folder).returncode
    )
    environment = {"HOME": str(folder / "home")}
    done = d2tctl(
        "study", "run", tiny_study, cwd=folder, env=environment, prefix=trace * bool(traceable)
    )
    return folder, done


def test_a_run_prints_its_plan_and_plain_progress_and_gives_the_whole_table(finished):
    folder, done = finished
    assert done.stdout == ""
    lines = done.stderr.splitlines()
    assert lines[0] == "tiny: 0 of 14 trials done, 0 of 42 epochs."
    ours = r"tiny: |The data|Left:|On:|Time:|Disk:|\d+/14 trials, .* left \| best on|For the table"
    assert all(re.match(ours, line) for line in lines), done.stderr
    report = json.loads(d2tctl("report", "--format", "json", cwd=folder).stdout)
    assert report["complete"] and len(report["rows"]) == 16


def test_a_run_leaves_nothing_in_home_and_no_path_or_pickle_in_the_store(finished):
    folder, _ = finished
    assert list((folder / "home").iterdir()) == []
    files = [path for path in (folder / "results").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".lock", ".npy", ".parquet", ".safetensors"}
    assert not any(str(folder.parent).encode() in path.read_bytes() for path in files)


def test_ray_listens_on_and_connects_to_loopback_alone(finished):
    trace = finished[0] / "trace.txt"
    if not trace.exists() or not trace.stat().st_size:
        pytest.skip("strace is not installed, or may not trace here")
    addresses = re.findall(r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"', trace.read_text())
    found = {ipv4 or ipv6 for ipv4, ipv6 in addresses}
    assert "127.0.0.1" in found
    assert found <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_the_selected_outputs_are_exported_with_numbers_filled_in(finished):
    d2tctl("study", "export", "--outputs", "--out", "texts.parquet", cwd=finished[0])
    texts = pq.read_table(finished[0] / "texts.parquet").to_pylist()
    assert len([row for row in texts if row["target"] == "bleu"]) == 4 * 2 * 20
    tagged = [row for row in texts if '<yen val="Δ"/>' in row["references"][0]]
    assert tagged and all(re.search(r"\d円", row["reference_text"]) for row in tagged)


def test_a_copied_store_grows_by_only_what_is_new_and_two_runs_share_the_work(
    finished, tiny_study, tmp_path
):
    results = shutil.copytree(finished[0] / "results", tmp_path / "results")
    before = {t.entry.id: t.records for t in run_status(results=results).trials}
    command = [D2TCTL, "study", "run", tiny_study, *flags(["grid.seed=[1,2]", "train.epochs=4"])]
    runs = [
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) for _ in "ab"
    ]
    messages = "".join(run.communicate(timeout=300)[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], messages
    assert "14 trials, 35 epochs" in messages
    for trial in run_status(results=results).trials:
        assert len(trial.records) == 4
        if trial.entry.trial.seed == 1:
            assert trial.records[:3] == before[trial.entry.id]


def test_after_ctrl_c_and_kills_the_results_are_exactly_an_unbroken_runs(tiny_study, tmp_path):
    with training(tmp_path, "run", tiny_study, *flags(FEW), "--cohort", 1) as run:
        os.killpg(run.pid, signal.SIGINT)
        assert "d2tctl study resume tiny-" in run.stderr.read()
    assert run.returncode == 128 + signal.SIGINT
    with training(tmp_path, "run", tiny_study, *flags(FEW), "--cohort", 1) as run:
        run.kill()
    assert "PARTIAL" in d2tctl("report", cwd=tmp_path).stdout
    with training(tmp_path, "resume") as run:
        workers = [
            p for p in run.children(recursive=True) if "ImplicitFunc" in "".join(p.cmdline())
        ]
        workers[0].kill()
    assert run.returncode == 0

    unbroken = plan_study(tiny_study, overrides=FEW, results=tmp_path / "unbroken")
    for entry in unbroken.status.manifest.entries:
        train_all(unbroken.store, [entry.trial], entry.epochs)
        assert stored(Store(tmp_path / "results"), entry.id) == stored(unbroken.store, entry.id)


def test_a_failing_trial_gives_status_1_and_its_traceback(tiny_study, tmp_path):
    overrides = ["grid.loss=[base]", "train.epochs=1"]
    plan = plan_study(tiny_study, overrides=overrides, results=tmp_path / "results")
    blocked = plan.store.trial(plan.status.manifest.entries[0].id)
    (blocked.path / "weights" / "0001.safetensors").mkdir(parents=True)
    done = d2tctl("study", "run", tiny_study, *flags(overrides), cwd=tmp_path, status=1)
    assert "1 of 2 trials done, 1 failed" in done.stderr
    assert "IsADirectoryError" in blocked.failure().read_text()


def test_the_authors_sample_runs_with_a_warning(public_data, tmp_path):
    overrides = flags(["grid.seed=[0]", "grid.strength=[1]", "train.epochs=1"])
    sample = public_data / "alignment-sample"
    done = d2tctl("study", "run", "main_table", "--data", sample, *overrides, cwd=tmp_path)
    assert "Warning: No training sentence has these terms of nikkei: 上げ幅" in done.stderr
    assert "simulated" not in d2tctl("report", cwd=tmp_path).stdout


HEAD = """
import ray, sys
context = ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=10**8)
print(context.address_info["address"], flush=True)
sys.stdin.read()
"""


def test_a_study_runs_on_an_existing_cluster(tiny_study, tmp_path):
    with scratch_folder() as name:
        environment = driver_environment(os.environ, Path(name), local=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", HEAD]
        with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as head:
            address = head.stdout.readline().strip()
            run = ["study", "run", tiny_study, "--set", "grid.loss=[base]", "--address", address]
            done = d2tctl(*run, cwd=tmp_path, env=environment)
    assert f"1 CPU core at {address}" in done.stderr and "2 of 2 trials done" in done.stderr
    refused = d2tctl(*run, "--set", "train.epochs=4", cwd=tmp_path, status=2)
    assert "cannot reach a Ray cluster" in refused.stderr
