"""This machine's copies of objects that are stored elsewhere.

An entry is a folder with the objects of one call of `local`. Its name is a hash of their keys and
versions, so it is never stale, and finding it takes no request. It is written as a draft and then
renamed, so it is whole or absent. Anyone may delete the cache while no command is running.
"""

import fcntl
import filecmp
import hashlib
import json
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trainable.drafts import delete, draft_beside, drafting, is_abandoned
from trainable.errors import InputError
from trainable.files import cache_folder
from trainable.store.backends.protocol import Chunks, Item, Unreachable, names_in

Download = Callable[[Item], Chunks]

LIMIT_VARIABLE = "D2TCTL_CACHE_GB"
DEFAULT_LIMIT_GB = 20
GRACE_SECONDS = 300
"""How long an entry is safe after it was asked for, which is for its reader to open it."""
MOST_HELD = 64
LARGE_BYTES = 16_000_000
"""From this size on, one process downloads an entry, and the others wait for it."""
BLOCK_BYTES = 4096
USE_MARK = ".used"
"""A file in each entry. Its time is that of the last use, and readers hold a lock on it."""
ENTRY = re.compile(r"[0-9a-f]{32}-(?P<size>\d+)")

_held: deque[int] = deque()
_held_lock = threading.Lock()


class Cache:
    def __init__(self) -> None:
        self._bytes_until_trim = 0.0

    def folder(self) -> Path:
        """The cache's own folder, which this makes. No other user can look into it."""
        # Not fixed earlier, since a worker is given its HOME with each job.
        root = cache_folder() / "objects"
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unreachable(
                f"{root}: {error.strerror}. Results that are stored elsewhere pass through this "
                "folder. Set XDG_CACHE_HOME to one that you can write in."
            ) from error
        return root

    def local(self, origin: object, folder: str, items: Sequence[Item], download: Download) -> Path:
        """A folder with these objects. origin: a JSON value that names where they are stored."""
        entry = self.folder() / _entry_name(origin, folder, items)
        name = names_in(folder)[-1]
        files = {Path(name, *_names_below(folder, item)): item for item in items}
        if not _use(entry, files):
            with _turn_to_download(entry):
                while not _use(entry, files):
                    self._make_room(_size_of(entry))
                    _fill(entry, name, files, download)
        return entry / name

    def _make_room(self, size: int) -> None:
        """Delete the entries that were used longest ago, until `size` more bytes fit."""
        self._bytes_until_trim -= size
        if self._bytes_until_trim > 0:
            return
        limit = _limit()
        self._bytes_until_trim = limit / 100
        entries = []
        for path in self.folder().iterdir():
            if ENTRY.fullmatch(path.name):
                entries.append(path)
            elif _seconds_since(path) > GRACE_SECONDS and is_abandoned(path):
                delete(path)
        excess = sum(map(_size_of, entries)) + size - limit
        if excess <= 0:
            return
        for entry in sorted(entries, key=lambda each: -_seconds_since(each / USE_MARK)):
            if excess > 0 and _evict(entry):
                excess -= _size_of(entry)


class FreshCopies(Cache):
    """Copies in a scratch folder. Where the cache's own differs from one, it is removed."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch

    def folder(self) -> Path:
        return self._scratch

    def local(self, origin: object, folder: str, items: Sequence[Item], download: Download) -> Path:
        fresh = super().local(origin, folder, items, download)
        usual = super().folder() / fresh.relative_to(self._scratch)
        names = ["/".join(_names_below(folder, item)) for item in items]
        _, different, _ = filecmp.cmpfiles(fresh, usual, names, shallow=False)
        if different:
            _discard(usual.parent)
        return fresh


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise Unreachable(f"{LIMIT_VARIABLE}={text}: give a number of gigabytes, such as 50.")
    return float(text) * 1e9


def _entry_name(origin: object, folder: str, items: Sequence[Item]) -> str:
    """It ends in the room that the entry takes, so that one listing gives the cache's size."""
    versions = sorted((item.key, item.size, item.version) for item in items)
    digest = hashlib.sha256(json.dumps([origin, folder, versions]).encode()).hexdigest()
    size = sum(item.size + BLOCK_BYTES for item in items) + 2 * BLOCK_BYTES
    return f"{digest[:32]}-{size}"


def _size_of(entry: Path) -> int:
    return int(entry.name.rpartition("-")[2])


def _names_below(folder: str, item: Item) -> list[str]:
    """A bucket may be someone else's, and its keys must not lead out of the entry."""
    with suppress(ValueError):
        if item.key.startswith(f"{folder}/"):
            return names_in(item.key.removeprefix(f"{folder}/"))
    raise InputError(f"{item.key!r} cannot be a file in {folder}. Remove it from the results.")


def _seconds_since(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return float("inf")


def _use(entry: Path, files: dict[Path, Item]) -> bool:
    """Mark the entry as in use, if it is there and whole."""
    try:
        mark = os.open(entry / USE_MARK, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        return False
    try:
        with suppress(OSError):  # Where there are no locks, nothing is evicted either.
            fcntl.flock(mark, fcntl.LOCK_SH)
        os.utime(mark)
        if not all(_has_size(entry / path, item.size) for path, item in files.items()):
            _discard(entry)
            return False
        if len(files) > 1:
            _hold(mark)
        return True
    finally:
        os.close(mark)


def _has_size(path: Path, size: int) -> bool:
    try:
        return path.stat().st_size == size
    except FileNotFoundError:
        return False


def _hold(mark: int) -> None:
    """Keep the lock, since a corpus's or a model's files may be opened hours from now."""
    with _held_lock:
        if not any(os.path.sameopenfile(mark, other) for other in _held):
            _held.append(os.dup(mark))
        if len(_held) > MOST_HELD:
            os.close(_held.popleft())


@contextmanager
def _turn_to_download(entry: Path) -> Iterator[None]:
    """This only spares work: each downloader has a draft of its own."""
    if _size_of(entry) < LARGE_BYTES:
        yield
        return
    with entry.with_name(f"{entry.name[:2]}.lock").open("a") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fill(entry: Path, name: str, files: dict[Path, Item], download: Download) -> None:
    with drafting(entry, folder=True) as draft:
        (draft / name).mkdir()
        for path, item in files.items():
            _write(draft / path, item, download(item))
        (draft / USE_MARK).touch()
        try:
            draft.rename(entry)
        except OSError:
            if not entry.exists():  # Otherwise another process was quicker.
                raise


def _write(path: Path, item: Item, chunks: Chunks) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.writelines(chunks)
        if file.tell() != item.size:
            raise Unreachable(
                f"{item.key}: {file.tell():,} of its {item.size:,} bytes arrived. Try again."
            )
        file.flush()
        os.fsync(file.fileno())


def _evict(entry: Path) -> bool:
    """Delete the entry, unless it is in use."""
    try:
        with (entry / USE_MARK).open("a") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _seconds_since(entry / USE_MARK) <= GRACE_SECONDS:
                return False
            _discard(entry)
    except OSError:
        return False
    return True


def _discard(entry: Path) -> None:
    """It is renamed first, so that half of one is never seen."""
    with suppress(FileNotFoundError):
        delete(entry.rename(draft_beside(entry)))
