"""A folder on this machine, or on a shared disk."""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, Self

from trainable.drafts import draft_beside, sync
from trainable.errors import InputError
from trainable.files import reading
from trainable.store.backends.protocol import Backend, Chunks, Item, names_in

NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK, errno.EXDEV)
DRAFT_TRIES = 10
"""Another process may delete a folder's last file, and so the folder, just as we write in it."""


class Folder(Backend):
    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def location(self) -> str:
        return str(self.root)

    @property
    def address(self) -> str:
        return str(self.root.resolve())

    @property
    def identity(self) -> object:
        """It stays the same when the folder is moved, or its permissions change."""
        marker = (self.root / "store.json").stat()
        return marker.st_ino, marker.st_mtime_ns

    def get(self, key: str) -> bytes:
        path = self._path(key)
        with reading(path), suppress(FileNotFoundError, NotADirectoryError):
            return path.read_bytes()
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))

    def put(self, key: str, content: bytes | Chunks | Path) -> bool:
        path = self._path(key)
        with _draft_of(path) as draft:
            if isinstance(content, Path):
                self._copy(content, draft)
            else:
                with draft.open("wb") as file:
                    file.writelines([content] if isinstance(content, bytes) else content)
            sync(draft)
            is_ours = _name_if_free(draft, path)
            sync(path.parent)
        return is_ours

    def list(self, folder: str) -> list[Item]:
        path = self._path(folder)
        with reading(path):
            return sorted(_items_below(str(path), folder))

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._path(key).unlink(missing_ok=True)
            with suppress(OSError):  # The first folder that is not empty ends this.
                for folder in Path(key).parents[:-1]:
                    (self.root / folder).rmdir()

    def local(self, folder: str, items: Sequence[Item]) -> Path:
        return self.root / folder

    def afresh(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    @contextmanager
    def open(self, item: Item) -> Iterator[BinaryIO]:
        """Yield the object as a file. Raises FileNotFoundError if that version of it has gone."""
        path = self._path(item.key)
        with path.open("rb") as file:
            if _version(os.fstat(file.fileno())) != item.version:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
            yield file

    def _path(self, key: str) -> Path:
        """Through a link, someone else's store could have us read, write or delete anything."""
        path = self.root
        for name in names_in(key):
            path /= name
            with reading(path), suppress(FileNotFoundError, NotADirectoryError):
                _refuse_links(path, path.lstat().st_mode)
        return path

    def _copy(self, source: Path, draft: Path) -> None:
        """One of the store's own files never changes, so a second name for it will do."""
        if source.is_relative_to(self.root):
            second_name = draft_beside(draft)
            with suppress(OSError):
                second_name.hardlink_to(source)
                second_name.replace(draft)
                return
        shutil.copyfile(source, draft)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Yield a new, empty file beside the path. Nothing is left under its name afterwards."""
    for tries_left in reversed(range(DRAFT_TRIES)):
        try:
            draft = draft_beside(path)
            draft.touch()
            break
        except (FileNotFoundError, FileExistsError):
            if not tries_left:
                raise
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _name_if_free(draft: Path, path: Path) -> bool:
    """Making a hard link fails if the name is taken, even on NFS, and needs no lock."""
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in NO_HARD_LINKS:
            raise
        return _rename_if_free(draft, path)
    return True


def _rename_if_free(draft: Path, path: Path) -> bool:
    """For file systems without hard links, such as exFAT."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if path.exists():
            return False
        draft.rename(path)
        return True
    finally:
        os.close(folder)


def _items_below(path: str, key: str) -> Iterator[Item]:
    for name, status in _entries(path).items():
        _refuse_links(f"{path}/{name}", status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            yield from _items_below(f"{path}/{name}", f"{key}/{name}")
        else:
            version = _version(status)
            yield Item(f"{key}/{name}", status.st_size, status.st_mtime, version)


def _entries(path: str) -> dict[str, os.stat_result]:
    """If a file goes meanwhile, the folder is read again, since a later version may replace it."""
    found: dict[str, os.stat_result] = {}
    looked_at: set[str] = set()
    has_lost_one = True
    while has_lost_one:
        has_lost_one = False
        with suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(path)):
                if entry.name not in looked_at:
                    looked_at.add(entry.name)
                    try:
                        found[entry.name] = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        has_lost_one = True
    return found


def _version(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _refuse_links(path: Path | str, mode: int) -> None:
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(
            f"{path}: a link or a device, which a results folder may not hold. Replace it "
            "with a copy. The results folder itself may be a link."
        )
