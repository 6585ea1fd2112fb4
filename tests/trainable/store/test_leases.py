import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from trainable.store import Store, leases

HOLDER = """
import sys
from trainable.store import Store
with Store(sys.argv[1]).leases("mine") as leases:
    print(*leases.take(["a"]), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path)


def free(store):
    with store.leases() as other:
        return other.take("ab")


def test_a_lease_keeps_others_from_that_trial_alone(store):
    with store.leases() as held:
        assert held.take("a") == {"a"}
        assert free(store) == {"b"}
    assert free(store) == {"a", "b"} and store.lease_holders() == []


def test_of_many_that_ask_at_once_each_trial_goes_to_one(store):
    with ExitStack() as stack, ThreadPoolExecutor(8) as threads:
        holders = [stack.enter_context(store.leases()) for _ in range(8)]
        for name in "abcde":
            assert sum(map(len, threads.map(leases.Leases.take, holders, [name] * 8))) == 1


def test_a_holder_that_is_killed_on_this_machine_is_gone_at_once(store):
    command = [sys.executable, "-c", HOLDER, store.address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"a\n"
        assert [each.run for each in store.lease_holders()] == ["mine"] and free(store) == {"b"}
        holder.kill()
    assert store.lease_holders() == [] and free(store) == {"a", "b"}


def test_a_silent_holder_expires_and_does_not_take_back_what_another_has(store, monkeypatch):
    with store.leases() as silent, store.leases() as other:
        silent.take("ab")
        later = time.time() + leases.EXPIRY_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert other.take("a") == {"a"}
        assert silent.take("ab") == {"b"}


def test_a_holder_renews_its_leases_by_itself(store, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.01)
    with store.leases("mine"):
        first = store.lease_holders()
        for _ in range(3_000):
            if store.lease_holders() != first:
                break
            time.sleep(0.01)
        assert store.lease_holders()[0].renewed > first[0].renewed


@pytest.mark.parametrize("content", ["", "[1]", '{"a": {"run": 1}}'])
def test_a_damaged_file_of_leases_holds_nothing(store, content):
    free(store)
    (path,) = (store.location / "leases").iterdir()
    path.write_text(content)
    assert free(store) == {"a", "b"}
