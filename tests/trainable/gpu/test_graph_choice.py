"""A worker's own choice of graphs, and what it does when a capture fails."""

import pytest

from tests.support import CPU, stored, train_all
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from tests.trainable.gpu.recorders import FailingLater, Uncapturable, use_recorder
from tests.trainable.taping import Taping
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort
from trainable.settings import EvalSettings, TrainSettings
from trainable.trainers import trainer_for

TWO_BATCHES = TrainSettings(0.005, batch_size=8, epoch_size=16)
CAUSE = "an update could not be captured (operation not permitted when stream is capturing)"


def test_a_capture_that_fails_midway_is_told_once_and_costs_no_update(
    paper, new_store, monkeypatch
):
    made = use_recorder(monkeypatch, FailingLater)
    train = TrainSettings(0.005, batch_size=8, epoch_size=48)
    (trial,) = paper.trials(("sent", 3.0), train=train, eval=EvalSettings(max_tokens=4))
    on_cpu = new_store("a")
    on_gpu = new_store("b")
    train_all(on_cpu, [trial], 2)
    notices = []
    request = TrainRequest(Context(on_gpu.address, trial.corpus), [trial], 2, cuda_graphs=True)
    with pretend_gpu():
        list(train_cohort(request, GPU, notices.append))

    assert [recorder.counts["recorded"] for recorder in made] == [1]
    assert notices == [f"Training goes on without CUDA graphs, as {CAUSE}."]
    found = [commit["train_loss"] for commit in stored(on_gpu, trial.id)[0]]
    expected = [commit["train_loss"] for commit in stored(on_cpu, trial.id)[0]]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("kind", "recorders", "told"), [(Taping, 3, 0), (Uncapturable, 1, 1)])
def test_a_worker_that_is_left_to_choose_checks_once_for_trials_of_a_kind(
    paper, monkeypatch, kind, recorders, told
):
    made = use_recorder(monkeypatch, kind)
    notices = []
    for seed in (0, 1):
        trials = paper.trials(("base",), train=TWO_BATCHES, seed=seed)
        with pretend_gpu():
            trainer = trainer_for(
                trials, paper.corpus, GPU, cuda_graphs=None, notice=notices.append
            )
            losses = trainer.train_epoch(1)
        expected = trainer_for(trials, paper.corpus, CPU).train_epoch(1)
        assert losses == pytest.approx(expected, rel=1e-4)
    # One is the check's, and each trainer that uses graphs has its own.
    assert len(made) == recorders
    assert len(notices) == told and all(CAUSE in notice for notice in notices)


@pytest.mark.parametrize("asked", [None, True])
def test_a_cpu_never_tries_graphs(paper, monkeypatch, asked):
    made = use_recorder(monkeypatch, Taping)
    trainer_for(paper.trials(("base",)), paper.corpus, CPU, cuda_graphs=asked)
    assert not made
