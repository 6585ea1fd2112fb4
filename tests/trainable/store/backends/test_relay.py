"""The relay's two sides, joined without Ray. test_nodes.py has them on a real cluster."""

import errno
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.orchestrator.running import wait_until
from tests.relays import relay_to
from trainable.drafts import is_disk_full
from trainable.errors import InputError
from trainable.store.backends import open_backend, relay
from trainable.store.backends.protocol import Unreachable
from trainable.store.backends.relay import PIECE_BYTES, RelayServer, register


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


@given(st.lists(st.binary(max_size=20), max_size=6))
def test_chunks_of_any_sizes_arrive_whole(tmp_path_factory, chunks):
    folder = tmp_path_factory.mktemp("results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(relay, "PIECE_BYTES", 8)
        backend = relay_to(folder)
        assert backend.put("a/b", iter(chunks))
        (item,) = backend.list("a")
        assert b"".join(backend.download(item)) == b"".join(chunks)
    assert (folder / "a" / "b").read_bytes() == b"".join(chunks)


def test_views_of_arrays_are_sent_as_their_bytes(tmp_path):
    arrays = [np.ones((600, 600), np.float32), np.ones((3, 0)), np.arange(5)]
    relay_to(tmp_path).put("a/b", [memoryview(array) for array in arrays])
    assert (tmp_path / "a" / "b").read_bytes() == b"".join(array.tobytes() for array in arrays)


def test_a_large_object_goes_both_ways_in_a_few_pieces_of_memory(tmp_path):
    backend = relay_to(tmp_path)
    content = memoryview(bytes(40 * PIECE_BYTES))
    tracemalloc.start()
    try:
        backend.put("a/b", [content])
        copy = backend.local("a", backend.list("a")) / "b"
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert copy.stat().st_size == len(content) and peak < 10 * PIECE_BYTES


def test_content_that_fails_halfway_leaves_nothing(tmp_path):
    def chunks():
        yield bytes(3 * PIECE_BYTES)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        relay_to(tmp_path).put("a/b", chunks())
    assert files_in(tmp_path) == []


def test_the_upload_of_a_worker_that_falls_silent_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "SILENCE_SECONDS", 0.3)
    server = RelayServer(tmp_path)
    upload = server.begin("a/b")
    server.send(upload, b"half")
    wait_until(lambda: files_in(tmp_path))
    wait_until(lambda: not files_in(tmp_path))
    with pytest.raises(Unreachable, match="did not reach the relay"):
        server.finish(upload)
    assert files_in(tmp_path) == []


def test_a_restarted_relay_refuses_the_rest_of_an_upload(tmp_path):
    with pytest.raises(Unreachable, match="restarted"):
        RelayServer(tmp_path).send("from-before", b"rest")


def test_a_full_disk_reaches_the_worker_as_such(tmp_path, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("trainable.store.backends.folder.draft_beside", full)
    with pytest.raises(OSError) as failure:
        relay_to(tmp_path).put("a/b", bytes(5 * PIECE_BYTES))
    assert is_disk_full(failure.value)


def test_pieces_of_two_versions_are_never_joined(tmp_path):
    backend = relay_to(tmp_path)
    backend.put("a/b", bytes(2 * PIECE_BYTES))
    pieces = backend.download(*backend.list("a"))
    next(pieces)
    backend.delete(["a/b"])
    backend.put("a/b", b"1" * 3 * PIECE_BYTES)
    with pytest.raises(FileNotFoundError):
        next(pieces)


def test_only_a_process_that_was_given_the_relay_opens_its_address(tmp_path):
    backend = relay_to(tmp_path)
    with pytest.raises(InputError, match="Give --results a folder or a bucket"):
        open_backend(backend.address)
    assert open_backend(register(backend)) is backend
