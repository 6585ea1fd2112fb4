"""Whatever is killed or damaged, training again gives exactly an unbroken run's rows."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
from itertools import count, islice
from pathlib import Path

import pytest

from tests.support import make_trial, stored, train_all
from tests.trainable.cohorts import training
from trainable.store import Store
from trainable.store.damage import files_set_aside, find_damage
from trainable.store.resuming import last_resume_epoch

DISK_CALLS = {os.fsync, os.link, os.unlink, os.mkdir, os.rmdir}


def train_until_killed(root, trials, epochs, moment):
    """Dies by SIGKILL at that call on the disk, leaving every draft half written."""
    calls = count()

    def watch(frame, event, function):
        if event == "c_call" and function in DISK_CALLS and next(calls) == moment:
            if function is os.fsync:
                for draft in Path(root).rglob("*.draft"):
                    if draft.stat().st_nlink == 1:  # Otherwise it was synced, and has its name.
                        os.truncate(draft, draft.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    threading.setprofile(watch)
    list(training(Store(root), trials, epochs))


@pytest.mark.parametrize(
    "cohort, kills",
    [
        (1, 6),
        pytest.param(1, 20, marks=pytest.mark.long),
        pytest.param(3, 10, marks=pytest.mark.long),
        pytest.param(1, 70, marks=pytest.mark.slow),
        pytest.param(3, 30, marks=pytest.mark.slow),
    ],
)
def test_kills_at_random_moments_lose_no_epoch_and_repeat_none(corpus, new_store, cohort, kills):
    trials = [make_trial(corpus, "token", float(strength)) for strength in range(1, cohort + 1)]
    unbroken = new_store()
    moments = random.Random(0)
    epochs = 3
    train_all(unbroken, trials, epochs)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["tests.trainable.store.test_damage", "sacrebleu", "torch._dynamo"]
    )
    while kills > 0:
        store = new_store(f"results-{moments.random()}")
        seen = [[] for _ in trials]
        while True:
            # An epoch takes about 30 calls for each trial. Once the kills are spent, it may finish.
            moment = moments.randrange(60 * cohort) if kills > 0 else None
            arguments = (store.location, trials, epochs, moment)
            worker = processes.Process(target=train_until_killed, args=arguments)
            worker.start()
            worker.join()
            for index, trial in enumerate(trials):
                folder = store.trial(trial.id)
                assert find_damage(folder) == []
                rows = [row | {"state_sha256": None} for row in folder.commits()]
                assert rows[: len(seen[index])] == seen[index]
                seen[index] = rows
                assert last_resume_epoch(folder, None, seen[index]) == len(seen[index])
            if worker.exitcode == 0:
                break
            assert worker.exitcode == -signal.SIGKILL
            kills -= 1
        for trial, records in zip(trials, seen, strict=True):
            assert [record["epoch"] for record in records] == [1, 2, 3]
            if cohort == 1:
                assert stored(store, trial.id)[:2] == stored(unbroken, trial.id)[:2]


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip(path):
    content = bytearray(path.read_bytes())
    content[60] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "finished, name, spoil, retrained",
    [
        (False, "state/0003-*", cut, [3, 4]),
        (False, "weights/0003-*", flip, [3, 4]),
        (False, "commits/000004.parquet", cut, [3, 4]),
        (False, "examples/0002-*", Path.unlink, [2, 3, 4]),
        (False, "examples/0002-*", flip, [2, 3, 4]),
        (True, "weights/0003-*", cut, [1, 2, 3, 4]),
        (True, "state/0003-*", cut, [4]),
        (True, "commits/*", cut, [1, 2, 3, 4]),
        (True, "commits/*", Path.unlink, [1, 2, 3, 4]),
        (True, "examples/*", cut, [1, 2, 3, 4]),
    ],
)
def test_a_damaged_file_is_named_and_retrained(corpus, new_store, finished, name, spoil, retrained):
    trial = make_trial(corpus)
    unbroken = new_store("a")
    store = new_store("b")
    train_all(unbroken, [trial], 4)
    list(islice(training(store, [trial], 3 if finished else 4), 3))
    (path,) = store.trial(trial.id).place.glob(name)
    spoil(path)
    assert [damage.place.parent for damage in find_damage(store.trial(trial.id))] == [path.parent]
    assert [record["epoch"] for _, record in train_all(store, [trial], 4)] == retrained
    assert stored(store, trial.id)[:2] == stored(unbroken, trial.id)[:2]
    assert find_damage(store.trial(trial.id)) == [] and files_set_aside(store.trial(trial.id))


def test_a_trial_without_resume_state_retraces_its_epochs_and_keeps_their_rows(corpus, new_store):
    trial = make_trial(corpus)
    unbroken = new_store("a")
    store = new_store("b")
    train_all(unbroken, [trial], 3)
    train_all(store, [trial], 2)
    shutil.rmtree(store.trial(trial.id).place / "state")
    (store.trial(trial.id).place / "trial.json").write_text("{")
    assert len(train_all(store, [trial], 3)) == 1
    assert stored(store, trial.id)[:2] == stored(unbroken, trial.id)[:2]


def test_resuming_hashes_only_the_checkpoint_that_it_reads_and_that_once(corpus, new_store, hashed):
    trial = make_trial(corpus)
    store = new_store()
    train_all(store, [trial], 3, keep="all")
    hashed.clear()
    train_all(store, [trial], 4, keep="all")
    names = [f"{path.parent.name}/{path.name[:4]}" for path in hashed]
    assert names == ["weights/0003", "state/0003"]
