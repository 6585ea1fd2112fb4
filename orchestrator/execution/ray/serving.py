"""The child's side of `launcher.Driver`: requests come on stdin, and events go to stdout."""

import json
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from trainable.errors import D2TError, InputError

Request = dict[str, Any]
Emit = Callable[..., None]
"""Sends an event, given its name and its details as keywords."""
Handler = Callable[[Request, Emit], None]


def serve(session: Callable[[Request], AbstractContextManager[Handler]]) -> None:
    """Handle one request at a time until stdin closes. The first request opens the session."""
    scratch = Path.cwd()
    emit = _take_over_stdout()
    requests: SimpleQueue[Request] = SimpleQueue()
    stack = ExitStack()
    try:
        # A shell's background jobs inherit SIGINT ignored, and Ray's jobs inherit it blocked.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        threading.Thread(target=_listen, args=[requests], daemon=True).start()
        request = requests.get()
        handle = stack.enter_context(session(request))
        while True:
            handle(request, emit)
            emit("end")
            request = requests.get()
    except D2TError as error:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        emit("refused" if isinstance(error, InputError) else "broken", message=str(error))
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        stack.close()
        # The parent would do this, but it may have been killed.
        if (scratch / "driver.log").exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _take_over_stdout() -> Emit:
    """Keep stdout for events alone. Whatever else is printed goes to the log."""
    events = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def emit(event: str, **details: Any) -> None:
        try:
            events.write(json.dumps({"event": event, **details}).encode() + b"\n")
        except BrokenPipeError:
            return  # The parent is gone, and `_listen` has seen that too.

    return emit


def _listen(requests: SimpleQueue[Request]) -> None:
    """Queue the requests on stdin. Once it closes, interrupt whatever the main thread does."""
    # A file of its own, since the interpreter's exit would wait for sys.stdin's lock.
    for line in os.fdopen(os.dup(sys.stdin.fileno()), "rb"):
        if line.endswith(b"\n"):
            requests.put(json.loads(line))
    os.kill(os.getpid(), signal.SIGINT)
