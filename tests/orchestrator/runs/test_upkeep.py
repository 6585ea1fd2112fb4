"""gc, verify, and stores that someone else wrote."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from orchestrator import collect_garbage, plan_resumption, remove_run, run_status, verify_store
from orchestrator.runs.registry import Runs
from tests.orchestrator.running import command
from tests.support import checkpoint_file, commit
from trainable.errors import InputError
from trainable.evaluation.rescoring import MetricSpec
from trainable.store import Store

HOLDER = """
import sys
from trainable.store import Store
with Store(sys.argv[1]).leases() as leases:
    print(bool(leases.take([sys.argv[2]])), flush=True)
    sys.stdin.read()
"""


def study(seeds, epochs=6, keep="best"):
    return f'train.epochs = {epochs}\ntrain.keep = "{keep}"\n[[grid]]\nseed = {seeds}\n'


def bleu_peaks_at_3(axes, epoch):
    return {"valid_bleu": 50.0 - abs(epoch - 3)}


def first_trial(results, name=None):
    return Store(results).trial(run_status(name, results=results).trials[0].entry.id)


def test_gc_removes_only_trials_that_no_revision_of_any_run_has(fabricate, tmp_path):
    for text, name in ((study([0]), "a"), (study([1]), "a"), (study([1, 2]), "b")):
        results = fabricate(text, bleu_peaks_at_3, name)
    assert collect_garbage(results=results) == []
    doomed = Store(results).trial(run_status("b", results=results).trials[1].entry.id).place
    remove_run("b", results=results)
    assert doomed.name in command("gc", cwd=tmp_path).stdout and doomed.exists()
    command("gc", "--yes", cwd=tmp_path)
    assert not doomed.exists() and len(list((results / "trials").iterdir())) == 2


def test_gc_keeps_every_checkpoint_that_some_run_can_select(declare, tmp_path):
    manifests = [
        declare(study([0], epochs, keep), name=f"{keep}{epochs}")
        for epochs, keep in ((8, "all"), (8, "best"), (2, "best"))
    ]
    store = Store(tmp_path / "results")
    entry = manifests[0].entries[0]
    attempt = store.claim(entry.id, entry.trial)
    for epoch in range(1, 9):
        commit(attempt, **bleu_peaks_at_3({}, epoch))
    attempt.finish("all")
    for manifest in manifests:
        Runs(store).save(manifest)
    for name, left in (("all8", [1, 2, 3, 8]), ("best2", [1, 3, 8])):
        assert collect_garbage(results=store.location) == []
        remove_run(name, results=store.location)
        collect_garbage(remove=True, results=store.location)
        assert sorted(store.trial(entry.id).checkpoints()) == left


def test_gc_and_repair_leave_a_running_trial_alone(fabricate):
    results = fabricate(study([0]), bleu_peaks_at_3)
    folder = first_trial(results)
    os.truncate(checkpoint_file(folder, 3), 1)
    holder = [sys.executable, "-c", HOLDER, results, folder.place.name]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"True\n"
        assert verify_store(repair=True, results=results).repaired == []
        remove_run("mine", results=results)
        assert collect_garbage(remove=True, results=results) == []
    assert [garbage.path for garbage in collect_garbage(results=results)] == [folder.place]


def test_verify_names_damage_and_repair_makes_it_work_to_do(fabricate, tmp_path):
    results = fabricate(study([0, 1]), bleu_peaks_at_3)
    assert "2 trials and 12 epochs: 0 problems" in command("study", "verify", cwd=tmp_path).stdout
    checkpoint_file(first_trial(results), 3).write_bytes(b"weights 4")
    found = command("study", "verify", cwd=tmp_path, status=1).stdout
    assert re.search(r"0003-\w+.safetensors is damaged \(its checksum is wrong", found)
    command("study", "verify", "--repair", cwd=tmp_path)
    assert [trial.epochs_left for trial in run_status(results=results).trials] == [4, 0]


def test_verify_names_an_altered_corpus_and_a_broken_manifest(fabricate):
    results = fabricate(study([0]), bleu_peaks_at_3)
    with next(results.glob("corpora/*/train.features.npy")).open("r+b") as file:
        file.seek(1_000)
        file.write(b"other")
    (results / "runs" / "mine" / "0001.json").write_text("{")
    manifest, corpus = verify_store(results=results).problems
    assert "0001.json: not a run's manifest" in manifest and "its checksum is wrong" in corpus
    with pytest.raises(InputError, match="not a run's manifest"):
        collect_garbage(remove=True, results=results)


def test_a_truncated_record_is_named_by_status_and_report(fabricate, tmp_path):
    folder = first_trial(fabricate(study([0]), bleu_peaks_at_3))
    os.truncate(folder.listing.place(folder.record.examples[4].name), 100)
    for arguments in (["study", "status"], ["report"]):
        shown = " ".join(command(*arguments, cwd=tmp_path).stdout.split())
        assert ".parquet is damaged" in shown and "4 of 6 epochs" in shown


@pytest.mark.parametrize("inside", ["leases", "runs/other", "trials/*/weights"])
def test_a_link_in_a_store_is_never_followed(fabricate, tmp_path, inside):
    results = fabricate(study([0]), bleu_peaks_at_3)
    outside = tmp_path / "outside"
    link = next(results.glob(inside), results / inside)
    if link.exists():
        link.rename(outside)
    else:
        outside.mkdir()
    link.symlink_to(outside)
    before = sorted(outside.iterdir())
    for arguments in (["gc", "--yes"], ["study", "resume"], ["report"]):
        with pytest.raises(InputError, match=f"{link.name}: a link"):
            command(*arguments, cwd=tmp_path)
    assert sorted(outside.iterdir()) == before


def test_a_manifest_cannot_name_a_trial_outside_the_store(fabricate, tmp_path):
    path = fabricate(study([0]), bleu_peaks_at_3) / "runs" / "mine" / "0001.json"
    manifest = json.loads(path.read_text())
    manifest["entries"][0]["id"] = "../../corpus"
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="which is no id"):
        plan_resumption(results=tmp_path / "results")


def test_gc_keeps_the_models_that_metrics_use_and_removes_the_others(fabricate):
    store = Store(fabricate(study([0]), bleu_peaks_at_3))
    used, unused = (store.models.place(letter * 16) for letter in "ab")
    for folder in (used, unused):
        folder.mkdir(parents=True)
        (folder / "config.json").write_text("{}")
    metric = MetricSpec("bertscore", True, "c" * 16, {}, model=("a name", used.name, None))
    Runs(store).save(replace(Runs(store).load(None), late_metrics=[metric]))
    assert [garbage.path for garbage in collect_garbage(results=store.location)] == [unused]


def test_gc_gives_what_nothing_names_an_hour_in_which_to_be_committed(fabricate):
    results = fabricate(study([0]), bleu_peaks_at_3)
    folder = first_trial(results).place
    (results / "models" / ("a" * 16)).mkdir(parents=True)
    leftovers = [
        results / "models" / ("a" * 16) / "model.safetensors",
        folder / "state" / ".0007.safetensors.0123abcd.draft",
        folder / "weights" / "0007-0123456789abcdef.safetensors",
    ]
    notes = folder / "weights" / "notes.txt"
    for path in (*leftovers, notes):
        path.write_bytes(b"1")
    assert collect_garbage(remove=True, results=results) == []
    for path in results.rglob("*"):
        os.utime(path, (0, 0))
    assert [each.path for each in collect_garbage(remove=True, results=results)] == leftovers
    assert notes.exists() and not any(path.exists() for path in leftovers)
