"""Launching Ray's driver in a process of its own, with an environment that we control.

Ray reads its settings when it is imported, replaces signal handlers, logs freely and puts its
working directory first on the workers' import path. In a child, none of that touches the caller.
The child takes requests on stdin and answers each with events on stdout, as JSON Lines. When
its stdin closes, even because this process was killed, it stops the cluster and exits.
"""

import json
import os
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.execution.machines.libraries import requirements
from orchestrator.execution.ray.address import is_jobs_api
from orchestrator.limits import usable_cores
from trainable.errors import D2TError, InputError
from trainable.redaction import without_credentials

DRIVER = (sys.executable, "-P", "-m", "orchestrator.execution.ray.driver")
SUBMITTER = (sys.executable, "-P", "-m", "orchestrator.execution.ray.submitter")
WANTS_TOKEN = (
    "the Ray cluster wants its token. Set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN, or for a cluster "
    "that has none, RAY_AUTH_MODE=disabled."
)
STOP_SECONDS = 30
SHOWN_LOG_BYTES = 2_000
MAX_SCRATCH_LENGTH = 33
"""Ray's sockets lie under <scratch>/ray, and a socket's path is limited to 107 bytes."""


def driver_environment(
    inherited: Mapping[str, str], scratch: Path, *, local: bool
) -> dict[str, str]:
    """The settings under which Ray starts. A local cluster stays on loopback."""
    environment = {
        **inherited,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_AUTO_INIT": "1",
    }
    if paths := inherited.get("PYTHONPATH"):
        absolute = (str(Path(path).absolute()) for path in paths.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    if not local:
        # Within a Ray job that ships files of its own, ours take their place on the workers.
        return environment | {"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}
    # Unless this file is in its home, Ray asks the cloud metadata services what it runs on.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    environment.pop("RAY_ADDRESS", None)
    return environment | {
        "HOME": str(scratch),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": str(scratch),
        # The default only since Ray 2.59. Without it, any user of this machine could join.
        "RAY_AUTH_MODE": inherited.get("RAY_AUTH_MODE", "token"),
        # Despite its name, on Linux too this makes Ray listen on 127.0.0.1 alone.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Tune's actors have an environment of their own, so cannot use workers started ahead.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }


class Driver(ExitStack):
    """Ray's driver, or for the address of a Jobs API its client.

    The first request starts it, and it is gone once the `with` block ends.
    """

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address

    def send(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Send the request, and yield its events until it is done."""
        process, log = self._started
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps({"address": self._address, **request}).encode() + b"\n")
            process.stdin.flush()
        for event in map(json.loads, process.stdout):
            if event["event"] == "end":
                return
            if event["event"] == "refused":
                raise InputError(event["message"])
            if event["event"] == "broken":
                raise D2TError(event["message"])
            yield event
        start = max(0, os.fstat(log).st_size - SHOWN_LOG_BYTES)
        ending = os.pread(log, SHOWN_LOG_BYTES, start).decode(errors="replace")
        raise D2TError(
            "Ray stopped unexpectedly. Every committed epoch is safe: `d2tctl study resume` goes "
            f"on. The end of its log:\n{without_credentials(ending)}"
        )

    @cached_property
    def _started(self) -> tuple[subprocess.Popen[bytes], int]:
        """The driver's process, which this starts, and the descriptor of its log."""
        scratch = Path(self.enter_context(scratch_folder()))
        log = self.enter_context((scratch / "driver.log").open("w+b"))
        command = DRIVER
        environment = driver_environment(os.environ, scratch, local=self._address is None)
        if is_jobs_api(self._address):
            command = SUBMITTER
            # Ray's client would prefer these to the address that it is given.
            environment.pop("RAY_ADDRESS", None)
            environment.pop("RAY_API_SERVER_ADDRESS", None)
        # In a session of its own, Ctrl-C reaches it only through us, and killing its process
        # group cannot reach the user's shell script.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=scratch,
            env=environment,
            start_new_session=True,
        )
        self.callback(_stop, process)
        return process, log.fileno()


def inspect_cluster(
    address: str | None, results: str, *, with_gpus: bool, is_thorough: bool = False
) -> list[dict[str, Any]]:
    """Ask each node what it has. With no address, a local cluster is started and asked.

    results: a bucket's address, or the full path of a folder that exists.
    """
    request = {
        "task": "inspect",
        "results": results,
        "with_gpus": with_gpus,
        "is_thorough": is_thorough,
        "requirements": requirements(["cloud"], is_launcher=True),
        "workers": usable_cores(),
        "gpus": None,
    }
    with Driver(address) as driver:
        return [event["answer"] for event in driver.send(request)]


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder whose path is short enough for Ray's sockets."""
    prefix = "d2t"
    random_part = 8
    length = len(os.fsencode(tempfile.gettempdir())) + 1 + len(prefix) + random_part
    parent = "/tmp" if length > MAX_SCRATCH_LENGTH else None
    return tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)


def _stop(driver: subprocess.Popen[bytes]) -> None:
    try:
        # Closes its stdin, and drains its events so that it cannot block on writing one.
        driver.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        # The driver is left after a timeout or a second Ctrl-C, and Ray's dashboard agent can be
        # left when the driver was killed. The group is the driver's own, and holds nothing else.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
