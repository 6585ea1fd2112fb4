"""Weights and optimizer states that were not kept: counted by the plan, and trained again."""

import shutil

import pytest

from orchestrator import (
    collect_garbage,
    export_model,
    export_run,
    plan_study,
    run_status,
    verify_store,
)
from orchestrator.cli.plan_text import describe_plan
from orchestrator.execution import disk
from orchestrator.execution.retracing import Retrace, companions_of, needed_retraces
from tests.pretrained import tiny_writer
from tests.restaurants import write_corpus
from tests.support import checkpoint_file, stored, without_ray
from trainable.files import file_checksum
from trainable.jobs import RetraceJob, Unobserved
from trainable.trainers.pretrained import PretrainedTrainer
from trainable.trainers.stacked import StackedTrainer
from trainable.worker import run_job

pytestmark = pytest.mark.usefixtures("unprobed")
FEW = ["grid.seed=[0]", "grid.loss=[base,token]", "grid.strength=[10]", "select.targets=[bleu]"]
TUNED = """
data.source = "data"
model.pretrained = "t5"
eval = { max_tokens = 5, accuracy_sentences = 2 }
select.targets = ["bleu"]
train = { epochs = 2, epoch_size = 8, batch_size = 4, learning_rate = 0.02, precision = "fp32" }
[[grid]]
loss = ["base"]
"""


class Listener(Unobserved):
    def __init__(self):
        self.notices = []

    def notice(self, message):
        self.notices.append(message)


@pytest.fixture
def plan(tiny_study, tmp_path):
    def planned(*overrides, cohort=1):
        options = {"name": "mine", "results": tmp_path / "results", "cohort": cohort}
        return plan_study(tiny_study, overrides=[*FEW, *overrides], **options)

    return planned


@pytest.fixture
def trained(monkeypatch):
    """The epochs that are trained, in order."""
    epochs = []
    for trainer in (StackedTrainer, PretrainedTrainer):

        def noting(self, epoch, train=trainer.train_epoch):
            epochs.append(epoch)
            return train(self, epoch)

        monkeypatch.setattr(trainer, "train_epoch", noting)
    return epochs


def lose_tensors(store, status):
    for trial in status.trials:
        for kind in ("weights", "state"):
            shutil.rmtree(store.trial(trial.entry.id).place / kind, ignore_errors=True)


def results_of(store, status):
    return [stored(store, trial.entry.id)[:2] for trial in status.trials]


def has_committed_weights(store, retrace):
    folder = store.trial(retrace.entry.id)
    found = [file_checksum(checkpoint_file(folder, epoch)) for epoch in retrace.checkpoints]
    return found == [folder.commits()[epoch - 1]["weights_sha256"] for epoch in retrace.checkpoints]


def drift(monkeypatch):
    """From now on training takes another course, as on other hardware it does by a little."""
    train = StackedTrainer.train_epoch

    def twice(self, epoch):
        train(self, epoch)
        return train(self, epoch)

    monkeypatch.setattr(StackedTrainer, "train_epoch", twice)


@pytest.mark.parametrize("change", ["select.targets=[accuracy,error_rate]", "train.epochs=2"])
def test_a_new_selection_gets_its_weights_back_and_changes_no_score(
    plan, trained, tmp_path, change
):
    common = ["train.keep=targets", "train.epochs=5"]
    first = plan(*common)
    status = without_ray(first)
    store = first.store
    before = results_of(store, status)
    planned = plan(*common, change)
    epochs = sum(retrace.epochs for retrace in planned.retraces)
    assert epochs and not planned.cohorts and planned.seconds and planned.disk_bytes
    assert f"retracing {epochs} stored epoch" in describe_plan(planned)
    assert planned.status.complete and verify_store(results=store.location).problems == []

    trained.clear()
    assert without_ray(planned).complete and len(trained) >= epochs
    assert all(has_committed_weights(store, retrace) for retrace in planned.retraces)
    assert results_of(store, status) == before
    collect_garbage(remove=True, results=store.location)
    assert plan(*common, change).hardware is None
    assert verify_store(results=store.location).problems == []
    model = export_model(out=tmp_path / "model", loss="token", results=store.location)
    assert model.same_outputs == model.test_inputs


def test_base_is_retraced_exactly_though_its_cohort_changed_its_rounding(plan):
    # Two epochs beside TOKEN, and then two alone.
    without_ray(plan("train.epochs=2", cohort=2))
    planned = plan("train.epochs=4", cohort=1)
    status = without_ray(planned)
    store = planned.store
    assert [commit["cohort_size"] for commit in status.trials[0].commits] == [2, 2, 1, 1]
    lose_tensors(store, status)
    base = status.trials[0].entry
    manifest = status.manifest
    context = manifest.context(store, base.trial.corpus)
    companions = companions_of(base.trial, manifest)
    run_job(RetraceJob(context, base.trial, [1, 4], 0, companions), Unobserved())
    assert has_committed_weights(store, Retrace(base, [1, 4], 4))

    # Alone it does not come out the same, or this would show nothing.
    lose_tensors(store, status)
    run_job(RetraceJob(context, base.trial, [4], 0, []), Unobserved())
    assert not has_committed_weights(store, Retrace(base, [4], 4))


def test_a_branch_is_retraced_from_its_trunk(plan, trained):
    common = ["grid.loss=[token]", "train.shared_epochs=2", "train.keep=targets"]
    first = plan(*common)
    lose_tensors(first.store, without_ray(first))
    planned = plan(*common)
    trained.clear()
    without_ray(planned)
    assert [retrace.epochs for retrace in planned.retraces] == [1] and trained == [3]

    longer = plan(*common, "train.epochs=4")
    assert "retracing 1 stored epoch, as no state was kept" in describe_plan(longer)
    trained.clear()
    assert without_ray(longer).complete and trained == [3, 4]


def test_weights_that_the_trunk_still_has_are_copied_and_not_trained(plan, trained):
    common = ["grid.loss=[base]", "train.shared_epochs=2"]
    first = plan(*common)
    status = without_ray(first)
    context = status.manifest.context(first.store, status.trials[0].entry.trial.corpus)
    lose_tensors(first.store, status)
    trained.clear()
    base = status.trials[0].entry
    run_job(RetraceJob(context, base.trial, [2], base.shared_epochs, []), Unobserved())
    assert trained == [] and has_committed_weights(first.store, Retrace(base, [2], 0))


def test_weights_that_come_out_otherwise_are_kept_and_said_to(plan, monkeypatch):
    first = plan("grid.loss=[base]")
    status = without_ray(first)
    store = first.store
    before = results_of(store, status)
    lose_tensors(store, status)
    drift(monkeypatch)
    planned = plan("grid.loss=[base]", "decode.beam=2")
    listener = Listener()
    assert without_ray(planned, listener).complete

    (trial,) = run_status(results=store.location).trials
    (record,) = trial.retraced
    assert record.same_outputs < record.outputs == 19 + 20
    said = f"retraced weights write {record.same_outputs} of its 39 stored outputs"
    assert any(said in notice for notice in listener.notices)
    assert results_of(store, status) == before
    assert needed_retraces(store, run_status(results=store.location)) == []
    assert export_run(results=store.location)["checkpoint"].null_count == 3
    problems = verify_store(results=store.location).problems
    assert not any("checksum" in problem for problem in problems)


def test_going_on_from_other_weights_than_the_stored_ones_is_said(plan, monkeypatch):
    common = ["grid.loss=[base]", "train.keep=targets"]
    without_ray(plan(*common))
    drift(monkeypatch)
    listener = Listener()
    without_ray(plan(*common, "train.epochs=4"), listener)
    assert "retraced to epoch 3, and its weights came out differently" in listener.notices[0]


def test_the_plan_bounds_what_a_target_that_is_not_yet_scored_can_need(plan, trained):
    first = plan("train.keep=targets")
    lose_tensors(first.store, without_ray(first))
    planned = plan("train.keep=targets", "select.targets=[chrf]")
    assert "retracing up to 6 stored epochs" in describe_plan(planned)
    status = without_ray(planned)
    assert status.complete and needed_retraces(planned.store, status) == []


@pytest.mark.parametrize(("room", "epochs"), [(disk.MOST_RESUME_BYTES, [3]), (0, [1, 2, 3])])
def test_a_pretrained_model_goes_on_from_its_last_epoch_unless_its_state_is_too_large(
    tmp_path, trained, monkeypatch, room, epochs
):
    monkeypatch.setattr(disk, "MOST_RESUME_BYTES", room)
    write_corpus(tmp_path / "data")
    tiny_writer(tmp_path / "t5", "t5")
    study = tmp_path / "mine.toml"
    results = tmp_path / "results"
    study.write_text(TUNED)
    without_ray(plan_study(study, results=results))
    assert collect_garbage(results=results) == []
    study.write_text(TUNED.replace("epochs = 2", "epochs = 3"))
    longer = plan_study(study, results=results)
    assert ("retracing 2 stored epochs" in describe_plan(longer)) == (len(epochs) > 1)
    trained.clear()
    assert without_ray(longer).complete and trained == epochs
