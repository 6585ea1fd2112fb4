"""Formats 1 to 3, of which nothing outside this package knows.

A reader gets a view, which shows an older store as today's and writes nothing in it. The first
writer stores what that view adds: a few small files, since the large ones stay where they are.
"""

import errno
import fcntl
import json
from contextlib import suppress
from pathlib import Path

from trainable.errors import InputError
from trainable.store.backends.protocol import Backend
from trainable.store.leases import exclusively
from trainable.store.listing import Listing, place_of
from trainable.store.migration.view import UpgradedView
from trainable.store.versions import json_bytes

FORMAT_VERSION = 4
MARKER = "store.json"
STEPS = "upgrade"
"""The folder in which a migration notes how far it has come. It is gone afterwards."""
BEGUN = "begun.json"
COPIED = "copied.json"
"""It lists the files that are left to delete."""


def stored_format(backend: Backend) -> int | None:
    """None if there is no store. Until a migration has copied everything, the old files count."""
    steps = Listing(backend, STEPS).items
    if BEGUN in steps and COPIED not in steps:
        return FORMAT_VERSION - 1
    return _marked_format(backend)


def as_current(backend: Backend) -> Backend:
    """What to read the store through."""
    is_older = (stored_format(backend) or FORMAT_VERSION) < FORMAT_VERSION
    return UpgradedView(backend) if is_older else backend


def mark(backend: Backend) -> None:
    backend.put(MARKER, json_bytes({"format": FORMAT_VERSION}))


def migrate(backend: Backend) -> None:
    """Bring the store to today's format, or finish a migration that was stopped."""
    if stored_format(backend) == FORMAT_VERSION and not Listing(backend, STEPS).items:
        return
    with exclusively(backend, STEPS):
        steps = Listing(backend, STEPS)
        if stored_format(backend) != FORMAT_VERSION:
            _refuse_while_in_use(backend)
            # First, so that a file which cannot be read leaves the store as it was.
            view = UpgradedView(backend)
            view.convert_everything()
            steps.put(BEGUN, json_bytes({"format": FORMAT_VERSION}))
            # From here on, earlier releases refuse the store, and so cannot change it.
            if _marked_format(backend) != FORMAT_VERSION:
                backend.delete([MARKER])
                mark(backend)
            view.store_new_files()
            steps.put(COPIED, json_bytes(sorted(view.replaced)))
        steps.refresh()
        if COPIED in steps.items:
            backend.delete(json.loads(steps.get(COPIED)))
        steps.delete([BEGUN])
        steps.delete(steps.items)


def _marked_format(backend: Backend) -> int | None:
    try:
        marker = json.loads(backend.get(MARKER))
    except FileNotFoundError:
        return None
    except (RecursionError, ValueError) as error:
        newest = FORMAT_VERSION if backend.list("catalogue") else FORMAT_VERSION - 1
        remedy = f"It only names the format. Write {json.dumps({'format': newest})} in it."
        raise InputError(f"{place_of(backend, MARKER)}: damaged. {remedy}") from error
    for version in range(1, FORMAT_VERSION + 1):
        if marker == {"format": version}:
            return version
    raise InputError(
        f"{backend.location}: written by a newer d2tctl (this one reads formats up to "
        f"{FORMAT_VERSION}). Upgrade d2tctl, or choose another folder with --results."
    )


def _refuse_while_in_use(backend: Backend) -> None:
    """A run of an earlier release locks parts of this file while it trains."""
    path = place_of(backend, "leases.lock")
    if not isinstance(path, Path):
        return
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise InputError(
                    f"{backend.location}: a run of an earlier d2tctl is training here. Let it "
                    "end, or stop it, before this one upgrades the folder."
                ) from error
