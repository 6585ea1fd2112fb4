"""Studies on hosts with a network, mounts and processes of their own, which share no folder."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psutil
import pytest

from orchestrator import plan_study
from tests.orchestrator.execution.ray.hosts import (
    SUBNET,
    cluster,
    connect,
    forwarding,
    inside,
    needs_namespaces,
    python_without,
)
from tests.orchestrator.running import descendants, flags, is_gone, wait_until
from tests.support import D2TCTL, d2tctl, stored, train_all
from trainable.store import Store

pytestmark = [pytest.mark.slow, needs_namespaces]
HEAD = f"{SUBNET}.1"


class Site:
    """A head that only launches, and hosts that have neither d2tctl, its folders nor its keys."""

    def __init__(self, ray, folder, names):
        self._ray = ray
        self._python = python_without(folder / "bare")
        self.cwd = folder / "private"
        self.cwd.mkdir()
        # These hosts reach each other and nothing else, so Ray may leave loopback.
        ray.env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        ray.env |= {"XDG_CACHE_HOME": str(self.cwd / "cache"), "D2TCTL_COMMIT_SECONDS": "1"}
        self.head = ray.host("head")
        self.hosts = {name: ray.host(name) for name in names}
        connect(self.head, *self.hosts.values())
        for name in names:
            self.run_on(name, "mount", "-t", "tmpfs", "none", self.cwd)
        self.nodes = {}

    def start(self):
        self._ray.head("--num-cpus=0", ip=HEAD, prefix=inside(self.head))
        for name in self.hosts:
            self.join(name)

    def join(self, name):
        ip = f"{SUBNET}.{2 + list(self.hosts).index(name)}"
        wrong = {"AWS_ACCESS_KEY_ID": "wrong", "AWS_SECRET_ACCESS_KEY": "wrong"}
        self.nodes[name] = self._ray.node_on(self.hosts[name], ip, self._python, wrong)

    def run_on(self, name, *command):
        subprocess.run([*inside(self.hosts[name]), *command], check=True)

    def is_training(self, name):
        return bool(descendants(self.nodes[name], "ImplicitFunc"))

    @contextmanager
    def launch(self, *arguments):
        """Yield a `study` command on the head. If it outlasts the block, it gets SIGKILL."""
        line = [*inside(self.head), D2TCTL, "study", *map(str, arguments)]
        env = self._ray.env | {"RAY_ADDRESS": self._ray.address}
        with (
            (self.cwd / "said").open("a") as said,
            psutil.Popen(line, cwd=self.cwd, env=env, stderr=said) as run,
        ):
            try:
                yield run
            finally:
                for process in descendants(run, D2TCTL):
                    process.kill()

    def said(self):
        return (self.cwd / "said").read_text()


@contextmanager
def site(folder, *names):
    """If the environment names a bucket's server, the hosts reach that at the head's address."""
    with cluster() as ray, ExitStack() as stack:
        hosts = Site(ray, folder, names)
        if endpoint := ray.env.get("AWS_ENDPOINT_URL"):
            port = urlsplit(endpoint).port
            stack.enter_context(forwarding(hosts.head, HEAD, port))
            for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
                ray.env[name] = f"http://{HEAD}:{port}"
        hosts.start()
        yield hosts


def epochs_in(results):
    store = Store(results)
    return sum(len(store.trial(trial_id).commits()) for trial_id in store.trial_ids())


@pytest.mark.parametrize("way", ["bucket", "relay"])
def test_a_study_outlives_a_dead_host_and_one_that_is_cut_off(way, tiny_study, tmp_path, request):
    results = request.getfixturevalue("bucket") if way == "bucket" else tmp_path / "private" / "r"
    overrides = ["grid.loss=[base,token]", "grid.strength=[10]", "train.epochs=60"]
    arguments = ["run", tiny_study, *flags(overrides), "--cohort", 1]
    with (
        site(tmp_path, "doomed", "flaky") as hosts,
        hosts.launch(*arguments, "--results", results) as run,
    ):
        wait_until(lambda: run.poll() is not None or epochs_in(results) >= 20, pause=0.5)
        assert run.poll() is None, hosts.said()
        wait_until(lambda: all(map(hosts.is_training, hosts.hosts)), pause=0.5)
        # Both are unplugged, so that they fall silent as a dead machine does.
        for name in hosts.hosts:
            hosts.run_on(name, "ip", "link", "set", "lan", "down")
        hosts.hosts["doomed"].kill()
        wait_until(lambda: hosts.said().count("its worker died") >= 2, pause=0.5)
        assert epochs_in(results) < 4 * 60
        # Ray has given the other up too. Once it is back, its old node learns that and ends.
        hosts.run_on("flaky", "ip", "link", "set", "lan", "up")
        wait_until(lambda: is_gone(hosts.nodes["flaky"]), pause=0.5)
        hosts.join("flaky")
        assert run.wait(600) == 0, hosts.said()
        assert "The cluster has gained node flaky" in hosts.said()

    unbroken = plan_study(tiny_study, overrides=overrides, results=tmp_path / "unbroken")
    for entry in unbroken.status.manifest.entries:
        train_all(unbroken.store, [entry.trial], entry.epochs)
        assert stored(Store(results), entry.id)[:2] == stored(unbroken.store, entry.id)[:2]
    again = d2tctl("study", *arguments, "--results", "unbroken", cwd=tmp_path)
    assert "Nothing is left to train" in again.stderr
    found, expected = (
        json.loads(d2tctl("report", "--format", "json", "--results", each, cwd=tmp_path).stdout)
        for each in (results, "unbroken")
    )
    assert found == expected and found["complete"]


def test_the_quick_study_is_killed_and_resumed_on_hosts_that_share_only_a_bucket(bucket, tmp_path):
    def asked(*command):
        return d2tctl(*command, "--results", bucket, cwd=tmp_path).stdout

    with site(tmp_path, "one", "two") as hosts:
        with hosts.launch("run", "main_table", "--profile", "quick", "--results", bucket) as run:
            wait_until(lambda: run.poll() is not None or epochs_in(bucket), 900, pause=5)
            assert all(map(hosts.is_training, hosts.hosts)), hosts.said()
        assert not json.loads(asked("study", "status", "--json"))["complete"]
        with hosts.launch("resume", "--results", bucket) as run:
            assert run.wait(1800) == 0, hosts.said()
    assert "48 of 48 trials done" in hosts.said() and "failed" not in hosts.said()
    assert json.loads(asked("report", "--format", "json"))["complete"]
    print(hosts.said(), asked("report"), asked("study", "verify"))
