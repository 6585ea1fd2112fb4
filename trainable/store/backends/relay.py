"""Another node's folder, for a node that cannot see it.

`RelayServer` runs beside the folder, and `Relay` is the backend that calls it. Ray carries the
calls. A large object travels piece by piece, so that neither side has more than two in memory.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Thread
from typing import Any

from trainable.errors import InputError
from trainable.store.backends.folder import Folder
from trainable.store.backends.protocol import Chunks, Item, Unreachable
from trainable.store.backends.remote import Remote

SCHEME = "relay://"
PIECE_BYTES = 2**20
"""Each worker has one piece at a time in Ray's object store, which may be as small as 100 MB."""
SILENCE_SECONDS = 300.0
"""An upload whose next piece takes longer is dropped, since its worker has probably died."""

Call = Callable[..., Any]
"""Calls a server's method, given its name and its arguments, and raises what that raises."""

_registered: dict[str, "Relay"] = {}


class RelayServer:
    """Serves one folder. Its methods may be called from several threads at once."""

    def __init__(self, root: Path) -> None:
        self._folder = Folder(root)
        self._uploads: dict[str, _Upload] = {}

    def identity(self) -> object:
        return self._folder.identity

    def get(self, key: str) -> bytes:
        return self._folder.get(key)

    def read(self, item: Item, offset: int) -> bytes:
        """The piece of the object that starts there. FileNotFoundError if that version has gone."""
        with self._folder.open(item) as file:
            file.seek(offset)
            return file.read(PIECE_BYTES)

    def put(self, key: str, content: bytes) -> bool:
        return self._folder.put(key, content)

    def begin(self, key: str) -> str:
        """Start to put an object whose pieces follow. Gives the name of this upload."""
        name = uuid.uuid4().hex
        self._uploads[name] = _Upload(self._folder, key)
        return name

    def send(self, upload: str, piece: bytes) -> None:
        self._upload(upload).add(piece)

    def finish(self, upload: str) -> bool:
        """What `put` would have given."""
        try:
            return self._upload(upload).finish()
        finally:
            self._uploads.pop(upload, None)

    def abandon(self, upload: str) -> None:
        if found := self._uploads.pop(upload, None):
            found.abandon()

    def list(self, folder: str) -> list[Item]:
        return self._folder.list(folder)

    def delete(self, keys: Sequence[str]) -> None:
        self._folder.delete(keys)

    def _upload(self, name: str) -> "_Upload":
        if name not in self._uploads:
            raise Unreachable(f"{self._folder.location}: its relay restarted during an upload.")
        return self._uploads[name]


class _Upload:
    """One `Folder.put`, in a thread of its own that waits for each piece."""

    def __init__(self, folder: Folder, key: str) -> None:
        self._place = f"{folder.location}/{key}"
        self._queue: Queue[bytes | bool] = Queue(maxsize=1)
        """The pieces, and then whether they were all."""
        self._outcome: Future[bool] = Future()
        Thread(target=self._write, args=[folder, key], daemon=True).start()

    def add(self, piece: bytes) -> None:
        self._hand_over(piece)

    def finish(self) -> bool:
        self._hand_over(True)
        return self._outcome.result()

    def abandon(self) -> None:
        with suppress(Exception):  # Whatever the writer has met, it has removed its draft.
            self._hand_over(False)
            self._outcome.result()

    def _hand_over(self, message: bytes | bool) -> None:
        """Wait until the writer can take it. If the writer has failed, raise its error."""
        while not self._outcome.done():
            with suppress(Full):
                self._queue.put(message, timeout=0.1)
                return
        self._outcome.result()

    def _write(self, folder: Folder, key: str) -> None:
        try:
            self._outcome.set_result(folder.put(key, self._pieces()))
        except Exception as error:
            self._outcome.set_exception(error)

    def _pieces(self) -> Iterator[bytes]:
        with suppress(Empty):
            while isinstance(message := self._queue.get(timeout=SILENCE_SECONDS), bytes):
                yield message
            if message:
                return
        raise Unreachable(f"{self._place}: the rest of it did not reach the relay.")


class Relay(Remote):
    def __init__(self, name: str, location: str, call: Call) -> None:
        """name: tells this folder from every other that a node may be served."""
        self._name = name
        self._location = location
        self._call = call

    @property
    def location(self) -> str:
        return self._location

    @property
    def address(self) -> str:
        return f"{SCHEME}{self._name}"

    @property
    def identity(self) -> object:
        return self._call("identity")

    @property
    def origin(self) -> object:
        return self.address

    def get(self, key: str) -> bytes:
        content: bytes = self._call("get", key)
        return content

    def put(self, key: str, content: bytes | Chunks | Path) -> bool:
        pieces = _in_pieces(content)
        first = next(pieces, b"")
        if len(first) < PIECE_BYTES:
            return bool(self._call("put", key, first))
        upload = self._call("begin", key)
        try:
            for piece in chain([first], pieces):
                self._call("send", upload, piece)
        except Exception:
            with suppress(Unreachable):
                self._call("abandon", upload)
            raise
        return bool(self._call("finish", upload))

    def list(self, folder: str) -> list[Item]:
        return list(self._call("list", folder))

    def delete(self, keys: Iterable[str]) -> None:
        self._call("delete", tuple(keys))

    def download(self, item: Item) -> Iterator[bytes]:
        for offset in range(0, item.size, PIECE_BYTES):
            yield self._call("read", item, offset)


def register(relay: Relay) -> str:
    """Let this process open the relay by its address, which this gives."""
    _registered[relay.address] = relay
    return relay.address


def registered(address: str) -> Relay:
    if address not in _registered:
        raise InputError(
            f"{address}: only a run's own workers can use its relay. Give --results a folder or "
            "a bucket."
        )
    return _registered[address]


def _in_pieces(content: bytes | Chunks | Path) -> Iterator[bytes]:
    """The content, in pieces that all have PIECE_BYTES but for the last."""
    if isinstance(content, Path):
        with content.open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece
        return
    pending = bytearray()
    for chunk in [content] if isinstance(content, bytes) else content:
        view = memoryview(chunk)
        rest = view.cast("B") if view.nbytes else b""  # An empty array cannot be cast.
        while rest:
            room = PIECE_BYTES - len(pending)
            pending += rest[:room]
            rest = rest[room:]
            if len(pending) == PIECE_BYTES:
                yield bytes(pending)
                pending.clear()
    if pending:
        yield bytes(pending)
