"""Writing files whole or not at all: under a draft's name first, and then renamed."""

import errno
import fcntl
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT_SUFFIX = ".draft"
_DRAFT = re.compile(r"\..*\.[0-9a-f]{8}\.draft", re.DOTALL)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def draft_beside(path: Path) -> Path:
    """A unique name under which to write `path` until it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{draft_prefix(path)}{uuid.uuid4().hex[:8]}{DRAFT_SUFFIX}")


@contextmanager
def drafting(path: Path, *, folder: bool = False) -> Iterator[Path]:
    """Yield a new, empty draft of `path`. Its lock shows that its writer is still alive."""
    draft = draft_beside(path)
    if folder:
        draft.mkdir()
    descriptor = os.open(draft, os.O_RDONLY if folder else os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        # Where there are no locks writing still works, and only old drafts are never cleared.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield draft
    finally:
        os.close(descriptor)
        delete(draft)


def is_draft(name: str) -> bool:
    """Whether the file is a draft of ours, or lies in one. name: with slashes between folders."""
    return any(map(_DRAFT.fullmatch, name.split("/")))


def is_abandoned(path: Path) -> bool:
    """Whether the path is a draft of ours whose writer is certainly gone."""
    if not is_draft(path.name):
        return False
    try:
        access = os.O_RDONLY if path.is_dir() else os.O_RDWR
        descriptor = os.open(path, access | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def delete(path: Path) -> None:
    """Delete a file, or a folder with all that is in it, if it is there."""
    with suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(draft: Path, path: Path) -> None:
    """Give a synced draft its final name, durably."""
    draft.replace(path)
    sync(path.parent)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a draft to write to. `path` gets all of it or stays as it was."""
    with drafting(path) as draft:
        yield draft
        sync(draft)
        publish(draft, path)


def write_json(path: Path, value: object) -> None:
    with writing(path) as draft:
        draft.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def draft_prefix(path: Path) -> str:
    """How the names of this path's drafts start. A long name is cut, to leave room for the rest."""
    return f".{path.name[:50]}."
