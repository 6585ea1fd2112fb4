"""A bucket whose server is slow, faulty or restarting."""

import itertools
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.buckets import Seaweed, client_for, new_url
from trainable.store.backends import bucket as bucket_module
from trainable.store.backends import bucket_access, open_backend
from trainable.store.backends.protocol import Unreachable

WEIGHTS = random.Random(0).randbytes(1_000_000) * 18


@pytest.fixture
def backend(proxy, bucket, monkeypatch):
    """It has written before, and pauses only briefly."""
    monkeypatch.setattr(bucket_module, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(bucket_access, "QUICK_RETRIES", 0)
    backend = open_backend(bucket)
    backend.put("store.json", b"{}")
    proxy.requests.clear()
    return backend


def first_time(fault):
    """Each request fails once. An upload that starts over has another id in its query."""
    seen = set()

    def ask(request):
        kind = request.method, request.path.split("uploadId")[0]
        is_new = kind not in seen
        seen.add(kind)
        return fault if is_new else None

    return ask


def weights_in(backend):
    return (backend.local("trials/a", backend.list("trials/a")) / "weights").read_bytes()


@pytest.mark.parametrize("fault", ["busy", "dropped", "lost", "cut"])
def test_a_fault_in_each_request_loses_nothing(backend, proxy, fault):
    proxy.fault = first_time(fault)
    backend.put("trials/a/commit", b"epoch 1")
    assert backend.put("trials/a/weights", iter([WEIGHTS]))
    assert backend.get("trials/a/commit") == b"epoch 1"
    backend.delete(["trials/a/commit"])
    assert [item.key for item in backend.list("trials")] == ["trials/a/weights"]
    assert weights_in(backend) == WEIGHTS


def test_a_put_that_times_out_is_repeated(backend, bucket, proxy, monkeypatch):
    monkeypatch.setattr(bucket_access, "REQUEST_SECONDS", 0.3)
    proxy.fault = first_time("silent")
    open_backend(bucket).put("runs/a", b"1")
    proxy.fault = lambda _: None
    assert backend.get("runs/a") == b"1"


def test_a_put_whose_answer_is_lost_finds_its_own_object(backend, proxy):
    proxy.fault = first_time("lost")
    assert not backend.put("runs/a", b"mine")
    assert backend.get("runs/a") == b"mine"


def test_a_broken_download_repeats_one_part(backend, proxy):
    backend.put("trials/a/weights", iter([WEIGHTS]))
    items = backend.list("trials/a")
    proxy.requests.clear()
    faults = itertools.chain([None, "cut"], itertools.repeat(None))
    proxy.fault = lambda _: next(faults)
    assert (backend.local("trials/a", items) / "weights").read_bytes() == WEIGHTS
    assert len(proxy.requests) == 3 + 1


@pytest.mark.parametrize(("fault", "cause"), [("busy", "SlowDown"), ("dropped", "does not answer")])
def test_a_server_that_stays_away_is_not_taken_for_an_empty_one(
    backend, proxy, monkeypatch, fault, cause
):
    monkeypatch.setattr(bucket_module, "PATIENCE_SECONDS", 0.02)
    proxy.fault = lambda _: fault
    for call in (backend.get, backend.list, lambda key: backend.put(key, b"")):
        with pytest.raises(Unreachable, match=f"{cause}.*Nothing stored is lost"):
            call("runs/a")


def test_a_server_that_ignores_conditions_is_never_written_to(proxy, bucket):
    proxy.fault = lambda _: "unconditional"
    with pytest.raises(Unreachable, match=r"ignores or refuses conditional puts.*SeaweedFS"):
        open_backend(bucket).put("store.json", b"{}")
    assert all(".probe" in each.path for each in proxy.requests if each.method == "PUT")


def test_a_small_put_and_a_first_read_take_one_request_and_a_second_read_none(
    bucket, backend, proxy
):
    open_backend(bucket).put("trials/a/weights", iter([b"small"]))
    items = backend.list("trials/a")
    for _ in range(2):
        open_backend(bucket).local("trials/a", items)
    assert [request.method for request in proxy.requests] == ["PUT", "GET", "GET"]


def test_an_object_that_was_replaced_is_not_cached_as_the_listed_one(backend):
    backend.put("runs/a", b"old")
    items = backend.list("runs")
    backend.delete(["runs/a"])
    backend.put("runs/a", b"new")
    with pytest.raises(FileNotFoundError):
        backend.local("runs", items)


def test_the_markers_that_consoles_make_for_folders_are_passed_over(backend, bucket):
    backend.put("trials/a/one", b"")
    console, name, prefix = client_for(bucket)
    for folder in ("trials/", "trials/a/"):
        console.put_object(Bucket=name, Key=f"{prefix}{folder}")
    assert [item.key for item in backend.list("trials")] == ["trials/a/one"]


def test_a_copy_at_another_url_has_another_identity(backend):
    other = open_backend(new_url())
    other.put("store.json", backend.get("store.json"))
    assert other.identity != backend.identity


STREAMING = """
import sys
from pathlib import Path
from trainable.store.backends import open_backend

def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

backend = open_backend(sys.argv[1])
backend.put("store.json", b"{}")
before = peak()
backend.put("trials/a/weights", (bytes([number]) * 2_000_000 for number in range(200)))
path = backend.local("trials/a", backend.list("trials/a")) / "weights"
backend.put("trials/b/weights", path)
print(*(item.size for item in backend.list("trials")), peak() - before)
backend.delete(["trials/a/weights", "trials/b/weights"])
path.unlink()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_hundreds_of_megabytes_pass_in_bounded_memory(bucket):
    output = subprocess.check_output([sys.executable, "-c", STREAMING, bucket])
    *sizes, growth = map(int, output.split())
    assert sizes == [400_000_000] * 2
    assert growth < 200_000_000


@pytest.mark.usefixtures("seaweed")
def test_a_server_that_is_killed_and_started_again_loses_nothing(tmp_path, monkeypatch):
    with Seaweed(tmp_path / "server") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        backend = open_backend(new_url())
        is_under_way = threading.Event()

        def write():
            for epoch in range(30):
                backend.put(f"trials/a/{epoch:04d}", b"%d" % epoch)
                if epoch == 10:
                    is_under_way.set()
                    backend.put("trials/a/weights", iter([WEIGHTS]))

        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(write)
            assert is_under_way.wait(60)
            server.kill()
            assert not writer.done()
            server.start()
            writer.result()
        assert weights_in(backend) == WEIGHTS
        for epoch in range(30):
            assert backend.get(f"trials/a/{epoch:04d}") == b"%d" % epoch
