"""A prefix in a bucket of S3, Google Cloud Storage or Azure, through obstore."""

import errno
import os
import random
import time
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from trainable.store.backends.bucket_access import Access
from trainable.store.backends.bucket_errors import NO_CONDITIONAL_PUTS, Failure
from trainable.store.backends.protocol import Chunks, Item, Unreachable, names_in
from trainable.store.backends.remote import Remote

Answer = TypeVar("Answer")

PART_BYTES = 8 * 2**20
PARTS_AT_ONCE = 4
MOST_PARTS = 10_000
PATIENCE_SECONDS = 300.0
"""How long a request is repeated, which is to outlast a server's restart."""
FIRST_PATIENCE_SECONDS = 15.0
"""A server that has never answered is more probably misnamed, and its user is waiting."""
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 5.0

# By origin, since a command opens its store several times.
_have_answered: set[str] = set()
_put_conditionally: set[str] = set()


class Bucket(Remote):
    def __init__(self, url: str) -> None:
        self._access = Access(url)
        self._client = self._access.client()

    @property
    def location(self) -> str:
        return self._access.url

    @property
    def address(self) -> str:
        return self._access.url

    @property
    def origin(self) -> str:
        return repr(self._access.origin)

    @property
    def identity(self) -> object:
        """The server sets the time, so another store that is copied to this URL differs."""
        marker = self._request("read", "store.json", partial(self._client.head, "store.json"))
        return [self.origin, marker["last_modified"].timestamp()]

    def get(self, key: str) -> bytes:
        return self._request("read", key, lambda: bytes(self._client.get(key).bytes()))

    def download(self, item: Item) -> Chunks:
        """Each part is a request of its own, so that a broken one is all that is repeated."""

        def read(start: int) -> memoryview:
            part = (start, min(start + PART_BYTES, item.size))
            answer = self._client.get(item.key, options={"range": part, "if_match": item.version})
            return memoryview(answer.bytes())

        for start in range(0, item.size, PART_BYTES):
            yield self._request("read", item.key, partial(read, start))

    def put(self, key: str, content: bytes | Chunks | Path) -> bool:
        self._require_conditional_puts()
        if isinstance(content, bytes):
            return self._create(key, content)
        if isinstance(content, Path):
            with content.open("rb") as file:
                return self._upload(key, file)
        # Chunks can be read only once, and an upload may have to start over.
        with SpooledTemporaryFile(PART_BYTES, dir=str(self.cache.folder())) as spool:
            for chunk in content:
                _write_in_parts(spool, memoryview(chunk))
            return self._upload(key, spool)

    def list(self, folder: str) -> list[Item]:
        found = self._request("list", folder, lambda: self._client.list(folder).collect())
        items = [
            Item(each["path"], each["size"], each["last_modified"].timestamp(), each["e_tag"] or "")
            for each in found
        ]
        # Consoles and mounts mark a folder with an empty object, whose slash obstore drops.
        folders = _folders_of(item.key for item in items) | {folder}
        return sorted(item for item in items if item.size or item.key not in folders)

    def delete(self, keys: Iterable[str]) -> None:
        wanted = [*keys]
        for key in wanted:
            names_in(key)
        if not wanted:
            return
        try:
            self._request("delete", wanted[0], partial(self._client.delete, wanted))
        except FileNotFoundError:
            # Unlike S3, the other clouds stop at an object that is missing.
            if len(wanted) > 1:
                for key in wanted:
                    self.delete([key])

    def _create(self, key: str, content: bytes) -> bool:
        try:
            self._request("write", key, partial(self._client.put, key, content, mode="create"))
        except FileExistsError:
            return False
        return True

    def _upload(self, key: str, file: IO[bytes]) -> bool:
        size = file.seek(0, os.SEEK_END)
        if size <= PART_BYTES:
            file.seek(0)
            return self._create(key, file.read())
        # An upload in parts has no condition. Any rival's content is the same.
        if self._has(key):
            return False
        part_bytes = max(PART_BYTES, size // MOST_PARTS + 1)

        def send() -> None:
            file.seek(0)
            parts = iter(partial(file.read, part_bytes), b"")
            self._client.put(key, parts, chunk_size=part_bytes, max_concurrency=PARTS_AT_ONCE)

        self._request("write", key, send)
        return True

    def _has(self, key: str) -> bool:
        try:
            self._request("read", key, partial(self._client.head, key))
        except FileNotFoundError:
            return False
        return True

    def _require_conditional_puts(self) -> None:
        """Some servers accept the condition and ignore it, which only a trial can show."""
        if self.origin in _put_conditionally:
            return
        key = f".probe-{uuid.uuid4().hex}"
        self.list(key)  # Some servers would make a misspelt bucket at the first put.
        self._create(key, b"")
        has_overwritten = self._create(key, b"")
        self.delete([key])
        if has_overwritten:
            raise Unreachable(f"{self.location}: {NO_CONDITIONAL_PUTS}")
        _put_conditionally.add(self.origin)

    def _request(self, verb: str, key: str, send: Callable[[], Answer]) -> Answer:
        """Send it until the server answers. obstore would not repeat a put that timed out."""
        names_in(key)
        pause = FIRST_PAUSE_SECONDS
        first_failure = None
        while True:
            try:
                answer = send()
            except (BaseError, FileNotFoundError) as error:
                failure = Failure(error)
                kind = type(error)
            else:
                _have_answered.add(self.origin)
                return answer
            # Raised out here, so that no traceback has the server's text.
            if not failure.may_pass:
                raise self._refusal(kind, failure, verb, key)
            first_failure = first_failure or time.monotonic()
            if time.monotonic() - first_failure >= self._patience:
                raise self._refusal(BaseError, failure, verb, key)
            time.sleep(random.SystemRandom().uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    @property
    def _patience(self) -> float:
        return PATIENCE_SECONDS if self.origin in _have_answered else FIRST_PATIENCE_SECONDS

    def _refusal(self, kind: type[Exception], failure: Failure, verb: str, key: str) -> Exception:
        url = f"{self.location}/{key}"
        if kind is AlreadyExistsError:
            return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), url)
        is_gone = kind in (FileNotFoundError, PreconditionError) and verb in ("read", "delete")
        if is_gone and not failure.is_missing_bucket:
            _have_answered.add(self.origin)
            return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
        action = verb if key.startswith(".probe") else f"{verb} {key}"
        return Unreachable(f"{self.location}: {failure.explain(self._access, action)}")


def _write_in_parts(spool: IO[bytes], chunk: memoryview) -> None:
    """A spool takes all of one write into memory, before it moves to the disk."""
    if chunk.nbytes:
        data = chunk.cast("B")
        for start in range(0, len(data), PART_BYTES):
            spool.write(data[start : start + PART_BYTES])


def _folders_of(keys: Iterable[str]) -> set[str]:
    folders = set()
    for key in keys:
        while (key := key.rpartition("/")[0]) and key not in folders:
            folders.add(key)
    return folders
