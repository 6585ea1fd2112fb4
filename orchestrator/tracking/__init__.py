"""Sending a run's curves to TensorBoard, MLflow or W&B while it trains.

Each tracker has a thread, which reads the store and asks the tracker what it lacks. So nothing is
sent twice after a kill, and a tracker that fails or hangs cannot hold up the training.
"""

import logging
import os
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.runs.registry import Runs
from orchestrator.status.reading import read_status
from orchestrator.tracking.history import Histories, Tracker
from orchestrator.tracking.targets import Target
from trainable.files import content_hash
from trainable.store import Store

REST_SECONDS = 5.0
REST_FACTOR = 10
"""After reading the store a thread rests so many times as long, to leave the CPU to training."""
PATIENCE_SECONDS = 60
"""At the end, how long a tracker may take over one trial before it is left behind."""


@contextmanager
def tracking(
    store: Store, name: str, targets: list[Target], notice: Callable[[str], None]
) -> Iterator[None]:
    """The run must have been saved. If the block ends normally, all that is stored is sent."""
    senders = [_Sender(store, name, target, notice) for target in targets]
    for sender in senders:
        _censor_logs()
        sender.start()
    try:
        yield
    except BaseException:
        for sender in senders:
            sender.abandon()
        raise
    for sender in senders:
        sender.finish()


@cache
def _censor_logs() -> None:
    """The libraries log addresses too. It lasts, since a thread that hangs may outlive its run."""
    make_record = logging.getLogRecordFactory()

    def censored_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if isinstance(thread := threading.current_thread(), _Sender):
            lines = [record.getMessage()]
            if record.exc_info:
                lines.append("".join(traceback.format_exception(record.exc_info[1])))
            record.msg = thread.target.censored("\n".join(lines))
            record.args = ()
            record.exc_info = None
        return record

    logging.setLogRecordFactory(censored_record)


class _Sender(threading.Thread):
    def __init__(
        self, store: Store, name: str, target: Target, notice: Callable[[str], None]
    ) -> None:
        super().__init__(daemon=True)
        self.target = target
        self._store = store
        self._run = name
        self._notice = notice
        self._histories = Histories(store)
        self._tracker: Tracker | None = None
        self._sent: dict[str, tuple[int, bool, bool]] = {}
        self._is_ending = threading.Event()
        self._is_abandoned = False
        self._last_sign = time.monotonic()
        self._warned_of = ""
        # Two commands may work on one run, and each would send what the tracker lacks.
        key = content_hash([os.getuid(), name, str(target)])
        self._one_at_a_time = FileLock(Path(tempfile.gettempdir(), f"d2tctl-{key}.lock"))

    def run(self) -> None:
        while not self._is_abandoned:
            is_last = self._is_ending.is_set()
            rest = REST_SECONDS
            try:
                rest = max(rest, REST_FACTOR * self._catch_up(is_last))
            except Exception as error:  # Whatever a tracker does, training goes on.
                if is_last or not self._warned_of:
                    cause = self.target.censored(str(error).strip()) or type(error).__name__
                    self._warn(f"failed: {cause:.300}")
            if is_last:
                return
            self._is_ending.wait(rest)

    def finish(self) -> None:
        self._last_sign = time.monotonic()
        self._is_ending.set()
        while self.is_alive() and time.monotonic() - self._last_sign < PATIENCE_SECONDS:
            self.join(0.1)
        if self.is_alive():
            self._warn("does not answer")
            self.abandon()

    def abandon(self) -> None:
        self._is_abandoned = True
        self._is_ending.set()

    def _catch_up(self, is_last: bool) -> float:
        """Returns the seconds that reading the store took."""
        start = time.monotonic()
        status = read_status(self._store, Runs(self._store).load(self._run))
        seconds = time.monotonic() - start
        if self._tracker is None:
            with self._one_at_a_time:
                self._tracker = self.target.open(self._run)
        errors = []
        for history in self._histories.of(status):
            state = history.last_epoch, history.is_over, history.has_failed
            is_due = is_last or history.is_over or self._tracker.is_watched
            if not is_due or self._sent.get(history.id) == state or self._is_abandoned:
                continue
            try:
                with self._one_at_a_time:
                    self._tracker.send(history)
            except Exception as error:  # A tracker may refuse one trial, and take the others.
                errors.append(error)
                continue
            self._sent[history.id] = state
            self._last_sign = time.monotonic()
        if errors:
            raise errors[0]
        return seconds

    def _warn(self, what: str) -> None:
        if what != self._warned_of:
            self._warned_of = what
            self._notice(
                f"Warning: --log {self.target.kind} {what.rstrip('.')}. Training is not affected. "
                "Once that is mended, `d2tctl study resume` sends what is missing."
            )
