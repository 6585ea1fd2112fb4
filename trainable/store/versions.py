"""Something that changes, in a store whose objects never do: as numbered versions, the last valid.

A writer puts the number after the one that it read. Of two that read the same, one finds the number
taken, and so nobody overwrites what they have not seen. That takes the place of a lock.
"""

import json
import re
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from trainable.store.backends.protocol import Backend
from trainable.store.listing import Listing, Place


class Versions:
    def __init__(self, listing: Listing, subfolder: str, suffix: str) -> None:
        self._listing = listing
        self._prefix = f"{subfolder}/" if subfolder else ""
        self._suffix = suffix
        self._pattern = re.compile(rf"{re.escape(self._prefix)}([0-9]{{6,}}){re.escape(suffix)}")

    def name(self, number: int) -> str:
        return f"{self._prefix}{number:06d}{self._suffix}"

    def numbers(self) -> list[int]:
        matches = map(self._pattern.fullmatch, self._listing.items)
        return sorted(int(match[1]) for match in matches if match)

    def latest(self) -> int:
        """0 if there is no version."""
        return max(self.numbers(), default=0)

    def add(self, after: int, content: bytes, *, keeping: Container[str] = ()) -> bool:
        """Store the next version, and delete the earlier ones but for those named in `keeping`.

        False if another writer has gone on from `after`. Either way the listing is then current.
        """
        name = self.name(after + 1)
        # A request that had to be repeated finds its own object, so the content names its writer.
        is_ours = self._listing.put(name, content) or self._has(name, content)
        self._listing.refresh()
        numbers = self.numbers()
        if not is_ours:
            return False
        # A number is also free once its version has been deleted, for a later one or for good.
        if after and after not in numbers:
            self._listing.delete([name])
            return False
        if self.latest() != after + 1:
            return False
        earlier = map(self.name, numbers[:-1])
        self._listing.delete([each for each in earlier if each not in keeping])
        return True

    def _has(self, name: str, content: bytes) -> bool:
        with suppress(FileNotFoundError):
            return self._listing.get(name) == content
        return False


class Document:
    """A small JSON value that several processes change."""

    def __init__(self, backend: Backend, folder: str) -> None:
        self._listing = Listing(backend, folder)
        self._versions = Versions(self._listing, "", ".json")

    @property
    def place(self) -> Place:
        """The latest version's."""
        return self._listing.place(self._versions.name(self._versions.latest()))

    def read(self) -> bytes | None:
        """The latest version, or None if there is none."""
        while True:
            self._listing.refresh()
            if not (latest := self._versions.latest()):
                return None
            with suppress(FileNotFoundError):  # A later one has replaced it meanwhile.
                return self._listing.get(self._versions.name(latest))

    def change(self, edit: Callable[[bytes | None], Any]) -> None:
        """Store what `edit` makes of the latest version. It may be given its own result again."""
        while True:
            stored = self.read()
            content = json_bytes(edit(stored))
            if content == stored or self._versions.add(self._versions.latest(), content):
                return


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode()
