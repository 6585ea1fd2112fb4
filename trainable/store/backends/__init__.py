"""Where a store is kept. Every path, request and link of the results is in this package."""

from pathlib import Path

from trainable.files import as_meant
from trainable.store.backends.folder import Folder
from trainable.store.backends.protocol import Backend


def open_backend(location: Path | str) -> Backend:
    return Folder(as_meant(location))
