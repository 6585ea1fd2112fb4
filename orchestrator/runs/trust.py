"""What the user has allowed a results folder to do unasked: run code, reach a cluster, send curves.

A results folder may be someone else's, so nothing in it can vouch for itself. Each permission is an
empty file in the user's own state folder. Its name is a hash of the very code, address or trackers
that were allowed, and of the folder's identity, which outlasts a move and differs in a copy.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from trainable.store import Store
from trainable.usercode import Sources, require_trust

Subject = Literal["code", "address", "log"]


def state_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "d2tctl")


def trust(store: Store, subject: Subject, value: object) -> None:
    """Remember that the user gave this value for this folder."""
    # Without a home to write in the run still trains, and `resume` asks again.
    with suppress(OSError):
        permission = _permission(store, subject, value)
        permission.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        permission.touch()


def is_trusted(store: Store, subject: Subject, value: object) -> bool:
    try:
        return _permission(store, subject, value).exists()
    except OSError:
        return False


def trust_stored_code(store: Store, code: dict[str, Sources]) -> None:
    for reference, sources in code.items():
        trust(store, "code", [reference, sources])


def require_trusted_code(store: Store, code: dict[str, Sources]) -> None:
    """Refuse stored code, unless the user has run it in this folder or has the same at hand."""
    for reference, sources in code.items():
        if not is_trusted(store, "code", [reference, sources]):
            require_trust({reference: sources}, store.location)


def _permission(store: Store, subject: Subject, value: object) -> Path:
    text = json.dumps([store.identity, subject, value], sort_keys=True)
    return state_folder() / "trusted" / hashlib.sha256(text.encode()).hexdigest()
