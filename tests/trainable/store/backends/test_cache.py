import multiprocessing
import os
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from trainable.errors import InputError
from trainable.store.backends import cache
from trainable.store.backends.cache import Cache
from trainable.store.backends.protocol import Item, Unreachable

MB = 1_000_000


class Source:
    """Objects full of their version's letter."""

    def __init__(self):
        self.asked = []

    def __call__(self, item):
        self.asked.append(item.key)
        yield item.version.encode() * item.size


def item(name, size=10, version="a"):
    return Item(f"corpora/c/{name}", size, 0.0, version)


@pytest.fixture
def source():
    return Source()


@pytest.fixture
def local(source):
    def call(*items, origin="here", download=source):
        return Cache().local(origin, "corpora/c", items, download)

    return call


def age_everything(seconds=cache.GRACE_SECONDS + 1):
    root = Cache().folder()
    for path in (*root.glob(f"*/{cache.USE_MARK}"), *root.glob(".*.draft")):
        earlier = path.stat().st_mtime - seconds
        os.utime(path, (earlier, earlier))


def in_another_process(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    return process.exitcode


def test_a_hit_downloads_nothing(local, source):
    first = local(item("a"), item("deep/b"))
    assert local(item("deep/b"), item("a")) == first
    assert (first / "deep" / "b").read_bytes() == b"a" * 10
    assert source.asked == ["corpora/c/a", "corpora/c/deep/b"]


def test_another_version_or_store_is_no_hit(local):
    local(item("a"))
    assert (local(item("a", version="b")) / "a").read_bytes() == b"b" * 10
    other = local(item("a"), origin="there", download=lambda _: [b"0123456789"])
    assert (other / "a").read_bytes() == b"0123456789"


def test_no_other_user_can_look_into_it():
    assert stat.S_IMODE(Cache().folder().stat().st_mode) == 0o700


@pytest.mark.parametrize("key", ["corpora/c/../../x", "corpora/c//x", "/x", "corpora/c/\0", "x"])
def test_a_key_cannot_lead_out_of_it(local, source, key):
    with pytest.raises(InputError, match="Remove it"):
        local(Item(key, 1, 0.0, "a"))
    assert not source.asked


def test_a_short_download_is_not_kept(local):
    with pytest.raises(Unreachable, match="3 of its 10 bytes"):
        local(item("a"), download=lambda _: [b"abc"])
    assert not list(Cache().folder().iterdir())


def test_a_killed_download_is_not_used_and_its_draft_goes_later(local):
    def dying(item):
        yield b"x" * 5
        os.kill(os.getpid(), signal.SIGKILL)

    assert in_another_process(lambda: local(item("a"), download=dying)) == -signal.SIGKILL
    assert list(Cache().folder().glob(".*.draft"))
    age_everything()
    assert (local(item("a")) / "a").read_bytes() == b"a" * 10
    assert not list(Cache().folder().glob(".*.draft"))


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 3)])
def test_an_entry_that_a_cleaner_has_harmed_is_downloaded_again(local, harm):
    harm(local(item("a"), item("b")) / "b")
    assert (local(item("a"), item("b")) / "b").read_bytes() == b"a" * 10


def test_readers_at_once_all_get_whole_files(local):
    def read(number):
        return (local(item(str(number // 8), size=1000)) / str(number // 8)).read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(160))) == {b"a" * 1000}


def test_of_readers_at_once_one_downloads_a_large_entry(local, source):
    def slowly(item):
        time.sleep(0.05)
        return source(item)

    large = item("weights", size=cache.LARGE_BYTES)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: local(large, download=slowly), range(4)))
    assert len(source.asked) == 1


def test_what_was_used_longest_ago_makes_room(local, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "0.0035")
    folders = {}
    for name in "abcad":
        folders[name] = local(item(name, size=MB))
        age_everything()
    assert [name for name, folder in folders.items() if folder.exists()] == ["a", "c", "d"]


def test_what_is_in_use_stays_over_the_limit(local, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "0")
    held = local(item("a"), item("b"))
    assert in_another_process(lambda: local(item("of"), item("the dead"))) == 0
    age_everything()
    just_given = local(item("c"))
    assert in_another_process(lambda: local(item("d"))) == 0
    assert held.exists() and just_given.exists()
    assert not list(Cache().folder().glob("*/c/the dead"))


def test_a_cache_that_cannot_be_made_is_named(local, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(Unreachable, match="Set XDG_CACHE_HOME"):
        local(item("a"))
