"""The plan's choice of CUDA graphs. Its child is run in this process, on the pretend GPU."""

import json

import pytest
import torch

from orchestrator import plan_resumption, plan_study
from orchestrator.cli.plan_text import describe_plan
from orchestrator.execution.graphs import GraphChoices
from orchestrator.execution.machines.hardware import Node
from orchestrator.execution.probe import stacked_seconds
from orchestrator.execution.runner import run_plan
from orchestrator.execution.workers import Workers
from orchestrator.runs.registry import Runs
from tests.support import make_trial
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from tests.trainable.gpu.recorders import Idle, Uncapturable, WrongLoss, use_recorder
from tests.trainable.taping import Taping
from trainable.training.cohort import Cohort

pytestmark = pytest.mark.usefixtures("unprobed")

STUDY = """
model = {encoder_hidden = 4, encoder_output = 2, hidden = 8, word_embedding = 4}
train = {epochs = 1, batch_size = 8, epoch_size = 8, rule_table = "nikkei", precision = "fp32"}
grid = [{loss = LOSSES, strength = [1.0], seed = [0, 1]}]
"""


@pytest.fixture
def plan(corpus_folder, tmp_path, monkeypatch):
    node = Node("this machine", 2, 10**10, 1, 10**10, True, "H100")
    monkeypatch.setattr("orchestrator.execution.placement.local_node", lambda **_: node)

    def planned(losses=("token",), **options):
        study = tmp_path / "study.toml"
        study.write_text(STUDY.replace("LOSSES", json.dumps(losses)))
        return plan_study(study, data=corpus_folder, results=tmp_path / "results", **options)

    return planned


@pytest.fixture
def recording(monkeypatch):
    def in_child(function, cohorts, results, device, seconds):
        with pretend_gpu():
            verdicts = function(json.loads(json.dumps(cohorts)), results, str(GPU))
        return json.loads(json.dumps(verdicts))

    def use(kind, **options):
        made = use_recorder(monkeypatch, kind, "orchestrator.execution.probe", **options)
        monkeypatch.setattr("orchestrator.execution.graphs.in_child", in_child)
        return made

    return use


@pytest.fixture
def asked_of_workers(monkeypatch):
    """Gives the `cuda_graphs` of a plan's requests, and starts no worker."""

    class Asked(Exception):
        pass

    def run(workers, requests, *_):
        raise Asked({request.cuda_graphs for request in requests})

    def asked(plan):
        with pytest.raises(Asked) as raised:
            run_plan(plan)
        return raised.value.args[0]

    monkeypatch.setattr(Workers, "run", run)
    return asked


def test_graphs_are_used_where_they_agree_and_are_faster(plan, recording, asked_of_workers):
    made = recording(Taping)
    planned = plan(["token", "sent"])
    assert len(planned.cohorts) == 4 and len(made) == 2
    assert not planned.warnings and "with CUDA graphs" in describe_plan(planned)
    assert asked_of_workers(planned) == {True}


def test_slower_graphs_are_left_out_without_a_warning(plan, recording, asked_of_workers):
    recording(Taping, replays_are_faster=False)
    planned = plan()
    assert "graphs" not in describe_plan(planned)
    assert asked_of_workers(planned) == {False}


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (WrongLoss, "a replayed update gives a loss of"),
        (Idle, "replayed updates move the weights otherwise"),
        (Uncapturable, "could not be captured (operation not permitted when stream is capturing)"),
    ],
)
def test_faulty_graphs_are_left_out_and_the_plan_says_why(
    plan, recording, asked_of_workers, kind, cause
):
    recording(kind)
    planned = plan()
    (warning,) = planned.warnings
    assert warning.startswith("CUDA graphs are not used") and cause in warning
    assert asked_of_workers(planned) == {False}


@pytest.mark.long
@pytest.mark.skipif(torch.version.cuda is not None, reason="torch has CUDA")
def test_a_child_that_dies_leaves_the_run_without_graphs(plan, asked_of_workers):
    planned = plan()
    (warning,) = planned.warnings
    assert warning.startswith("CUDA graphs are not used, as their check failed")
    assert asked_of_workers(planned) == {False}


def test_a_cohort_that_does_not_fit_is_left_to_its_worker(
    plan, recording, asked_of_workers, monkeypatch
):
    def train(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    recording(Taping)
    monkeypatch.setattr(Cohort, "train", train)
    assert asked_of_workers(plan()) == {None}


@pytest.mark.parametrize("asked", [True, False])
def test_the_users_choice_is_obeyed_unchecked_and_remembered(
    plan, recording, asked_of_workers, asked
):
    made = recording(Taping)
    planned = plan(cuda_graphs=asked)
    Runs(planned.store).save(planned.status.manifest)
    assert asked_of_workers(plan_resumption(results=planned.store.address)) == {asked}
    assert not made


def test_a_users_code_gets_graphs_only_if_they_ask(corpus, new_store):
    trial = make_trial(corpus, "mine:Loss", 1.0, code={"mine:Loss": {}})
    assert GraphChoices(new_store("a"), lambda _: corpus, None).of(trial) is False
    assert GraphChoices(new_store("b"), lambda _: corpus, True).of(trial) is True


def test_the_estimate_times_replays_if_graphs_are_used(corpus, new_store, recording):
    made = recording(Taping)
    stored = [make_trial(corpus).as_dict()]
    results = new_store().address
    with pretend_gpu():
        seconds = stacked_seconds(stored, results, str(GPU), cuda_graphs=True)
    assert min(seconds) > 0
    assert made[0].counts["replayed"] > 0
