"""The checksums of tensor files, which are too large to read more often than need be."""

import hashlib
import os
from pathlib import Path

from trainable.store.backends.protocol import Chunks

_found_sound: set[tuple[object, ...]] = set()
"""The files that this process has checked. Every branch of a trunk has links to the same ones."""


def forget_sound_files() -> None:
    """Have every file read again when it is next checked."""
    _found_sound.clear()


def checksum_of(chunks: Chunks) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def has_checksum(path: Path, checksum: str) -> bool:
    """Whether the file has this checksum. One that had is read again only if it has changed."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        version = checksum, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
        if version not in _found_sound:
            if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                return False
            _found_sound.add(version)
    return True
