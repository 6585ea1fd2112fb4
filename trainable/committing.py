"""When a cohort's epochs are stored. Short ones are committed in groups.

A commit holds the optimizer's state, and on a GPU writing that can take longer than an epoch.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

from trainable.jobs import TrainRequest, TrialEpoch
from trainable.settings import Trial
from trainable.store import Attempt, Chunks, Superseded, TrialFolder
from trainable.store.retention import Commit

WRITERS = 4
MOST_HELD_BYTES = 2e9
"""Of a cohort's weights that wait in memory. With more, a commit comes early."""

Write = Callable[[], list[Commit]]
"""Stores a trial's epochs, and gives them. It needs the trainer no more."""


@dataclass
class Member:
    """One trial of a cohort."""

    trial: Trial
    attempt: Attempt
    trunk: TrialFolder | None
    is_active: bool = True
    """False once it has finished, or a later attempt has claimed it."""

    @property
    def epochs_done(self) -> int:
        return len(self.attempt.history)


class GroupCommits(ExitStack):
    """The trials commit at the same epochs, so that after a kill they can go on together."""

    def __init__(self, request: TrainRequest, cohort_size: int) -> None:
        super().__init__()
        self._request = request
        self._most_held_bytes = MOST_HELD_BYTES / cohort_size
        self._writers = self.enter_context(ThreadPoolExecutor(WRITERS))
        self._writes: list[tuple[Member, Future[list[Commit]]]] = []
        self._last_commit = time.monotonic()
        self._is_due = False
        self.held: list[TrialEpoch] = []
        """This epoch's rows that wait for a later commit."""

    def begin_epoch(self, *, must_commit: bool) -> None:
        """Decide whether the epoch that was just trained ends a group."""
        now = time.monotonic()
        self._is_due = must_commit or now - self._last_commit >= self._request.commit_seconds
        if self._is_due:
            self._last_commit = now
        self.held = []

    def commit_or_hold(self, member: Member, state: Callable[[], Chunks], *, is_last: bool) -> None:
        """state: gives the optimizer's, and is called only if that is to be stored."""
        if not member.is_active:
            return
        attempt = member.attempt
        keep = self._request.keep
        if is_last:
            self._start_last(member, partial(attempt.commit, keep, state()))
        elif self._is_due or attempt.held_bytes > self._most_held_bytes:
            self._start(member, partial(attempt.commit, keep, state()))
        else:
            attempt.hold(keep)
            self.held.append(TrialEpoch(member.trial.id, attempt.history[-1]))

    def diverge(self, member: Member) -> None:
        self._start_last(member, partial(member.attempt.diverge, self._request.keep))

    def wait(self) -> Iterator[TrialEpoch]:
        """Wait for the commits that are under way, yielding each epoch as it is stored."""
        while self._writes:
            member, write = self._writes.pop(0)
            try:
                for commit in write.result():
                    yield TrialEpoch(member.trial.id, commit)
            except Superseded:
                member.is_active = False

    def _start(self, member: Member, write: Write) -> None:
        self._writes.append((member, self._writers.submit(write)))

    def _start_last(self, member: Member, write: Write) -> None:
        def write_and_finish() -> list[Commit]:
            commits = write()
            with suppress(Superseded):
                member.attempt.finish(self._request.keep, may_go_on=self._request.may_go_on)
            return commits

        member.is_active = False
        self._start(member, write_and_finish)
