"""What it takes for other machines to use a store, and finding out whether they can."""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from trainable.drafts import DRAFT_SUFFIX
from trainable.errors import D2TError, InputError
from trainable.files import Unreadable
from trainable.store.backends import is_bucket, open_backend, worker_environment
from trainable.store.backends.protocol import Backend
from trainable.store.backends.relay import Relay, RelayServer, register

__all__ = [
    "Relay",
    "RelayServer",
    "bucket_fault",
    "is_bucket",
    "is_same_folder",
    "mark_if_bucket",
    "register",
    "require_writable",
    "worker_environment",
]


def require_writable(address: str) -> None:
    try:
        with _marked(open_backend(address)):
            pass
    except OSError as error:
        raise InputError(
            f"{address}: cannot keep results here ({error.strerror}). "
            "Choose another folder with --results."
        ) from error


def is_same_folder(address: str, other_address: str) -> bool:
    """Whether each of the two reads what the other writes.

    Nothing is written in the other until it has shown the first's files, so a stranger's folder
    is left alone. A copy fails that first test, and a read-only mount the second.
    """
    results = open_backend(address)
    other = open_backend(other_address)
    with _marked(results) as question:
        try:
            other.get(question)
            with _marked(other) as answer:
                results.get(answer)
        except (OSError, Unreadable):
            return False
    return True


def mark_if_bucket(address: str) -> AbstractContextManager[str | None]:
    """Yield what `bucket_fault` looks for. A folder needs no such check, since it has the relay."""
    return _marked(open_backend(address)) if is_bucket(address) else nullcontext()


def bucket_fault(address: str, mark: str) -> str | None:
    """Why this machine cannot read and write the bucket in which another has put this mark."""
    try:
        bucket = open_backend(address)
        bucket.get(mark)
        with _marked(bucket):
            return None
    except FileNotFoundError:
        return f"it sees another {address}. Give the bucket an endpoint that all machines share."
    except D2TError as error:
        return f"it cannot use the results. {error}"


@contextmanager
def _marked(backend: Backend) -> Iterator[str]:
    """Yield the key of a new, empty object, which is there until the block ends."""
    # Named as a draft, so that readers pass over it, and `gc` removes one that a kill has left.
    key = f"leases/.mark.{uuid.uuid4().hex[:8]}{DRAFT_SUFFIX}"
    backend.put(key, b"")
    try:
        yield key
    finally:
        backend.delete([key])
