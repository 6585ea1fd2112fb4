"""Studies on existing clusters of several nodes."""

import json
import re
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from tempfile import TemporaryDirectory

import pytest

from orchestrator import export_run, plan_study
from orchestrator.runs.registry import Runs
from tests.orchestrator.examples import write_examples
from tests.orchestrator.execution.ray.hosts import (
    SUBNET,
    cluster,
    connect,
    inside,
    kill_all,
    needs_namespaces,
)
from tests.orchestrator.running import (
    assert_as_if_unbroken,
    descendants,
    epochs_done,
    flags,
    training,
    wait_until,
)
from tests.support import ROOT, d2tctl, with_card
from trainable.release import PACKAGES, release, source_hash

pytestmark = pytest.mark.long
BASE_ONLY = flags(["grid.loss=[base]"])
DEMANDS = """
import sys, ray
ray.init(address=sys.argv[1])
print([group["bundles"] for group in ray.util.placement_group_table().values()])
"""
"""What an autoscaler would start nodes for."""


def test_gpus_are_shared_and_a_late_node_takes_over_from_a_lost_one(tiny_study, tmp_path):
    overrides = ["grid.loss=[base]", "grid.seed=[0,1,2,3,4]", "train.epochs=100000"]
    with cluster() as ray:
        head = ray.head("--num-cpus=1")
        first = ray.node(cpus=4, gpus=1)
        arguments = ["run", tiny_study, *flags(overrides), "--workers-per-gpu", 2]
        with training(tmp_path, *arguments, env=ray.env | {"RAY_ADDRESS": ray.address}) as run:
            wait_until(lambda: len(descendants(first, "ImplicitFunc")) == 2, pause=0.5)
            late = ray.node(cpus=1, gpus=1)
            wait_until(lambda: descendants(late, "ImplicitFunc"), pause=0.5)
            assert len(descendants(first, "ImplicitFunc")) == 2
            assert descendants(head, "ImplicitFunc") == []
            kill_all(first)
            said = ""
            while "A cohort failed" not in said and (line := run.stderr.readline()):
                said += line
            run.send_signal(signal.SIGTERM)
        assert head.poll() is None and run.returncode == 128 + signal.SIGTERM
    assert f"1 GPU shared by 2 workers at {ray.address}" in said
    assert "torch cannot use the GPUs of node" in said and "The cluster has gained node" in said
    assert "A cohort failed: its worker died. It goes on from its last epoch." in said
    tracebacks = [path.read_text() for path in tmp_path.glob("results/trials/*/failures/*")]
    assert "at a time" not in said and tracebacks
    assert all("The actor" in text for text in tracebacks)


def test_each_unfit_cluster_is_refused_with_its_cause(tiny_study, tmp_path):
    def run(*arguments, status=2, **env):
        command = ["study", "run", tiny_study, *BASE_ONLY, "--address", ray.address, *arguments]
        return d2tctl(*command, cwd=tmp_path, env=ray.env | env, status=status).stderr

    (other := tmp_path / "other" / "d2tctl-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: d2tctl\nVersion: 0.0.1\n")
    (older := tmp_path / "older").mkdir()
    (older / "sitecustomize.py").write_text("import ray\nray.__version__ = '2.0.0'\n")
    with cluster() as ray:
        ray.head("--num-cpus=0")
        assert "No node of the Ray cluster offers a CPU" in run()
        assert "wants its token" in run(RAY_AUTH_TOKEN="wrong")
        ray.node(cpus=1)
        assert "there is no GPU on node" in run("--workers-per-gpu", 2)
        assert "2 of 2 trials done" in run(status=0)
        mismatch = run("--set", "train.epochs=4", PYTHONPATH=str(older))
        assert f"the cluster has Ray {version('ray')} on" in mismatch and "Ray 2.0.0 on" in mismatch
        ray.node(cpus=1, env={"PYTHONPATH": str(other.parent)})
        assert "(127.0.0.1): it has d2tctl 0.0.1. Install" in run("--set", "train.epochs=4")
        command = ["doctor", "--address", ray.address]
        found = d2tctl(*command, cwd=tmp_path, env=ray.env, status=1).stdout
        assert re.search(r"FAILED +node .*: it has d2tctl 0.0.1", found)
        assert re.search(r"ok +node .*its locks exclude", found)
    assert "cannot reach a Ray cluster" in run("--set", "train.epochs=4")


def test_a_node_with_this_version_and_another_source_is_refused(tiny_study, tmp_path):
    edited = tmp_path / "edited"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, edited / package)
    with (edited / "trainable" / "training" / "losses.py").open("a") as file:
        file.write("MARGIN = 2\n")
    with cluster() as ray:
        ray.head("--num-cpus=0")
        ray.node(cpus=1, env={"PYTHONPATH": str(edited)})
        command = ["study", "run", tiny_study, *BASE_ONLY, "--address", ray.address]
        said = d2tctl(*command, cwd=tmp_path, env=ray.env, status=2).stderr
    assert f"{version('d2tctl')} (source {source_hash(edited)}). Install {release()}" in said
    assert epochs_done(tmp_path) == 0


@needs_namespaces
def test_a_node_needs_to_share_nothing_but_the_results(tiny_study, tmp_path):
    with TemporaryDirectory(dir="/tmp") as own, cluster() as ray:
        hiding = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {own} && "$@"', "sh"]
        ray.head("--num-cpus=0")
        ray.node(cpus=1, prefix=hiding)
        arguments = ["run", tiny_study, *BASE_ONLY, "--address", ray.address]
        with training(tmp_path, *arguments, env=ray.env | {"TMPDIR": own}, epochs=1) as run:
            assert list(tmp_path.glob("results/.tune-*")) == []
            said = run.stderr.read()
    assert run.returncode == 0 and "2 of 2 trials done" in said, said


def test_device_cuda_asks_an_empty_cluster_for_gpus_and_never_trains_on_a_cpu(tiny_study, tmp_path):
    def demands():
        command = [sys.executable, "-c", DEMANDS, ray.address]
        return subprocess.run(command, env=ray.env, capture_output=True, text=True).stdout

    with cluster() as ray:
        ray.head("--num-cpus=0")
        arguments = ["run", tiny_study, *BASE_ONLY, "--device", "cuda", "--address", ray.address]
        with training(tmp_path, *arguments, env=ray.env, epochs=0) as run:
            wait_until(lambda: "'GPU': 1.0" in demands() or run.poll() is not None, pause=2)
            # It has a card that no build of torch can use.
            ray.node(cpus=1, gpus=1, env=with_card(tmp_path, "Tesla K80, 470.1"))
            said = run.stderr.read()
    assert "GPUs that are yet to start" in said and "--device cuda: on node" in said
    assert "Tesla K80" in said
    assert run.returncode == 2 and epochs_done(tmp_path) == 0


def test_a_users_code_reaches_a_node_after_its_files_are_gone(corpus_folder, tmp_path):
    (code := tmp_path / "code").mkdir()
    changes = ["grid.loss=[losses:Logistic]", "grid.model.kind=[gru:GRU]", "train.epochs=1"]
    study = write_examples(code, corpus_folder) / "small.toml"
    plan = plan_study(study, overrides=changes, results=tmp_path / "results")
    Runs(plan.store).save(plan.status.manifest)
    shutil.rmtree(code)
    with cluster() as ray:
        ray.head("--num-cpus=0")
        ray.node(cpus=1)
        done = d2tctl("study", "resume", "--address", ray.address, cwd=tmp_path, env=ray.env)
    assert "2 of 2 trials done" in done.stderr
    assert export_run(results=tmp_path / "results")["valid_repetition"].null_count == 0


@pytest.mark.slow
@needs_namespaces
def test_a_node_that_joins_without_the_results_folder_is_named(tiny_study, tmp_path):
    hiding = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs none {tmp_path}/results && "$@"',
        "sh",
    ]
    with cluster() as ray:
        ray.head("--num-cpus=1")
        arguments = ["run", tiny_study, *BASE_ONLY, "--set", "train.epochs=100000"]
        with training(tmp_path, *arguments, "--address", ray.address, env=ray.env) as run:
            ray.node(cpus=1, prefix=hiding)
            said = run.stderr.read()
    assert run.returncode == 2 and "Cannot train on node" in said
    assert "Give --results a folder that all nodes share" in said


@pytest.mark.slow
@needs_namespaces
def test_a_study_outlives_one_of_its_hosts(tiny_study, tmp_path, monkeypatch):
    overrides = ["grid.strength=[10]", "train.epochs=30"]
    monkeypatch.chdir(tmp_path)
    with cluster() as ray:
        # These hosts reach each other and nothing else, so Ray may leave loopback.
        ray.env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        hosts = [ray.host(name) for name in ("head", "one", "two")]
        connect(*hosts)
        ray.head("--num-cpus=0", ip=f"{SUBNET}.1", prefix=inside(hosts[0]))
        nodes = [
            ray.node_on(host, f"{SUBNET}.{number}")
            for number, host in enumerate(hosts[1:], start=2)
        ]
        arguments = ["run", tiny_study, *flags(overrides), "--cohort", 1, "--address", ray.address]
        with training(tmp_path, *arguments, env=ray.env, prefix=inside(hosts[0]), epochs=40) as run:
            assert all(descendants(node, "ImplicitFunc") for node in nodes)
            # Unplugged first, so that it falls silent as a dead machine does.
            subprocess.run([*inside(hosts[2]), "ip", "link", "set", "lan", "down"], check=True)
            hosts[2].kill()
            said = run.stderr.read()
    assert run.returncode == 0 and "2 CPU cores at" in said and "its worker died" in said, said
    assert_as_if_unbroken(tmp_path, tiny_study, overrides)
    run_again = ["study", "run", tiny_study, *flags(overrides), "--results", "unbroken"]
    assert "Nothing is left to train" in d2tctl(*run_again, cwd=tmp_path).stderr
    found, expected = (
        json.loads(d2tctl("report", "--format", "json", "--results", name, cwd=tmp_path).stdout)
        for name in ("results", "unbroken")
    )
    assert found == expected and found["complete"]
