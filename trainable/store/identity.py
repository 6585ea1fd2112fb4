"""Telling a results folder from a copy, which must not follow its cluster or run its code."""

import ctypes
import os
import struct
from pathlib import Path

from trainable.files import content_hash

# From Linux's stat.h and fcntl.h.
AT_FDCWD = -100
STATX_BTIME = 0x800
STATX_BYTES = 256
BTIME_OFFSET = 80


def identities(marker: Path) -> list[str]:
    """Of this very file, which whoever sends a copy cannot foresee. The first outlasts a chmod.

    The second is what earlier releases stored.
    """
    found = marker.stat()
    born = getattr(found, "st_birthtime", None) or _birth(marker) or found.st_mtime_ns
    return [content_hash([found.st_ino, time]) for time in (born, found.st_ctime_ns)]


def _birth(path: Path) -> tuple[int, ...] | None:
    """When the file was made, which no program can set. On Linux, Python does not give it."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(STATX_BYTES)
    if statx is None or statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, answer):
        return None
    (known,) = struct.unpack_from("I", answer)
    return struct.unpack_from("qI", answer, BTIME_OFFSET) if known & STATX_BTIME else None
