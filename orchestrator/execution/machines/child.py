"""Calling a function in a process of its own.

A process that has touched a GPU keeps a context on it until it ends. That costs the workers
memory, and in the exclusive mode keeps them out altogether.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

from trainable.errors import D2TError


class ChildFailed(D2TError):
    """The child process failed. The message is the last error that it printed."""


def in_child(function: Callable[..., Any], *arguments: object, seconds: float) -> Any:
    """Call a module's function in a new process. Its arguments and result travel as JSON."""
    command = [sys.executable, "-P", "-m", __name__, function.__module__, function.__name__]
    try:
        done = subprocess.run(
            command,
            input=json.dumps(arguments),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise ChildFailed(f"no answer in {seconds:g} s") from error
    if done.returncode:
        # CUDA's errors end in lines of general advice.
        errors = [line for line in done.stderr.splitlines() if "Error" in line]
        raise ChildFailed(errors[-1] if errors else f"it ended with status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    module, name = sys.argv[1:]
    with redirect_stdout(sys.stderr):
        result = getattr(import_module(module), name)(*json.load(sys.stdin))
    print(f"\n{json.dumps(result)}")
