"""What the store relies on, of every backend."""

import hashlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.relays import relay_to
from trainable.store.backends import open_backend
from trainable.store.backends.relay import register

LARGE = 20_000_000
"""Several parts, wherever an object is sent in parts."""
RIVALS = 6


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "results")


@pytest.fixture
def relay(tmp_path):
    return register(relay_to(tmp_path / "results"))


@pytest.fixture(params=["folder", "relay", pytest.param("bucket", marks=pytest.mark.long)])
def address(request):
    """Each is a fixture that gives the address of an empty store."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def backend(address):
    return open_backend(address)


def keys_in(backend, folder):
    return [item.key for item in backend.list(folder)]


def read(backend, folder, name):
    items = [item for item in backend.list(folder) if item.key == f"{folder}/{name}"]
    return (backend.local(folder, items) / name).read_bytes()


def at_once(address, work):
    """Each rival's result. Each has a backend of its own, as another process would."""
    start = threading.Barrier(RIVALS)

    def compete(number):
        backend = open_backend(address)
        start.wait()
        return work(backend, number)

    with ThreadPoolExecutor(RIVALS) as pool:
        return list(pool.map(compete, range(RIVALS)))


@pytest.mark.parametrize("content", [b"", b"some bytes"])
def test_what_is_put_is_there_for_others(backend, content):
    assert backend.put("trials/a/one", content)
    other = open_backend(backend.address)
    assert other.get("trials/a/one") == content
    assert read(other, "trials/a", "one") == content


@pytest.mark.parametrize("key", ["trials/b", "trials/a/one/below", "runs/a"])
def test_a_missing_object_is_not_found(backend, key):
    backend.put("trials/a/one", b"1")
    with pytest.raises(FileNotFoundError):
        backend.get(key)


def test_a_taken_key_keeps_its_content(backend, tmp_path):
    (tmp_path / "file").write_bytes(b"third")
    assert backend.put("runs/a", b"first")
    for content in (b"second", tmp_path / "file", iter([b"four", b"th"]), iter([bytes(LARGE)])):
        assert not backend.put("runs/a", content)
    assert backend.get("runs/a") == b"first"


@pytest.mark.parametrize("size", [0, 1000, LARGE])
def test_chunks_and_files_arrive_whole(backend, tmp_path, size):
    numbers = np.random.default_rng(0).random(size // 4, np.float32)
    (tmp_path / "file").write_bytes(numbers.tobytes())
    chunks = [b"", *(memoryview(part) for part in np.array_split(numbers, 3))]
    assert backend.put("models/m/chunks", iter(chunks))
    assert backend.put("models/m/file", tmp_path / "file")
    folder = backend.local("models/m", backend.list("models/m"))
    for name in ("chunks", "file"):
        digest = hashlib.sha256((folder / name).read_bytes())
        assert digest.digest() == hashlib.sha256(numbers).digest()


def test_a_stored_file_can_be_put_under_another_key(backend):
    backend.put("trials/a/weights", b"shared")
    assert backend.put(
        "trials/b/weights", backend.local("trials/a", backend.list("trials/a")) / "weights"
    )
    backend.delete(["trials/a/weights"])
    assert backend.get("trials/b/weights") == b"shared"


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_writer_that_fails_midway_leaves_nothing(backend, size):
    def failing():
        yield bytes(size)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        backend.put("trials/a/weights", failing())
    assert backend.list("trials") == []
    assert backend.put("trials/a/weights", b"whole")


def test_a_listing_has_all_below_the_folder_by_key(backend):
    wanted = ["trials/a/b-c", "trials/a/b/c", "trials/a/b0", "trials/a/é #1%20+?.txt"]
    for key in [*reversed(wanted), "trials/ab/other", "trials/a.json"]:
        backend.put(key, key.encode())
    items = backend.list("trials/a")
    assert [item.key for item in items] == wanted
    assert [item.size for item in items] == [len(key.encode()) for key in wanted]
    assert all(abs(item.modified - time.time()) < 600 for item in items)
    assert backend.list("trials/a") == items
    assert backend.list("trials/none") == backend.list("trials/a.json") == []
    folder = backend.local("trials/a", items)
    assert [(folder / key.removeprefix("trials/a/")).read_text() for key in wanted] == wanted


@pytest.mark.long
def test_listing_and_deleting_go_past_one_page(backend):
    keys = [f"trials/{number % 7}/{number:04d}" for number in range(1100)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda key: backend.put(key, b""), keys))
    assert keys_in(backend, "trials") == sorted(keys)
    backend.delete(keys[1:])
    assert keys_in(backend, "trials") == keys[:1]


def test_deleting_passes_over_what_is_missing_and_frees_the_key(backend):
    for name in "abc":
        backend.put(f"runs/{name}/0", b"old")
    backend.delete([])
    backend.delete(iter(["runs/a/0", "runs/none", "runs/c/0"]))
    assert keys_in(backend, "runs") == ["runs/b/0"]
    assert backend.put("runs/a/0", b"new")


def test_a_key_that_is_put_again_is_read_anew(backend):
    backend.put("runs/a/0", b"old")
    [old] = backend.list("runs")
    assert read(backend, "runs/a", "0") == b"old"
    backend.delete([old.key])
    backend.put("runs/a/0", b"new")
    assert backend.list("runs")[0].version != old.version
    assert read(backend, "runs/a", "0") == b"new"


def test_an_object_that_went_after_its_listing_is_not_found(backend):
    backend.put("trials/a/one", b"1")
    items = backend.list("trials/a")
    backend.delete(["trials/a/one"])
    with pytest.raises(FileNotFoundError):
        (backend.local("trials/a", items) / "one").read_bytes()


def test_reading_afresh_gives_what_is_stored_and_mends_the_cache(backend):
    backend.put("trials/a/one", b"sound")
    path = backend.local("trials/a", backend.list("trials/a")) / "one"
    if path.is_relative_to(os.environ["XDG_CACHE_HOME"]):
        path.write_bytes(b"rotte")
    with backend.afresh() as fresh:
        assert read(fresh, "trials/a", "one") == b"sound"
    assert read(backend, "trials/a", "one") == b"sound"


@pytest.mark.parametrize("key", ["../out", "trials/../../out", "/out", "trials//a", "a/./b", ""])
def test_no_key_leads_out_of_the_store(backend, key):
    for call in (backend.get, backend.list, lambda key: backend.delete([key])):
        with pytest.raises(ValueError, match="no key"):
            call(key)
    with pytest.raises(ValueError, match="no key"):
        backend.put(key, b"")


def test_the_identity_lasts_while_the_store_grows(backend):
    backend.put("store.json", b"{}")
    identity = backend.identity
    backend.put("runs/a/0", b"")
    assert open_backend(backend.address).identity == identity


def test_of_rivals_for_each_key_exactly_one_wins(backend, address):
    keys = [f"trials/a/{epoch:04d}" for epoch in range(15)]
    wins = at_once(address, lambda own, number: [own.put(key, b"%d" % number) for key in keys])
    for key, outcomes in zip(keys, zip(*wins, strict=True), strict=True):
        assert outcomes.count(True) == 1
        assert backend.get(key) == b"%d" % outcomes.index(True)
    assert keys_in(backend, "trials") == keys


def test_a_writer_lists_its_own_put_and_every_earlier_one(address):
    def count_up(own, number):
        for _ in range(8):
            seen = len([key for key in keys_in(own, "runs/a") if key[-1].isdigit()])
            own.put(f"runs/a/{seen:04d}", b"%d" % number)
            assert {f"runs/a/{each:04d}" for each in range(seen + 1)} <= {*keys_in(own, "runs/a")}

    at_once(address, count_up)


def test_writing_goes_on_beside_deleting_in_one_folder(backend, address):
    def churn(own, number):
        key = f"trials/a/weights/{number}"
        for _ in range(10):
            assert own.put(key, b"w")
            assert own.get(key) == b"w"
            own.delete([key])
        own.put(key, b"w")

    at_once(address, churn)
    assert len(backend.list("trials")) == RIVALS


def test_a_reader_never_sees_part_of_an_object(backend):
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(
            backend.put, "trials/a/weights", (bytes(LARGE // 20) for _ in range(20))
        )
        sizes = set()
        while not sizes:
            has_ended = writer.done()
            sizes = {item.size for item in backend.list("trials") if item.key == "trials/a/weights"}
            assert sizes or not has_ended
    assert sizes == {LARGE}
