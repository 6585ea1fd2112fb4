"""Faults under real Ray. tests/trainable/store/test_damage.py aims its kills at single writes."""

import os
import random
import re
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from orchestrator import plan_study, run_status, verify_store
from tests.buckets import KEYS, download
from tests.orchestrator.execution.ray.hosts import needs_namespaces
from tests.orchestrator.running import (
    all_records,
    assert_as_if_unbroken,
    descendants,
    epochs_done,
    flags,
    training,
    wait_until,
)
from tests.pretrained import T5_SMALL, downloaded
from tests.restaurants import write_corpus
from tests.support import D2TCTL, checkpoint_file, d2tctl, stored, without_ray
from trainable.store import Store

pytestmark = pytest.mark.long
VICTIMS = {"worker": "ImplicitFunc", "driver": "orchestrator.execution.ray.driver", "command": None}
FEW = ["grid.seed=[0]", "grid.strength=[10]", "grid.loss=[base,sent,token]"]


def kill_something(run, cwd, chance, bucket):
    """At a random moment, or as soon as a file is being written. Returns what was killed."""
    (victim,) = chance.choices(list(VICTIMS), weights=[2, 1, 1])
    targets = descendants(run, VICTIMS[victim]) if VICTIMS[victim] else [run]
    time.sleep(chance.uniform(0, 0.1))
    if chance.random() < 0.5 and not bucket:
        wait_until(
            lambda: any(cwd.glob("results/trials/*/*/.*.draft")) or run.poll() is not None, pause=0
        )
    with suppress(psutil.NoSuchProcess):
        for target in targets:
            target.kill()
        return victim if targets else None
    return None


def kill_and_finish(cwd, arguments, kills, epochs, bucket=None):
    results = bucket or cwd / "results"
    chance = random.Random(kills)
    seen = {}
    while kills:
        with training(cwd, "run", *arguments, epochs=1, bucket=bucket) as run:
            victim = "worker"
            while kills and victim in ("worker", None):
                before = epochs_done(cwd, bucket)
                wait_until(lambda n=before: epochs_done(cwd, bucket) > n or run.poll() is not None)
                assert run.poll() is None, run.stderr.read()
                victim = kill_something(run, cwd, chance, bucket)
                kills -= victim is not None
        records = all_records(cwd, bucket)
        assert all(records[trial][: len(seen[trial])] == seen[trial] for trial in seen)
        seen = records
    d2tctl("study", "resume", "--results", results, cwd=cwd)
    assert verify_store(results=results).problems == []
    for records in all_records(cwd, bucket).values():
        assert [record["epoch"] for record in records] == list(range(1, epochs + 1))


@pytest.mark.parametrize(
    "kills, cohort",
    [
        (3, 1),
        pytest.param(70, 1, marks=pytest.mark.slow),
        pytest.param(30, 2, marks=pytest.mark.slow),
    ],
)
def test_random_kills_lose_no_epoch_and_repeat_none(tiny_study, tmp_path, kills, cohort):
    epochs = 10 + 8 * kills
    overrides = [*FEW, f"train.epochs={epochs}"]
    kill_and_finish(tmp_path, [tiny_study, *flags(overrides), "--cohort", cohort], kills, epochs)
    if cohort == 1:
        assert_as_if_unbroken(tmp_path, tiny_study, overrides)


@pytest.mark.parametrize("kills", [3, pytest.param(30, marks=pytest.mark.slow)])
def test_random_kills_on_a_bucket_lose_no_epoch_and_store_no_key(
    tiny_study, tmp_path, bucket, kills
):
    epochs = 10 + 8 * kills
    overrides = [*FEW, f"train.epochs={epochs}"]
    kill_and_finish(tmp_path, [tiny_study, *flags(overrides), "--cohort", 1], kills, epochs, bucket)
    assert not list(tmp_path.iterdir())
    assert_as_if_unbroken(tmp_path, tiny_study, overrides, bucket)
    for path in download(bucket, tmp_path / "copy").rglob("*.*"):
        assert not any(key.encode() in path.read_bytes() for key in KEYS.values())


LARGE = """
data.source = "data"
eval = { max_tokens = 2, accuracy_sentences = 1 }
select.targets = ["bleu"]
[train]
epochs = 12
epoch_size = 2
batch_size = 2
learning_rate = 5e-4
rule_table = "facts"
[[grid]]
loss = ["token"]
strength = [1]
"""


@pytest.mark.slow
def test_kills_change_nothing_of_t5_small_whose_epochs_store_726_megabytes(tmp_path):
    write_corpus(tmp_path / "data")
    study = tmp_path / "large.toml"
    overrides = [f"model.pretrained={downloaded(T5_SMALL)}"]
    study.write_text(LARGE)
    unbroken = plan_study(study, overrides=overrides, results=tmp_path / "unbroken")
    (entry,) = unbroken.status.manifest.entries
    kill_and_finish(tmp_path, [study, *flags(overrides)], kills=4, epochs=entry.epochs)
    without_ray(unbroken)
    assert stored(Store(tmp_path / "results"), entry.id) == stored(unbroken.store, entry.id)
    left = sum(path.stat().st_size for path in tmp_path.glob("results/trials/**/*.*"))
    assert left == pytest.approx(unbroken.disk_bytes, rel=0.3)


def test_ctrl_c_and_then_a_truncated_checkpoint_change_no_result(tiny_study, tmp_path):
    overrides = [*FEW, "train.epochs=12"]
    with training(tmp_path, "run", tiny_study, *flags(overrides), "--cohort", 1) as run:
        os.killpg(run.pid, signal.SIGINT)
        assert "d2tctl study resume tiny-" in run.stderr.read()
    assert run.returncode == 128 + signal.SIGINT
    assert "PARTIAL" in d2tctl("report", cwd=tmp_path).stdout
    started = next(
        t for t in run_status(results=tmp_path / "results").trials if t.state == "started"
    )
    status = d2tctl("study", "status", cwd=tmp_path).stdout
    assert "Nothing is running" in status and "is left" not in status
    folder = Store(tmp_path / "results").trial(started.entry.id)
    state = checkpoint_file(folder, len(started.commits), "state")
    os.truncate(state, 10)
    assert f"{state.name} is damaged" in d2tctl("study", "resume", cwd=tmp_path).stderr
    assert_as_if_unbroken(tmp_path, tiny_study, overrides)


def test_a_failed_trial_is_tried_three_times_and_then_only_on_request(tiny_study, tmp_path):
    overrides = ["grid.loss=[base]", "train.epochs=1"]
    command = ["study", "run", tiny_study, *flags(overrides)]
    plan = plan_study(tiny_study, overrides=overrides, results=tmp_path / "results")
    blocked = plan.store.trial(plan.status.manifest.entries[0].id)
    blocked.place.mkdir(parents=True)
    (obstacle := blocked.place / "weights").touch()
    assert "1 of 2 trials done, 1 failed" in d2tctl(*command, cwd=tmp_path, status=1).stderr
    failures = sorted(blocked.place.glob("failures/*"))
    assert len(failures) == 3 and all("FileExistsError" in f.read_text() for f in failures)
    obstacle.unlink()
    assert "--retry-failed" in d2tctl(*command, cwd=tmp_path, status=1).stderr
    assert "2 of 2 trials done" in d2tctl("study", "resume", "--retry-failed", cwd=tmp_path).stderr


HUNGRY = """
import os, signal, sys
from trainable.plugins import Loss

class Hungry(Loss):
    def penalty(self, gold, contrast, strength):
        if len(strength) > 1 and "ray" in sys.modules:
            os.kill(os.getpid(), signal.SIGKILL)  # As the kernel does.
        return strength * contrast.exp()
"""


def test_a_cohort_whose_worker_is_killed_is_halved_until_it_fits(tiny_study, tmp_path):
    (tmp_path / "hungry.py").write_text(HUNGRY)
    grid = '[[grid]]\nloss = ["hungry:Hungry"]\nstrength = [1, 2, 3, 4, 5]'
    (tmp_path / "mine.toml").write_text(f'extends = "{tiny_study}"\ntrain.epochs = 1\n{grid}')
    said = d2tctl("study", "run", "mine.toml", "--cohort", 5, cwd=tmp_path).stderr
    assert re.findall(r"(\d) trials? at a time", said) == ["3", "2", "1"]
    assert "5 of 5 trials done" in said
    assert [own[0]["cohort_size"] for own in all_records(tmp_path).values()] == [1] * 5


FILLING = """
mount -t tmpfs -o size=2500k none disk || exit
D2TCTL_COMMIT_SECONDS=0 "$@" --results disk/results
echo "status $?"
mv disk/results results
"""


@needs_namespaces
def test_a_really_full_disk_stops_the_run_and_a_moved_store_goes_on(tiny_study, tmp_path):
    (tmp_path / "disk").mkdir()
    overrides = [*FEW, "train.epochs=12", "train.keep=all"]
    run = [D2TCTL, "study", "run", tiny_study, *flags(overrides), "--cohort", "1"]
    command = ["unshare", "--mount", "sh", "-c", FILLING, "sh", *run]
    full = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert full.stdout == "status 1\n" and "Traceback" not in full.stderr
    assert "may not hold this study" in full.stderr and "the disk is full" in full.stderr
    assert 0 < epochs_done(tmp_path) < 36
    d2tctl("study", "resume", cwd=tmp_path)
    assert_as_if_unbroken(tmp_path, tiny_study, overrides)
