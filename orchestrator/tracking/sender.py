"""The thread that keeps one tracker up to date with the store."""

import logging
import os
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.runs.registry import Runs
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from orchestrator.tracking.destinations import Destination
from orchestrator.tracking.history import Histories, Tracker
from orchestrator.tracking.libraries import open_tracker
from trainable.files import content_hash
from trainable.store import Store

REST_SECONDS = 5.0
REST_FACTOR = 10
"""After reading the store a thread rests so many times as long, to leave the CPU to training."""
PATIENCE_SECONDS = 60
"""At the end, how long a tracker may take over one trial before it is left behind."""


class Sender(threading.Thread):
    def __init__(
        self, store: Store, name: str, destination: Destination, notice: Callable[[str], None]
    ) -> None:
        super().__init__(daemon=True)
        self.destination = destination
        self._store = store
        self._run = name
        self._notice = notice
        self._histories = Histories(store)
        self._tracker: Tracker | None = None
        self._sent: dict[str, tuple[int, bool, bool]] = {}
        self._is_ending = threading.Event()
        self._is_abandoned = False
        self._last_progress = time.monotonic()
        self._last_warning = ""
        # Two commands may work on one run, and each would send what the tracker lacks.
        key = content_hash([os.getuid(), name, str(destination)])
        self._lock = FileLock(Path(tempfile.gettempdir(), f"d2tctl-{key}.lock"))
        _censor_logs()

    def run(self) -> None:
        while not self._is_abandoned:
            is_last = self._is_ending.is_set()
            rest = REST_SECONDS
            try:
                start = time.monotonic()
                status = read_status(self._store, Runs(self._store).load(self._run))
                rest = max(rest, REST_FACTOR * (time.monotonic() - start))
                self._send_news(status, is_last)
            except Exception as error:  # Whatever a tracker does, training goes on.
                if is_last or not self._last_warning:
                    cause = self.destination.censored(str(error).strip()) or type(error).__name__
                    self._warn(f"failed: {cause:.300}")
            if is_last:
                return
            self._is_ending.wait(rest)

    def finish(self) -> None:
        """Waits until all that is stored has been sent, unless the tracker stops answering."""
        self._last_progress = time.monotonic()
        self._is_ending.set()
        while self.is_alive() and time.monotonic() - self._last_progress < PATIENCE_SECONDS:
            self.join(0.1)
        if self.is_alive():
            self._warn("does not answer")
            self.abandon()

    def abandon(self) -> None:
        self._is_abandoned = True
        self._is_ending.set()

    def _send_news(self, status: RunStatus, is_last: bool) -> None:
        """Sends each trial that has changed. The first error is raised once all have been tried."""
        if self._tracker is None:
            with self._lock:
                self._tracker = open_tracker(self.destination, self._run)
        errors = []
        for history in self._histories.of(status):
            state = (history.last_epoch, history.is_over, history.has_failed)
            is_due = is_last or history.is_over or self._tracker.is_live
            if not is_due or self._sent.get(history.id) == state or self._is_abandoned:
                continue
            try:
                with self._lock:
                    self._tracker.send(history)
            except Exception as error:  # A tracker may refuse one trial, and take the others.
                errors.append(error)
                continue
            self._sent[history.id] = state
            self._last_progress = time.monotonic()
        if errors:
            raise errors[0]

    def _warn(self, what: str) -> None:
        if what != self._last_warning:
            self._last_warning = what
            self._notice(
                f"Warning: --log {self.destination.kind} {what.rstrip('.')}. Training is not "
                "affected. Once that is mended, `d2tctl study resume` sends what is missing."
            )


@cache
def _censor_logs() -> None:
    """Takes credentials out of whatever a library logs from a sender's thread.

    It is never undone, since a thread that hangs may outlive its run.
    """
    make_record = logging.getLogRecordFactory()

    def censored_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        thread = threading.current_thread()
        if isinstance(thread, Sender):
            lines = [record.getMessage()]
            if record.exc_info:
                lines.append("".join(traceback.format_exception(record.exc_info[1])))
            record.msg = thread.destination.censored("\n".join(lines))
            record.args = ()
            record.exc_info = None
        return record

    logging.setLogRecordFactory(censored_record)
