"""The objects of one folder of a store, as one request found them."""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import Path

from trainable.store.backends.protocol import Backend, Chunks, Item
from trainable.store.ids import ID

THREADS = 16
"""How many requests are under way at once, where many trials are read."""
_IN_TRIAL = re.compile(f"trials/({ID.pattern})/")

Place = Path | str
"""Where a user finds something: a path, or a URL. It is for messages, and never for opening."""


def place_of(backend: Backend, key: str = "") -> Place:
    if "://" in backend.location:
        return f"{backend.location}/{key}".removesuffix("/")
    return Path(backend.location, key)


class Listing:
    """Its names are keys less the folder's own. Others' changes show only after `refresh`."""

    def __init__(self, backend: Backend, folder: str, items: Iterable[Item] | None = None) -> None:
        """items: what the folder has, if that is known. Otherwise it is listed when need be."""
        self.backend = backend
        self.folder = folder
        self._items = None if items is None else self._by_name(items)

    @property
    def items(self) -> dict[str, Item]:
        if self._items is None:
            self._items = self._by_name(self.backend.list(self.folder))
        return self._items

    def refresh(self) -> bool:
        """List the folder again. Returns whether anything has changed."""
        before = self._items
        self._items = None
        return self.items != before

    def below(self, subfolder: str) -> list[str]:
        return [name for name in self.items if name.startswith(f"{subfolder}/")]

    def key(self, name: str) -> str:
        return f"{self.folder}/{name}" if name else self.folder

    def place(self, name: str = "") -> Place:
        return place_of(self.backend, self.key(name))

    def size(self, names: Iterable[str]) -> int:
        return sum(self.items[name].size for name in names)

    def local(self, name: str) -> Path:
        """The object as a file on this machine. Raises FileNotFoundError if it was not listed."""
        if name not in self.items:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self.place(name)))
        return self.backend.local(self.folder, [self.items[name]]) / name

    def get(self, name: str) -> bytes:
        return self.backend.get(self.key(name))

    def put(self, name: str, content: bytes | Chunks | Path) -> bool:
        return self.backend.put(self.key(name), content)

    def delete(self, names: Iterable[str]) -> None:
        """Only what was listed is deleted, whatever someone else's commit may name."""
        if listed := [name for name in names if name in self.items]:
            self.backend.delete([self.key(name) for name in listed])
            gone = set(listed)
            self._items = {name: item for name, item in self.items.items() if name not in gone}

    def _by_name(self, items: Iterable[Item]) -> dict[str, Item]:
        return {item.key.removeprefix(f"{self.folder}/"): item for item in items}


def trial_listings(backend: Backend, items: Iterable[Item]) -> dict[str, Listing]:
    """By id, the listings of the trials that have any of these objects."""
    by_trial: dict[str, list[Item]] = {}
    for item in items:
        if match := _IN_TRIAL.match(item.key):
            by_trial.setdefault(match[1], []).append(item)
    return {each: Listing(backend, f"trials/{each}", own) for each, own in by_trial.items()}
