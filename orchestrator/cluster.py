"""Launching Ray's driver in a process of its own, with an environment that we control.

Ray reads its settings when it is imported, replaces signal handlers, logs freely and puts its
working directory first on the workers' import path. In a child, none of that touches the caller.
The child takes one request on stdin and answers with events on stdout, as JSON Lines. When its
stdin closes, even because this process was killed, it stops the cluster and exits.
"""

import json
import os
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.hardware import Node
from trainable.errors import D2TError, InputError
from trainable.store import Store

DRIVER = (sys.executable, "-P", "-m", "orchestrator.driver")
STOP_SECONDS = 30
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
        return environment
    # Unless this file is in its home, Ray asks the cloud metadata services what it runs on.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    environment.pop("RAY_ADDRESS", None)
    return environment | {
        "HOME": str(scratch),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": str(scratch),
        # Despite its name, on Linux too this makes Ray listen on 127.0.0.1 alone.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def drive(address: str | None, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    """Run one request and yield its events. However this ends, the driver is gone afterwards."""
    with scratch_folder() as name, (Path(name) / "driver.log").open("w+b") as log:
        scratch = Path(name)
        # In a session of its own, Ctrl-C reaches it only through us, and killing its process
        # group cannot reach the user's shell script.
        driver = subprocess.Popen(
            DRIVER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=scratch,
            env=driver_environment(os.environ, scratch, local=address is None),
            start_new_session=True,
        )
        assert driver.stdin is not None and driver.stdout is not None
        last: dict[str, Any] = {}
        try:
            with suppress(BrokenPipeError):
                driver.stdin.write(json.dumps({"address": address, **request}).encode() + b"\n")
                driver.stdin.flush()
            for line in driver.stdout:
                last = json.loads(line)
                if last["event"] in ("end", "refused"):
                    break
                yield last
            ending = os.pread(log.fileno(), 2_000, max(0, os.fstat(log.fileno()).st_size - 2_000))
        finally:
            _stop(driver)
    if last.get("event") == "refused":
        raise InputError(last["message"])
    if last.get("event") != "end":
        raise D2TError(
            "Ray stopped unexpectedly. Every committed epoch is safe: `d2tctl study resume` goes "
            f"on. The end of its log:\n{ending.decode(errors='replace')}"
        )


def cluster_nodes(address: str, store: Store) -> list[Node]:
    """The nodes of an existing cluster, each checked to be able to train into this store."""
    events = drive(address, {"task": "inspect", "results": str(store.root.resolve())})
    return [Node(**event["node"]) for event in events]


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    prefix, random_part = "d2t", 8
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
