"""Reserving trials, so that one run trains each and upkeep leaves it alone meanwhile.

Leases only spare wasted work: the commits decide who writes a trial. So they may expire, which they
do when their holder stops renewing them. That also tells a live run from a dead one.
"""

import json
import os
import platform
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from trainable.files import Unreadable, content_hash
from trainable.store.backends.protocol import Backend
from trainable.store.versions import Document

FOLDER = "leases"
RENEW_SECONDS = 15
EXPIRY_SECONDS = 60
POLL_SECONDS = 0.2


class Holder(NamedTuple):
    run: str | None
    """The run that it is carrying out, if it is."""
    holds: list[str]
    renewed: float
    machine: str
    process: int

    @property
    def is_alive(self) -> bool:
        """On the holder's own machine its death is seen at once, and elsewhere by its silence."""
        if abs(time.time() - self.renewed) > EXPIRY_SECONDS:
            return False
        return self.machine != _this_machine() or _is_running(self.process)


def live_holders(backend: Backend) -> list[Holder]:
    return list(_alive(Document(backend, FOLDER).read()).values())


class Leases(AbstractContextManager["Leases"]):
    """One holder's leases, which are renewed until the `with` block ends."""

    def __init__(self, backend: Backend, run: str | None = None) -> None:
        self._document = Document(backend, FOLDER)
        self._run = run
        self._token = uuid.uuid4().hex
        self._held: set[str] = set()
        self._guard = threading.Lock()
        self._has_ended = threading.Event()

    def __enter__(self) -> "Leases":
        if self._run is not None:
            self.take([])
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._has_ended.set()
        # They expire by themselves, and this error would hide the one that ends the block.
        with self._guard, suppress(OSError, Unreadable):
            if self._held or self._run is not None:
                self._held = set()
                self._run = None
                self._store(set())

    def take(self, names: Iterable[str]) -> set[str]:
        """Reserve those of these that nobody else holds. Gives the ones that are now ours."""
        wanted = set(names)
        with self._guard:
            if wanted or self._held or self._run is not None:
                self._held = self._store(self._held | wanted)
            return self._held & wanted

    def _store(self, wanted: set[str]) -> set[str]:
        granted: set[str] = set()

        def edit(stored: bytes | None) -> dict[str, Any]:
            nonlocal granted
            holders = _alive(stored)
            holders.pop(self._token, None)
            granted = wanted.difference(*(holder.holds for holder in holders.values()))
            if granted or self._run is not None:
                holders[self._token] = Holder(
                    self._run, sorted(granted), time.time(), _this_machine(), os.getpid()
                )
            return {token: holder._asdict() for token, holder in holders.items()}

        self._document.change(edit)
        return granted

    def _keep_renewing(self) -> None:
        while not self._has_ended.wait(RENEW_SECONDS):
            with suppress(OSError, Unreadable):  # The backend may be back in time for the next.
                self.take([])


@contextmanager
def exclusively(backend: Backend, name: str) -> Iterator[None]:
    """Wait for the lease of this name, and hold it until the block ends."""
    with Leases(backend) as leases:
        while not leases.take([name]):
            time.sleep(POLL_SECONDS)
        yield


def _alive(stored: bytes | None) -> dict[str, Holder]:
    """A damaged version holds nothing, and the holders that live enter themselves again."""
    try:
        holders = {token: Holder(**each) for token, each in json.loads(stored or "{}").items()}
        return {token: holder for token, holder in holders.items() if holder.is_alive}
    except (AttributeError, OverflowError, TypeError, ValueError):
        return {}


@cache
def _this_machine() -> str:
    """A hash that is equal for processes which see the same process ids."""
    marks: list[object] = [platform.node()]
    with suppress(OSError):  # Only Linux has these, and only there do containers share a name.
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        marks.append(Path("/proc/self/ns/pid").stat().st_ino)
    return content_hash(marks)


def _is_running(process: int) -> bool:
    import psutil  # A worker takes no lease, and so need not have it.

    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
