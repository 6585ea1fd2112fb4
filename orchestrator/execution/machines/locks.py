"""Whether a folder's locks work. Without them two workers could write one trial."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from trainable.errors import InputError

LOCKS = (fcntl.lockf, fcntl.flock)
"""Leases are of the first kind and a trial's own lock is of the second. A mount may lack either."""
REMEDY = (
    "Choose another folder with --results, or have it mounted with locks: Lustre with `flock` and "
    "not `localflock`, NFS without `nolock` or `local_lock`."
)


@contextmanager
def locked_files(folder: Path) -> Iterator[list[str]]:
    """Yield a new file for each kind of lock. This process holds the locks until the block ends."""
    with ExitStack() as stack:
        paths = []
        for lock in LOCKS:
            try:
                file = stack.enter_context(NamedTemporaryFile(dir=folder, prefix=".shared-"))
            except OSError as error:
                raise InputError(
                    f"{folder}: cannot keep results here ({error.strerror}). "
                    "Choose another folder with --results."
                ) from error
            try:
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                raise InputError(
                    f"{folder}: it has no locks ({error.strerror}). {REMEDY}"
                ) from error
            paths.append(file.name)
        yield paths


def require_locks(folder: Path) -> None:
    """Refuse a folder in which this machine cannot write and lock."""
    with locked_files(folder):
        pass


def sharing_fault(paths: list[str]) -> str | None:
    """What another process, on any node, finds wrong with the files of `locked_files`."""
    folder = Path(paths[0]).parent
    for lock, path in zip(LOCKS, paths, strict=True):
        try:
            descriptor = os.open(path, os.O_RDWR)
        except OSError:
            return f"it cannot write to {folder}. Give --results a folder that all nodes share."
        try:
            lock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                return f"it has no locks in {folder} ({error.strerror}). {REMEDY}"
        else:
            return f"in {folder} it can take a lock that another node holds. {REMEDY}"
        finally:
            os.close(descriptor)
    return None
