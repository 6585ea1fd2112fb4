"""Reading and hashing files, with errors that name the place and the remedy."""

import hashlib
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainable.errors import InputError

MAX_LINE_CHARACTERS = 10_000_000
_SCHEME = re.compile(r"[A-Za-z][\w+.:-]*:")


class Unreadable(InputError):
    """The system refused to read a file. That says nothing about what is in it."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors of reading this file into messages that name it and the remedy."""
    refuse_url(path)
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except PermissionError as error:
        raise Unreadable(f"{path}: {error.strerror}. Ask its owner to let you read it.") from error
    except OSError as error:
        cause = error.strerror or error
        raise Unreadable(f"{path}: {cause}. Check the path and the disk, and try again.") from error


def entries(folder: Path) -> list[Path]:
    """A folder's paths, sorted. A missing folder has none, but an unreadable one is an error."""
    with reading(folder), suppress(FileNotFoundError, NotADirectoryError):
        return sorted(folder.iterdir())
    return []


def is_url(path: Path | str) -> bool:
    return _SCHEME.fullmatch(str(path).partition("/")[0]) is not None


def refuse_url(path: Path | str) -> None:
    """Raise for a URL. To pathlib, s3://b/r would be b/r in a local folder named "s3:"."""
    if is_url(path):
        scheme, _, rest = str(path).partition("/")
        raise InputError(
            f"{scheme}//{rest.removeprefix('/')}: a URL, and this must be a file or a folder. "
            "Give a path on this machine or on a mounted disk."
        )


def as_meant(path: Path | str) -> Path:
    """A user's path, with ~ as the home folder unless a file here has that name. Refuses a URL.

    A shell does not expand the ~ in --results=~/mine.
    """
    refuse_url(path)
    path = Path(path)
    is_literal = bool(path.parts) and os.path.lexists(path.parts[0])
    return path if is_literal else Path(os.path.expanduser(path))


def cache_folder() -> Path:
    """Where this user's d2tctl keeps what only saves time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "d2tctl")


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Correct that line.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}: a value is nested too deeply or has too many digits. Correct or remove it."
        ) from error


def read_json(path: Path) -> Any:
    with reading(path):
        return parse_json(path.read_text(encoding="utf-8-sig"), path, first_line=1)


def read_json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's object with its place, such as "a.json, line 3". Blank lines are skipped."""
    expected = "The file must be JSON Lines: one object on each line."
    with reading(path), path.open(encoding="utf-8-sig") as file:
        # With a limit, so that a file without line breaks is not read whole.
        lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), "")
        for number, line in enumerate(lines, start=1):
            place = f"{path}, line {number}"
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{place}: over {MAX_LINE_CHARACTERS:,} characters. {expected}")
            if not line.strip():
                continue
            if line.strip() in ("[", "{"):
                raise InputError(f"{place}: a value runs over several lines. {expected}")
            row = parse_json(line.rstrip(), path, first_line=number)
            if not isinstance(row, dict):
                raise InputError(f"{place}: not a JSON object. {expected}")
            yield place, row


class RepeatedKey(ValueError):
    """A JSON object has one key twice, so that one of its values would be lost."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for `json.loads`, which would keep a repeated key's last value."""
    found = dict(pairs)
    if len(found) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        key = max(counts, key=counts.__getitem__)
        raise RepeatedKey(
            f'the key "{key:.60}" is repeated in one object. Rename or remove one, or give its '
            "values as one list."
        )
    return found


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse text that starts at `first_line` of the file. An error names its line there."""
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except RepeatedKey as error:
        place = path if "\n" in text.strip() else f"{path}, line {first_line}"
        raise InputError(f"{place}: {error}") from error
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
