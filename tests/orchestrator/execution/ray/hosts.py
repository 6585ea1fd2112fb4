"""Real Ray clusters for tests: nodes on loopback, or hosts in namespaces of their own."""

import ctypes
import os
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread

import psutil
import pytest

from orchestrator.execution.ray.launcher import driver_environment, scratch_folder
from tests.orchestrator.running import descendants, wait_until

RAY = str(Path(sys.executable).with_name("ray"))
SUBNET = "10.213.0"
CLONE_NEWNET = 0x40000000
# With Ray kept on loopback, `ray start --address` refuses to run. This is what it would do.
JOIN = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
resources = dict(num_cpus=int(sys.argv[2]), num_gpus=int(sys.argv[3]), object_store_memory=10**8)
Node(RayParams(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", **ports, **resources))
print("Ray runtime started")
signal.pause()
"""

needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode > 0,
    reason="namespaces need root on Linux",
)


class Cluster:
    """Every node has the product's own settings against metadata requests and usage reports."""

    def __init__(self, stack):
        self._stack = stack
        self._scratch = Path(stack.enter_context(scratch_folder()))
        self.env = driver_environment(os.environ, self._scratch, local=True)
        self.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self._nodes = 0

    def head(self, *options, ip="127.0.0.1", prefix=(), python=sys.executable, env=None):
        port = free_port()
        self.address = f"{ip}:{port}"
        head = ["--head", f"--port={port}", "--include-dashboard=false"]
        return self._start([*prefix, *_ray_start(python, ip), *head, *options], python, env)

    def head_for_jobs(self, *options, **how):
        port = free_port()
        self.dashboard = f"http://127.0.0.1:{port}"
        return self.head(
            "--include-dashboard=true",
            "--dashboard-host=127.0.0.1",
            f"--dashboard-port={port}",
            f"--dashboard-agent-listen-port={free_port()}",
            f"--ray-client-server-port={free_port()}",
            *options,
            **how,
        )

    def node(self, cpus, gpus=0, prefix=(), python=sys.executable, env=None):
        command = [*prefix, python, "-c", JOIN, self.address, str(cpus), str(gpus)]
        return self._start(command, python, env)

    def node_on(self, host, ip, python=sys.executable, env=None):
        options = [f"--address={self.address}", "--num-cpus=1"]
        return self._start([*inside(host), *_ray_start(python, ip), *options], python, env)

    def files(self):
        """All that Ray has written: its logs, and the runtime environments that it unpacked."""
        return [path for path in self._scratch.rglob("*") if path.is_file()]

    def host(self, name):
        """A process with a network, a host name and processes of its own, and no way out."""
        unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        setup = f"hostname {name} && ip link set lo up && echo && exec sleep infinity"
        holder = self._own([*unshare, "sh", "-c", setup], stdout=subprocess.PIPE)
        holder.stdout.readline()
        return holder.children()[0]

    def _start(self, command, python, env):
        self._nodes += 1
        log = self._scratch / f"node-{self._nodes}.log"
        with log.open("w") as output:
            environment = self.env | {"PYTHONUNBUFFERED": "1"}
            environment["PATH"] = f"{Path(python).parent}{os.pathsep}{environment['PATH']}"
            if python != sys.executable:
                environment.pop("PYTHONPATH", None)  # It may lead to the checkout.
            environment |= env or {}
            node = self._own(
                command, env=environment, cwd=self._scratch, stdout=output, stderr=output
            )
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def _own(self, command, **options):
        process = self._stack.enter_context(
            psutil.Popen(command, start_new_session=True, **options)
        )
        self._stack.callback(kill_all, process)
        return process


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def python_without(folder, *libraries):
    """The Python of a new environment with this one's libraries, but for d2tctl and these."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    left_out = {"d2tctl", "orchestrator", "trainable", "studies", *libraries}
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if path.suffix != ".pth" and path.name.partition("-")[0] not in left_out:
            (packages / path.name).symlink_to(path)
    return str(folder / "bin" / "python")


def files_with(text, paths):
    found = set()
    for path in paths:
        with suppress(OSError):  # A folder, a socket, or a file that has just gone.
            if text.encode() in path.read_bytes():
                found.add(path)
    return found


def after_mounting(command):
    """A prefix under which a node has mounts of its own, which this shell command changes."""
    return ["unshare", "--mount", "sh", "-c", f'{command} && "$@"', "sh"]


def _ray_start(python, ip):
    ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
    memory = "--object-store-memory=100000000"
    return [python, RAY, "start", "--block", memory, f"--node-ip-address={ip}", *ports]


def kill_all(process):
    for each in [*descendants(process), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def inside(host):
    return ["nsenter", f"--target={host.pid}", "--net", "--uts", "--pid", "--mount", "--wd=."]


def connect(hub, *others):
    """Join hosts to a bridge in the first. They are SUBNET.1, .2 and so on."""

    def ip(host, command):
        subprocess.run(["nsenter", f"-t{host.pid}", "--net", "ip", *command.split()], check=True)

    ip(hub, "link add lan type bridge")
    for number, host in enumerate([hub, *others], start=1):
        if host is not hub:
            ip(hub, f"link add port{number} type veth peer name lan netns {host.pid}")
            ip(hub, f"link set port{number} master lan up")
        ip(host, f"addr add {SUBNET}.{number}/24 dev lan")
        ip(host, "link set lan up")


@contextmanager
def forwarding(host, ip, port):
    """Have that address of the host lead to the same port on the test's own loopback."""

    def listen():
        with Path(f"/proc/{host.pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        return socket.create_server((ip, port))

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                theirs, _ = server.accept()
                ours = socket.create_connection(("127.0.0.1", port))
                for end in (theirs, ours):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                Thread(target=pump, args=[theirs, ours], daemon=True).start()
                Thread(target=pump, args=[ours, theirs], daemon=True).start()

    # Only that thread enters the host's network, and the socket stays there.
    with ThreadPoolExecutor(1) as thread, thread.submit(listen).result() as server:
        Thread(target=accept, daemon=True).start()
        yield
        server.shutdown(socket.SHUT_RDWR)


@contextmanager
def cluster():
    with ExitStack() as stack:
        yield Cluster(stack)
