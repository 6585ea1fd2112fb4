"""A job's request on its way to the cluster. It holds the credentials of the bucket.

Ray lists a job's command and variables to whoever asks, and unpacks its files on the head's disk.
So the request travels as an encrypted file, and the key, which is used once, as a variable.
"""

import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import Any

REQUEST_FILE = "request.sealed"
KEY_VARIABLE = "D2TCTL_REQUEST_KEY"
EVENT_MARK = "d2tctl-event: "
"""Starts a line of the job's log that is meant for the submitter."""


def seal(request: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the request into the job's folder. Gives the variables that the job must have."""
    key = secrets.token_bytes(32)
    (folder / REQUEST_FILE).write_bytes(_enciphered(json.dumps(request).encode(), key))
    return {KEY_VARIABLE: key.hex()}


def unseal(folder: Path) -> dict[str, Any]:
    """Read the request and delete its file, after which the key that Ray lists opens nothing."""
    path = folder / REQUEST_FILE
    sealed = path.read_bytes()
    path.unlink()
    key = bytes.fromhex(os.environ.pop(KEY_VARIABLE))
    request: dict[str, Any] = json.loads(_enciphered(sealed, key))
    return request


def _enciphered(message: bytes, key: bytes) -> bytes:
    """A stream cipher, which is its own inverse. The standard library has no other."""
    stream = hashlib.shake_256(key).digest(len(message))
    return bytes(byte ^ mask for byte, mask in zip(message, stream, strict=True))
