"""--log, with the real libraries on local files."""

import json
import shutil
import struct
import threading
from collections import defaultdict

import pytest

from orchestrator import InputError, plan_resumption
from orchestrator.tracking import sender
from orchestrator.tracking.to_tensorboard import TensorBoardTracker
from tests.orchestrator.scripted import Killed, with_scripted_workers
from trainable.jobs import Unobserved

pytestmark = pytest.mark.usefixtures("unprobed")


class Listener(Unobserved):
    def __init__(self):
        self.notices = []

    def notice(self, message):
        self.notices.append(message)


def scores(axes, epoch):
    return {"train_loss": 1 / epoch, "valid_bleu": 10.0 * epoch + (axes["loss"] == "token")}


def in_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    for trial in (folder / "logs" / "mine").iterdir():
        events = EventAccumulator(str(trial), purge_orphaned_data=False).Reload()
        (content,) = events.PluginTagToContent("hparams").values()
        settings = parse_session_start_info_plugin_data(content).hparams
        curves = {}
        for tag in events.Tags()["scalars"]:
            curves[tag] = [(event.step, event.value) for event in events.Scalars(tag)]
        yield settings["loss"].string_value, curves


def in_mlflow(folder):
    from mlflow.tracking import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    for run in client.search_runs([client.get_experiment_by_name("mine").experiment_id]):
        assert run.info.status == "FINISHED" and run.data.params["train.batch_size"] == "50"
        curves = {}
        for key in run.data.metrics:
            history = client.get_metric_history(run.info.run_id, key)
            curves[key] = sorted((metric.step, metric.value) for metric in history)
        yield run.data.params["loss"], curves


def wandb_records(path):
    """A LevelDB log: a header of 7 bytes, and another before each record of a 32 kB block."""
    from wandb.proto.wandb_internal_pb2 import Record

    content = path.read_bytes()
    place = 7
    assert len(content) < 32_768
    while place < len(content):
        _, length, _ = struct.unpack_from("<IHB", content, place)
        yield Record.FromString(content[place + 7 : place + 7 + length])
        place += 7 + length


def in_wandb(folder):
    runs = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        records = list(wandb_records(path))
        run = next(record.run for record in records if record.HasField("run"))
        assert (run.project, run.run_group) == ("paper", "mine")
        loss = next(json.loads(item.value_json) for item in run.config.update if item.key == "loss")
        for history in (record.history for record in records if record.HasField("history")):
            values = {
                i.key or "/".join(i.nested_key): json.loads(i.value_json) for i in history.item
            }
            for key in filter(lambda key: not key.startswith("_"), values):
                runs[loss, run.run_id][key].append((history.step.num, values[key]))
    return [(loss, curves) for (loss, _), curves in runs.items()]


@pytest.mark.parametrize(
    ("log", "read"),
    [
        ("tensorboard:logs", in_tensorboard),
        ("mlflow", in_mlflow),
        ("wandb:paper", in_wandb),
    ],
)
def test_each_epoch_arrives_once_whatever_is_repeated(plan, tmp_path, log, read):
    with_scripted_workers(plan(), scores)
    with_scripted_workers(plan_resumption(log=[log]), scores)
    assert [len(curves["train/loss"]) for _, curves in read(tmp_path)] == [2, 2]

    with pytest.raises(Killed):
        with_scripted_workers(plan(log, overrides=["train.epochs=4"]), scores, rounds=0)
    with_scripted_workers(plan_resumption(), scores, observer=(told := Listener()))
    with_scripted_workers(plan_resumption(), scores, observer=told)
    trials = list(read(tmp_path))
    assert told.notices == [] and sorted(loss for loss, _ in trials) == ["base", "token"]
    curves = dict(trials)["token"]
    assert curves["valid/bleu"] == [(1, 11), (2, 21), (3, 31), (4, 41)]
    assert curves["train/loss"][-1] == (4, 0.25)
    assert {key.partition("/")[0] for key in curves} == {"train", "valid"}


def test_epochs_are_sent_while_the_run_trains(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "REST_SECONDS", 0.01)
    was_sent = threading.Event()
    send = TensorBoardTracker.send
    monkeypatch.setattr(TensorBoardTracker, "send", lambda *both: (send(*both), was_sent.set()))

    def waiting(axes, epoch):
        assert epoch == 1 or was_sent.wait(60)
        return scores(axes, epoch)

    with_scripted_workers(plan("tensorboard:logs"), waiting)
    sent = {loss: curves["valid/bleu"] for loss, curves in in_tensorboard(tmp_path)}
    assert sent == {"base": [(1, 10), (2, 20)], "token": [(1, 11), (2, 21)]}


def test_a_tracker_that_fails_or_hangs_only_warns(plan, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    assert with_scripted_workers(
        plan("tensorboard:file"), scores, observer=(told := Listener())
    ).complete
    assert sum("--log tensorboard failed" in notice for notice in told.notices) == 1

    released = threading.Event()
    monkeypatch.setattr(sender, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(TensorBoardTracker, "send", lambda *_: released.wait())
    assert with_scripted_workers(plan("tensorboard:logs"), scores, observer=told).complete
    released.set()
    assert "--log tensorboard does not answer" in told.notices[-1]


@pytest.mark.parametrize("log", ["mlflow", "mlflow:sqlite:///mlflow.db"])
def test_a_run_resumed_from_another_folder_keeps_its_database(plan, tmp_path, monkeypatch, log):
    with pytest.raises(Killed):
        with_scripted_workers(plan(log), scores, rounds=0)
    monkeypatch.chdir(tmp_path / "results")
    (tracker,) = plan_resumption(results=".").trackers
    assert tracker.place == f"sqlite:///{tmp_path}/mlflow.db"


def test_resume_remembers_no_password_and_follows_no_copy(plan, tmp_path):
    with_scripted_workers(plan("tensorboard:logs"), scores)
    assert [each.kind for each in plan_resumption().trackers] == ["tensorboard"]
    assert plan_resumption(log=["none"]).trackers == []
    copied = plan_resumption(results=shutil.copytree(tmp_path / "results", tmp_path / "copy"))
    assert copied.trackers == [] and "--log tensorboard:" in copied.warnings[0]
    secret = plan("mlflow:postgresql://me:hunter2@127.0.0.1/runs")
    assert "hunter2" not in f"{secret.status.manifest.as_dict()} {secret!r} {secret.trackers}"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("tensorbord:x", 'Did you mean "tensorboard"'),
        ("tensorboard", "needs a folder"),
        ("tensorboard:s3://b/logs", "a URL"),
        ("mlflow:me:hunter2@127.0.0.1", "start a server's address with http"),
        ("wandb:https://me:hunter2@127.0.0.1", "a project's name"),
    ],
)
def test_a_faulty_target_is_refused_before_anything_is_done(plan, tmp_path, log, message):
    with pytest.raises(InputError, match=message) as refusal:
        plan(log)
    assert "hunter2" not in str(refusal.value)
    assert not (tmp_path / "results").exists()


def test_a_missing_extra_is_named(plan, monkeypatch):
    monkeypatch.setattr("orchestrator.tracking.destinations.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '.\[wandb\]'"):
        plan("wandb")


def test_a_place_that_is_not_beside_the_results_is_remembered_outside_them(plan, tmp_path):
    with_scripted_workers(plan("tensorboard:private/logs"), scores)
    assert "private" not in str(plan_resumption().status.manifest.as_dict())
    assert [each.path for each in plan_resumption().trackers] == [tmp_path / "private" / "logs"]
    shutil.rmtree(tmp_path / "state")
    elsewhere = plan_resumption()
    assert elsewhere.trackers == [] and "give --log tensorboard:WHERE" in elsewhere.warnings[0]


def test_shared_epochs_are_in_the_curves_of_base_alone(plan, tmp_path):
    overrides = ["train.epochs=3", "train.shared_epochs=2"]
    with_scripted_workers(plan("tensorboard:logs", overrides=overrides), scores)
    bleu = {loss: curves["valid/bleu"] for loss, curves in in_tensorboard(tmp_path)}
    assert bleu == {"base": [(1, 10), (2, 20), (3, 30)], "token": [(3, 31)]}


def mlflow_runs(folder, experiment="mine"):
    from mlflow.tracking import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return client, {run.data.params["loss"]: run.info for run in runs}


def failed_in_mlflow(folder):
    return {loss for loss, run in mlflow_runs(folder)[1].items() if run.status == "FAILED"}


def failed_in_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams import api_pb2, metadata

    failed = set()
    for trial in (folder / "logs" / "mine").iterdir():
        contents = EventAccumulator(str(trial)).Reload().PluginTagToContent("hparams")
        if end := contents.get(metadata.SESSION_END_INFO_TAG):
            assert metadata.parse_session_end_info_plugin_data(end).status == api_pb2.STATUS_FAILURE
            failed.add(trial.name.partition("_")[0])
    return failed


def failed_in_wandb(folder):
    exit_codes = {}
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        for record in wandb_records(path):
            if record.HasField("run"):
                loss = record.run.display_name.split()[0]
            if record.HasField("exit"):
                exit_codes[loss] = record.exit.exit_code
    return {loss for loss, code in exit_codes.items() if code}


def test_a_trial_shows_as_failed_until_it_is_mended_and_for_good_if_it_diverged(plan, tmp_path):
    def failures():
        return [
            read(tmp_path) for read in (failed_in_tensorboard, failed_in_mlflow, failed_in_wandb)
        ]

    def fails_at_once(axes, epoch):
        return scores(axes, epoch) if axes["loss"] == "base" else None

    logs = ("tensorboard:logs", "mlflow", "wandb:paper")
    with_scripted_workers(plan(*logs), fails_at_once, observer=(told := Listener()))
    assert failures() == [{"token"}] * 3
    status = with_scripted_workers(plan_resumption(retry_failed=True), scores, observer=told)
    assert failures() == [set()] * 3

    base = status.trials[0].entry
    plan().store.claim(base.id, base.trial).diverge(3)
    with_scripted_workers(plan(*logs, overrides=["train.epochs=3"]), scores, observer=told)
    assert failures() == [{"base"}] * 3
    assert not any("--log" in notice for notice in told.notices)


def test_a_trial_that_is_refused_does_not_hold_up_the_others(plan, tmp_path, monkeypatch):
    send = TensorBoardTracker.send

    def refusing_base(tracker, history):
        if history.label.startswith("base"):
            raise PermissionError("not this one")
        send(tracker, history)

    monkeypatch.setattr(TensorBoardTracker, "send", refusing_base)
    with_scripted_workers(plan("tensorboard:logs"), scores, observer=(told := Listener()))
    assert [loss for loss, _ in in_tensorboard(tmp_path)] == ["token"]
    assert "not this one" in told.notices[-1]


def test_what_was_deleted_in_mlflow_is_sent_again(plan, tmp_path):
    with_scripted_workers(plan("mlflow"), scores)
    client, runs = mlflow_runs(tmp_path)
    client.delete_run(runs["base"].run_id)
    with_scripted_workers(plan_resumption(), scores)
    assert mlflow_runs(tmp_path)[1].keys() == {"base", "token"}
    client.delete_experiment(runs["base"].experiment_id)
    with_scripted_workers(plan_resumption(), scores)
    assert mlflow_runs(tmp_path, "mine (2)")[1].keys() == {"base", "token"}
