"""Reading users' files with errors that name the place, and writing ours atomically."""

import errno
import hashlib
import json
import os
import shutil
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainable.errors import InputError

MAX_LINE_CHARACTERS = 10_000_000
DRAFT_SUFFIX = ".draft"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Correct that line.") from error


def read_json(path: Path) -> Any:
    with reading(path):
        return _parse_json(path.read_text(encoding="utf-8-sig"), path, first_line=1)


def read_json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's object with its place, such as "a.json, line 3". Blank lines are skipped."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), "")
        for number, line in enumerate(lines, start=1):
            place = f"{path}, line {number}"
            expected = "The file must be JSON Lines: one object on each line."
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{place}: over {MAX_LINE_CHARACTERS:,} characters. {expected}")
            if not line.strip():
                continue
            if line.strip() in ("[", "{"):
                raise InputError(f"{place}: a value runs over several lines. {expected}")
            row = _parse_json(line.rstrip(), path, first_line=number)
            if not isinstance(row, dict):
                raise InputError(f"{place}: not a JSON object. {expected}")
            yield place, row


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: "
            f"not valid JSON ({error.msg}). Correct or remove that line."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}, line {first_line}: a value is nested too deeply or has too many digits. "
            "Correct or remove it."
        ) from error


def content_hash(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_checksum(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def draft_beside(path: Path) -> Path:
    """A unique name under which to write `path` until it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{DRAFT_SUFFIX}")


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
    draft = draft_beside(path)
    try:
        yield draft
        sync(draft)
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with writing(path) as draft:
        draft.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """`writing`, for a path that the user chose."""
    try:
        # A rename would replace /dev/stdout or a link, where the user means what is behind it.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            yield path
        else:
            with writing(path) as draft:
                yield draft
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft to fill, which then becomes `path`. It replaces nothing of the user's."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path}: already there. Give --out a new or empty folder.")
    try:
        draft = draft_beside(path.resolve())
        draft.mkdir()
        try:
            yield draft
            # Moved one by one, so that the folder stays the one that a shell may be in.
            path.mkdir(exist_ok=True)
            for entry in draft.iterdir():
                shutil.move(entry, path)
        finally:
            shutil.rmtree(draft)
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write it ({error.strerror}). Choose another path.")
