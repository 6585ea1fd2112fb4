"""Upkeep never loses good work: whatever happens to a file, and whatever the folder is called."""

import ctypes
import errno
import hashlib
import os
import shutil
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
import pytest

from orchestrator import (
    InputError,
    collect_garbage,
    export_run,
    plan_resumption,
    plan_study,
    remove_run,
    run_status,
    verify_store,
)
from orchestrator.runs.registry import Runs
from tests.orchestrator.running import command
from tests.restaurants import STUDY, write_corpus
from tests.support import CPU, TIMINGS, checkpoint_file, without_ray
from trainable.drafts import delete
from trainable.jobs import TrainRequest
from trainable.loop import train_cohort
from trainable.store import Store
from trainable.store.damage import files_set_aside

AWKWARD_NAMES = ["run-05:58", "~", "a b#c?d%20", "[0-9]*", "結果", os.fsdecode(b"caf\xe9")]
KINDS_OF_FILE = [
    "store.json",
    "catalogue/*",
    "leases/*",
    "runs",
    "runs/mine",
    "runs/mine/0001.json",
    "runs/mine/0002.json",
    "runs/open/0001.json",
    "corpora/*/corpus.json",
    "corpora/*/test.ids.npy",
    "corpora/*/train.tokens.npy",
    "corpora/*/test.records.json",
    "corpora/source-*.json",
    "trials/*/trial.json",
    "trials/*/commits",
    "trials/*/commits/*",
    "trials/*/examples/*",
    "trials/*/weights",
    "trials/*/weights/*",
    "trials/*/state/*",
    "trials/*/metrics",
    "trials/*/metrics/*/*",
    "trials/*/decoded/*/epochs/*",
    "trials/*/decoded/*/metrics/*/*",
]
METRIC = '''
from trainable.plugins import Metric

class Clumsy(Metric):
    """Likes what the other metrics do not, so that it alone keeps some weights."""

    def count(self, output, case):
        return len(set(output) - set(case.references[0])), 1
'''


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run of two revisions with a beam and a user's metric, and another stopped at epoch 3."""
    folder = tmp_path_factory.mktemp("keeping")
    write_corpus(folder / "data")
    (folder / "own.py").write_text(METRIC)
    study = folder / "mine.toml"
    results = folder / "results"
    rest = '[select]\ntargets = ["own:Clumsy"]\n[decode]\nbeam = 2\n[[grid]]\nseed = [0]\n'
    study.write_text(f'[data]\nsource = "data"\n{STUDY}{rest}')
    for seed in (0, 1):
        overrides = [f"grid.seed=[{seed}]"]
        without_ray(plan_study(study, overrides=overrides, name="mine", results=results))
    plan = plan_study(study, overrides=["grid.seed=[2]"], name="open", results=results)
    manifest = plan.status.manifest
    Runs(plan.store).save(manifest)
    (entry,) = manifest.entries
    context = manifest.context(plan.store, entry.trial.corpus)
    request = TrainRequest(context, [entry.trial], 6, commit_seconds=0)
    list(islice(train_cohort(request, CPU), 3))
    collect_garbage(remove=True, results=results)
    return results


@pytest.fixture
def results(original, tmp_path):
    return shutil.copytree(original, tmp_path / "results")


@contextmanager
def without_privilege():
    """Root reads any file, unless it puts its capabilities down."""
    if os.geteuid():
        yield
        return
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    before = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, before) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(0, *before[1:])) == 0
    try:
        yield
    finally:
        libc.capset(header, before)


def contents(results):
    paths = (path for path in results.rglob("*") if path.is_file())
    paths = (path for path in paths if path.parent.name != "leases")
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths}


def rows(results, name="mine"):
    table = export_run(name, results=results).drop_columns(list(TIMINGS))
    return table.to_pylist()


def harm(path, how, random):
    if how == "hide":
        path.chmod(0)
    elif how == "remove" or path.is_dir():
        delete(path)
    elif how == "cut":
        os.truncate(path, random.randrange(path.stat().st_size))
    else:
        content = bytearray(path.read_bytes())
        content[random.randrange(len(content))] ^= 1 << random.randrange(8)
        path.write_bytes(content)


@pytest.mark.parametrize("how", ["cut", "flip", "hide", "remove"])
@pytest.mark.parametrize("kind", KINDS_OF_FILE)
def test_repair_and_gc_leave_every_intact_file_where_it_was(
    original, tmp_path, monkeypatch, kind, how
):
    random = Random(f"{kind} {how}")
    monkeypatch.chdir(tmp_path)
    results = Path(random.choice(AWKWARD_NAMES), "results")
    shutil.copytree(original, results)
    before = contents(results)
    found = sorted(results.glob(kind))
    harmed = random.sample(found, random.randint(1, len(found)))
    for path in harmed:
        harm(path, how, random)
    with without_privilege():
        with suppress(InputError):
            verify_store(repair=True, results=results)
        with suppress(InputError):
            collect_garbage(remove=True, results=results)
    if how == "hide":
        for path in harmed:
            path.chmod(0o700)
        assert contents(results) == before
    intact = {p: digest for p, digest in before.items() if not {p, *p.parents} & set(harmed)}
    after = contents(results)
    for path in intact.keys() - after.keys():
        # A repair replaces a trial's commit by one that has the same rows.
        assert path.parent.name == "commits"
        if not any(each.parent == path.parent for each in harmed):
            trial_id = path.parent.parent.name
            kept = Store(results).trial(trial_id).record.commits
            assert kept == Store(original).trial(trial_id).record.commits
    assert all(after[path] == digest for path, digest in intact.items() if path in after)


def test_a_lost_or_damaged_state_is_named_but_costs_no_result(results):
    first, *others = states = sorted(results.glob("trials/*/state/*"))
    os.truncate(first, 10)
    for path in others:
        path.unlink()
    complete = run_status("mine", results=results).complete
    found = verify_store(repair=True, results=results)
    assert len(found.repaired) == 1 and found.notes and found.problems == []
    assert complete and run_status("mine", results=results).complete
    assert not any(path.exists() for path in states)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_store_works_under_any_name(original, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(original, name)
    assert verify_store(results=name).problems == [] == collect_garbage(results=name)
    assert rows(name) == rows(original)
    assert without_ray(plan_resumption("open", trust_code=True, results=name)).complete


def test_a_tilde_is_the_home_folder_and_a_colon_is_no_uri(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path / "home" / "res")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    found = command("study", "verify", "--results=~/res", cwd=tmp_path).stdout
    assert "3 trials and 15 epochs: 0 problems" in found
    for out, path in (("try:1/e.parquet", "try:1/e.parquet"), ("~/e.parquet", "home/e.parquet")):
        command("study", "export", "mine", f"--out={out}", "--results=~/res", cwd=tmp_path)
        with (tmp_path / path).open("rb") as file:
            assert len(pq.read_table(file)) == 6


@pytest.mark.parametrize("kind", ["runs/mine/0002.json", "trials/*/commits/*", "corpora/*/*"])
def test_a_file_that_may_not_be_read_is_named_as_such(results, kind):
    for path in results.glob(kind):
        path.chmod(0)
    with without_privilege():
        found = verify_store(repair=True, results=results)
    assert found.problems and found.repaired == []
    for problem in found.problems:
        assert "Permission denied" in problem and "Delete" not in problem


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_failing_disk_or_memory_is_not_damage(results, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    before = contents(results)
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", fail)
    with suppress(MemoryError):
        problems = verify_store(repair=True, results=results).problems
        assert len(problems) == 3 and all("Input/output error" in each for each in problems)
    with suppress(MemoryError):
        assert collect_garbage(remove=True, results=results) == []
    assert contents(results) == before


def test_verify_names_each_metric_file_that_is_cut_short_and_a_run_makes_it_again(results):
    before = rows(results)
    cut = sorted(results.glob("trials/*/metrics/*/*"))
    for path in cut:
        os.truncate(path, 100)
    problems = verify_store(results=results).problems
    assert sorted(problems) == [f"{p} is damaged (it is cut short or altered)." for p in cut]
    assert collect_garbage(remove=True, results=results) == []
    assert without_ray(plan_resumption("mine", trust_code=True, results=results)).complete
    assert rows(results) == before


def test_verify_names_every_missing_checkpoint(results):
    gone = []
    for examples in results.glob("trials/*/examples/0001-0006-*"):
        gone += examples.parent.parent.glob("*/*.safetensors")
    for path in gone:
        path.unlink()
    found = verify_store(results=results)
    weights = [p for p in gone if p.parent.name == "weights"]
    assert sorted(found.problems) == sorted(f"{p} is damaged (it is missing)." for p in weights)
    assert {Path(note.partition(" is missing")[0]) for note in found.notes} == {*gone} - {*weights}


def test_weights_that_were_never_kept_are_not_missing(original, results):
    for overrides in (["train.keep=all"], ["train.epochs=2"]):
        study = original.with_name("mine.toml")
        plan = plan_study(study, overrides=[*overrides, "decode.beam=1"], results=results)
        assert plan.cohorts == []
        without_ray(plan)
    assert verify_store(results=results).problems == []


def test_a_repaired_trial_keeps_its_rows_until_a_run_has_trained_them_again(results):
    before = rows(results)
    trial = run_status("mine", results=results).trials[0]
    folder = Store(results).trial(trial.entry.id)
    os.truncate(checkpoint_file(folder, 6), 10)
    assert len(verify_store(repair=True, results=results).repaired) == 1
    assert collect_garbage(remove=True, results=results) == []
    assert rows(results) == before and not run_status("mine", results=results).complete

    # Stopped just after it has set the old epochs aside, which are then the only copy.
    folder = Store(results).claim(trial.entry.id, trial.entry.trial)
    assert files_set_aside(folder) and collect_garbage(remove=True, results=results) == []
    assert without_ray(plan_resumption("mine", trust_code=True, results=results)).complete
    assert rows(results) == before and verify_store(results=results).problems == []
    assert collect_garbage(remove=True, results=results)
    assert not files_set_aside(Store(results).trial(trial.entry.id))
    assert rows(results) == before and verify_store(results=results).problems == []


def test_a_lost_manifest_keeps_every_trial_until_its_run_is_removed(results):
    (results / "runs" / "mine" / "0002.json").unlink()
    notices = []
    assert collect_garbage(results=results, notice=notices.append) == []
    assert "0002.json: this manifest is missing" in notices[0]
    assert verify_store(results=results).problems == notices[0].splitlines()[1:]
    remove_run("mine", results=results)
    assert len(collect_garbage(results=results)) == 2
