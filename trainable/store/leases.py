"""Reserving trials, so that one run trains each and upkeep leaves it alone meanwhile.

Each lease locks one byte of one file, so any number need just one descriptor, and the system frees
them if the process dies. But the system sees a process as one holder, and drops all its locks when
it closes any descriptor of the file. So the holders within this process share one, and are told
apart here.
"""

import errno
import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

Lease = Callable[[str], bool]
"""Tries to reserve the trial of this id, and says whether it is now this holder's."""


@dataclass
class _LockFile:
    descriptor: int
    users: int = 0
    """The open `leases` blocks of this process."""
    held: set[int] = field(default_factory=set)
    """The bytes that they have locked."""


_open: dict[Path, _LockFile] = {}
_guard = threading.Lock()
# A forked child has none of its parent's locks.
os.register_at_fork(after_in_child=_open.clear)


@contextmanager
def leases(path: Path) -> Iterator[Lease]:
    """Yield a function that reserves trials. They stay reserved until the block ends."""
    path = path.resolve()
    mine: set[int] = set()
    with _guard:
        if path not in _open:
            _open[path] = _LockFile(os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
        file = _open[path]
        file.users += 1

    def lease(trial_id: str) -> bool:
        byte = int(trial_id[:15], 16)
        with _guard:
            if byte not in file.held and _try_lock(file.descriptor, byte):
                file.held.add(byte)
                mine.add(byte)
            return byte in mine

    try:
        yield lease
    finally:
        with _guard:
            file.users -= 1
            file.held -= mine
            if file.users:
                for byte in mine:
                    fcntl.lockf(file.descriptor, fcntl.LOCK_UN, 1, byte)
            else:
                del _open[path]
                os.close(file.descriptor)


def _try_lock(descriptor: int, byte: int) -> bool:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True
