"""What the tests of kills, upkeep and shared epochs hold of a folder, on the other backends."""

import copy
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatch
from itertools import count
from random import Random

import pytest

from orchestrator import InputError, collect_garbage, plan_resumption, plan_study, verify_store
from tests.orchestrator.execution.test_courses import SHARED, Counting
from tests.orchestrator.runs.test_keeping import KINDS_OF_FILE, original, rows  # noqa: F401
from tests.relays import relay_to
from tests.support import commit, make_trial, stored, train_all, without_ray
from tests.trainable.cohorts import training
from trainable.store import Store, Superseded
from trainable.store.backends import bucket as bucket_module
from trainable.store.backends import bucket_access, open_backend
from trainable.store.backends.relay import register
from trainable.store.damage import find_damage
from trainable.store.resuming import last_resume_epoch

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("unprobed")]
FOLDERS = ("catalogue", "corpora", "runs", "trials")


def reached(place):
    """An address is left as it is, and a path is reached through a relay."""
    return place if isinstance(place, str) else register(relay_to(place))


@pytest.fixture(params=["bucket", "relay"])
def place(request, tmp_path):
    if request.param == "bucket":
        return request.getfixturevalue("bucket")
    return str(tmp_path / "folder") if request.param == "folder" else tmp_path / "served"


@pytest.fixture
def store(place, corpus):
    store = Store.create(reached(place))
    store.corpora.add(corpus)
    return store


def copy_in(folder, backend):
    for path in folder.rglob("*"):
        if path.is_file():
            backend.put(str(path.relative_to(folder)), path.read_bytes())


def contents(backend):
    keys = [item.key for folder in FOLDERS for item in backend.list(folder)]
    found = {key: backend.get(key) for key in keys}
    with suppress(FileNotFoundError):
        found["store.json"] = backend.get("store.json")
    return found


def train_until_killed(place, environment, trial, moment):
    """Dies by SIGKILL just before or after one of its puts and deletions."""
    os.environ.update(environment)
    address = reached(place)
    kind = type(open_backend(address))
    moments = count()

    def pass_a_moment():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def mortal(write):
        def call(*arguments):
            pass_a_moment()
            outcome = write(*arguments)
            pass_a_moment()
            return outcome

        return call

    kind.put = mortal(kind.put)
    kind.delete = mortal(kind.delete)
    list(training(Store(address), [trial], 3))


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_a_kill_at_any_write_loses_no_epoch_and_repeats_none(
    place, store, corpus, new_store, stride
):
    trial = make_trial(corpus, "token", 1.0)
    unbroken = new_store()
    train_all(unbroken, [trial], 3)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "sacrebleu", "torch._dynamo"])
    for moment in count(0, stride):
        arguments = (place, dict(os.environ), trial, moment)
        worker = processes.Process(target=train_until_killed, args=arguments)
        worker.start()
        worker.join()
        folder = store.trial(trial.id)
        done = len(folder.commits())
        assert find_damage(folder) == []
        assert last_resume_epoch(folder, None, folder.commits()) == done
        again = [row["epoch"] for _, row in train_all(store, [trial], 3)]
        assert again == list(range(done + 1, 4))
        assert stored(store, trial.id)[:2] == stored(unbroken, trial.id)[:2]
        if worker.exitcode != -signal.SIGKILL:
            break
        listing = store.trial(trial.id).listing
        listing.delete(listing.items)
    assert worker.exitcode == 0 and moment > 30


def test_a_server_that_fails_every_fourth_request_changes_no_row(
    bucket, proxy, corpus, new_store, monkeypatch
):
    monkeypatch.setattr(bucket_module, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(bucket_access, "QUICK_RETRIES", 0)
    chance = Random(0)
    proxy.fault = lambda _: chance.choice([*[None] * 12, "busy", "dropped", "lost", "cut"])
    trial = make_trial(corpus, "token", 1.0)
    store = Store.create(bucket)
    store.corpora.add(corpus)
    assert [row["epoch"] for _, row in training(store, [trial], 12)] == list(range(1, 13))
    unbroken = new_store()
    train_all(unbroken, [trial], 12)
    assert stored(store, trial.id)[:2] == stored(unbroken, trial.id)[:2]
    assert find_damage(store.trial(trial.id)) == []


@pytest.mark.parametrize("place", ["folder", "bucket", "relay"], indirect=True)
def test_of_two_writers_of_an_epoch_one_wins_and_the_other_commits_nothing_more(store, corpus):
    for seed in range(8):
        trial = make_trial(corpus, seed=seed)
        first = store.claim(trial.id, trial)
        second = twin_of(first)
        start = threading.Barrier(2)

        def write(attempt, loss, start=start):
            start.wait()
            with suppress(Superseded):
                commit(attempt, train_loss=loss)
                return True
            return False

        with ThreadPoolExecutor(2) as pool:
            wins = list(pool.map(write, (first, second), (1.0, 2.0)))
        assert wins.count(True) == 1
        loser = (first, second)[wins.index(False)]
        for late in (commit, lambda attempt: attempt.finish("best")):
            with pytest.raises(Superseded):
                late(loser)
        folder = store.trial(trial.id)
        assert [row["train_loss"] for row in folder.commits()] == [wins.index(True) + 1.0]
        assert find_damage(folder) == [] and folder.resumable_epochs() == {1}


def twin_of(attempt):
    """A second writer that has read the same commit, and believes the trial to be its own."""
    backend = attempt.listing.backend
    return copy.deepcopy(attempt, {id(backend): backend})


def harm(backend, key, how, random):
    content = bytearray(backend.get(key))
    backend.delete([key])
    if how == "cut":
        backend.put(key, bytes(content[: random.randrange(len(content))]))
    elif how == "flip":
        content[random.randrange(len(content))] ^= 1 << random.randrange(8)
        backend.put(key, bytes(content))


def is_of_kind(key, kind):
    return fnmatch(key, kind) or fnmatch(key, f"{kind}/*")


def repair_and_collect(results):
    with suppress(InputError):
        verify_store(repair=True, results=results)
    with suppress(InputError):
        collect_garbage(remove=True, results=results)


@pytest.mark.parametrize("kind", [kind for kind in KINDS_OF_FILE if kind != "leases/*"])
def test_repair_and_gc_leave_every_intact_object_where_it_was(original, place, kind):  # noqa: F811
    address = reached(place)
    backend = open_backend(address)
    copy_in(original, backend)
    rows(address)  # So that the cache has sound copies of what is then harmed.
    random = Random(f"{kind} {backend.__class__.__name__}")
    before = contents(backend)
    found = sorted(key for key in before if is_of_kind(key, kind))
    harmed = random.sample(found, random.randint(1, len(found)))
    for key in harmed:
        harm(backend, key, random.choice(["cut", "flip", "remove"]), random)
    repair_and_collect(address)
    after = contents(backend)
    for key in before.keys() - harmed:
        if key in after:
            assert after[key] == before[key]
            continue
        # A repair replaces a trial's commit by one that has the same rows.
        _, trial_id, subfolder, _ = key.split("/")
        assert subfolder == "commits"
        if not any(is_of_kind(each, f"trials/{trial_id}/commits") for each in harmed):
            kept = Store(address).trial(trial_id).record.commits
            assert kept == Store(original).trial(trial_id).record.commits


@pytest.mark.parametrize("fault", ["forbidden", "busy"])
@pytest.mark.parametrize("part", ["catalogue", "runs", "corpora", "trials", "commits", "weights"])
def test_what_a_server_will_not_give_is_neither_damage_nor_garbage(
    original,  # noqa: F811
    bucket,
    proxy,
    monkeypatch,
    part,
    fault,
):
    monkeypatch.setattr(bucket_module, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(bucket_access, "QUICK_RETRIES", 0)
    backend = open_backend(bucket)
    copy_in(original, backend)
    before = contents(backend)
    proxy.fault = lambda asked: fault if asked.method == "GET" and part in asked.path else None
    repair_and_collect(bucket)
    proxy.fault = lambda _: None
    assert contents(backend) == before


def test_a_damaged_checkpoint_is_found_behind_the_cache_and_trained_again(original, place):  # noqa: F811
    address = reached(place)
    backend = open_backend(address)
    copy_in(original, backend)
    before = rows(address)
    store = Store(address)
    folder = store.trial(before[0]["trial_id"])
    folder.checked_file("weights", folder.commits()[-1])
    harm(backend, folder.checkpoints()[len(folder.commits())], "flip", Random(0))
    assert len(verify_store(repair=True, results=address).repaired) == 1
    assert without_ray(plan_resumption("mine", trust_code=True, results=address)).complete
    assert rows(address) == before and verify_store(results=address).problems == []


def test_shared_epochs_are_trained_once_and_a_branch_equals_a_trial_alone(
    place, tiny_study, new_store
):
    address = reached(place)
    plan = plan_study(tiny_study, overrides=SHARED, results=address, cohort=1)
    observer = Counting()
    status = without_ray(plan, observer)
    assert status.complete and observer.epochs == [1, 2] + [3] * 7
    alone = new_store("alone")
    for trial in status.trials:
        train_all(alone, [trial.entry.trial], 3)
        assert stored(plan.store, trial.entry.id)[:2] == stored(alone, trial.entry.id)[:2]
    assert verify_store(results=address).problems == [] == collect_garbage(results=address)
