"""The files of docs/cluster, run as far as one machine without a GPU allows."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen
from zipfile import ZipFile

import pytest
import yaml

from tests.orchestrator.execution.ray.hosts import RAY, cluster, inside, needs_namespaces
from tests.orchestrator.running import descendants, epochs_done, flags, is_gone, wait_until
from tests.support import ROOT, d2tctl

RECIPES = ROOT / "docs" / "cluster"
RAYJOB = yaml.safe_load((RECIPES / "rayjob.yaml").read_text())["spec"]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
TINY = [
    "data.scale=0.01",
    "model.hidden=8",
    "model.encoder_hidden=6",
    "eval.max_tokens=8",
    "train.epochs=1",
    "train.precision=fp32",
    "grid.loss=[base,token]",
    "grid.strength=[1]",
    "grid.seed=[0]",
]
"""With these main_table has two trials of one epoch."""

SLURM_CONF = """
ClusterName=test
FirstJobId={job}
SlurmctldHost=localhost
AuthType=auth/none
CredType=cred/none
TaskPlugin=task/affinity
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
"""


def assert_the_table_is_whole(cwd, results="results"):
    report = ["report", "--results", results]
    assert json.loads(d2tctl(*report, "--format", "json", cwd=cwd).stdout)["complete"]
    assert re.search(r"(?ms)^BASE .*^TOKEN ", d2tctl(*report, cwd=cwd).stdout)


@pytest.mark.long
def test_the_rayjobs_entrypoint_is_submitted_through_the_dashboard(bucket, tmp_path):
    entrypoint = RAYJOB["entrypoint"].replace(" --device cuda", "")
    entrypoint = entrypoint.replace("s3://BUCKET/d2tctl", bucket)
    head = RAYJOB["rayClusterSpec"]["headGroupSpec"]["rayStartParams"]
    with cluster() as ray:
        ray.env |= {"PATH": PATH, "RAY_AUTH_MODE": RAYJOB["rayClusterSpec"]["authOptions"]["mode"]}
        ray.head_for_jobs(*(f"--{name}={value}" for name, value in head.items()))
        ray.node(cpus=1, env={"AWS_SECRET_ACCESS_KEY": "only the head has the secret"})
        with urlopen(
            f"{ray.dashboard}/api/gcs_healthz"
        ) as probe:  # As KubeRay does, with no token.
            assert probe.read() == b"success"
        job = [*shlex.split(entrypoint), *flags(TINY)]
        own_files = ["--working-dir", RECIPES]  # They must not clash with those that a run ships.
        done = subprocess.run(
            [RAY, "job", "submit", "--address", ray.dashboard, *own_files, "--", *job],
            env=ray.env,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0 and "2 of 2 trials done" in done.stdout, done.stdout + done.stderr
    assert_the_table_is_whole(tmp_path, bucket)


def test_the_rayjob_names_the_ray_that_its_image_installs():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert f"ray=={RAYJOB['rayClusterSpec']['rayVersion']}" in pins


def test_the_dockerfile_copies_all_that_its_pip_line_needs(tmp_path):
    dockerfile = (RECIPES / "Dockerfile").read_text()
    for sources, target in re.findall(r"(?m)^COPY (.+) (\S+)$", dockerfile):
        for source in (ROOT / name for name in sources.split()):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / target)
    constraints, extras = re.search(r"--constraint (\S+) '\.\[(.+)\]'", dockerfile).groups()
    assert (tmp_path / constraints).exists()

    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = wheel.namelist()
        metadata = wheel.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    needed = {"orchestrator/cli/__init__.py", "trainable/tune.py", "studies/main_table.toml"}
    assert needed <= set(names)
    for library in (r"ray\[default\]", "obstore"):
        assert re.search(rf"Dist: {library}.*extra == '({extras.replace(',', '|')})'", metadata)


class Slurm:
    """One node, which is a host with no way out."""

    def __init__(self, ray, folder):
        self._host = ray.host("localhost")
        self._folder = folder
        self._env = ray.env | {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        self.job = os.getpid()  # It names Ray's folder in /tmp, which other test runs share.
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, job=self.job))
        # Slurm resolves no name on a host whose only address is 127.0.0.1.
        self.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        self.run("slurmctld")
        self.run("slurmd")
        wait_until(lambda: "idle" in self.run("sinfo"), 30, pause=1)
        self._daemons = set(descendants(self._host))

    def run(self, *command):
        command = [*inside(self._host), *map(str, command)]
        return subprocess.check_output(command, cwd=self._folder, env=self._env, text=True)

    def submit(self, *arguments):
        self.run("sbatch", "--output=job.log", RECIPES / "study.sbatch", *arguments)

    def ended(self):
        """The job's description and its log, once it has left the node."""
        wait_until((self._folder / "job.log").exists, pause=1)
        wait_until(lambda: not self.run("squeue", "--noheader", "--states=R,CG"), 300, pause=1)
        return self.run("scontrol", "show", "job"), (self._folder / "job.log").read_text()

    def processes(self):
        started = set(descendants(self._host)) - self._daemons
        return [process for process in started if not is_gone(process)]

    def files(self):
        return list(Path("/tmp").glob(f"ray-{self.job}-*"))


@pytest.fixture
def slurm(tmp_path):
    if not shutil.which("slurmd"):
        pytest.skip("Slurm is not installed")
    with cluster() as ray:
        slurm = Slurm(ray, tmp_path)
        yield slurm
    for folder in slurm.files():
        shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.slow
@needs_namespaces
def test_a_slurm_job_gets_all_memory_and_leaves_a_table_and_nothing_else(slurm, tmp_path):
    slurm.submit("main_table", *flags(TINY))
    job, log = slurm.ended()
    assert "JobState=COMPLETED" in job and "ExitCode=0:0" in job and "error" not in log, log
    assert "mem=4000M" in job
    assert slurm.processes() == [] and slurm.files() == []
    assert_the_table_is_whole(tmp_path)


@pytest.mark.slow
@needs_namespaces
def test_a_slurm_job_fails_with_its_study_and_keeps_rays_logs(slurm):
    slurm.submit("no_such_study")
    job, log = slurm.ended()
    assert "JobState=FAILED" in job and "ExitCode=2:0" in job and "unknown study" in log, log
    assert slurm.processes() == []
    assert list(slurm.files()[0].rglob("raylet.out"))


@pytest.mark.slow
@needs_namespaces
def test_a_slurm_job_requeues_itself_when_warned_of_the_time_limit(slurm, tmp_path):
    slurm.submit("main_table", *flags([*TINY, "train.epochs=100000"]))
    wait_until(lambda: epochs_done(tmp_path), 300, pause=1)
    slurm.run("scancel", "--batch", "--signal=USR1", slurm.job)
    job, log = slurm.ended()
    assert "JobState=PENDING" in job and "Restarts=1" in job, log
    assert slurm.processes() == []
