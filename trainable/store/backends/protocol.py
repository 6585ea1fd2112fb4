"""All that the store asks of the place where it is kept.

An object is written once, under a key such as trials/ID/trial.json, and is never changed. There
are no locks and no renames, since a bucket has neither.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from trainable.files import Unreadable

Chunks = Iterable[bytes | memoryview]
"""A file's content, piece by piece, so that a large one is never in memory twice."""


class Item(NamedTuple):
    """One stored object."""

    key: str
    size: int
    modified: float
    """When it was put here, in seconds since 1970."""
    version: str
    """Differs if the key is deleted and put again with other content."""


class Unreachable(Unreadable):
    """The backend refuses or does not answer. That says nothing about what is stored."""


def names_in(key: str) -> list[str]:
    """The parts of a key, none of which can lead out of a folder."""
    names = key.split("/")
    if "\0" in key or any(name in ("", ".", "..") for name in names):
        raise ValueError(f"{key!r} is no key")
    return names


class Backend(Protocol):
    """Every method may be called from several threads at once."""

    @property
    def location(self) -> str:
        """What messages call it: the folder or the URL that the user gave."""

    @property
    def address(self) -> str:
        """What another process opens it by, wherever that works. It holds no secret."""

    @property
    def identity(self) -> object:
        """A JSON value that differs in a copy, and that nothing in the store can forge."""

    def get(self, key: str) -> bytes:
        """A small object's content. Raises FileNotFoundError."""

    def put(self, key: str, content: bytes | Chunks | Path) -> bool:
        """Store the object, whole and durably, unless the key is taken. False if it is.

        Of several writers of bytes exactly one wins, though a request that had to be repeated may
        find its own object and give False. Chunks and files are streamed, and are only for keys
        that no writer would give other content.
        """

    def list(self, folder: str) -> list[Item]:
        """Every object whose key starts with the folder and a slash, at any depth, by key."""

    def delete(self, keys: Iterable[str]) -> None:
        """Remove those of these objects that exist."""

    def local(self, folder: str, items: Sequence[Item]) -> Path:
        """A folder on this machine that has these objects of `folder`, to be read only.

        If an object has gone since it was listed, this or its reader raises FileNotFoundError.
        """

    def afresh(self) -> AbstractContextManager[Self]:
        """The same store, where `local` uses no earlier copy and keeps none after the block."""
