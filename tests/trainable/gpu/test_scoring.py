"""Decoding and accuracy on the pretend GPU, against the CPU's with the same weights."""

from dataclasses import replace

import pytest
from safetensors.torch import save_file

from tests.support import CPU
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from trainable.settings import Decoding, TrainSettings
from trainable.trainers.stacked import StackedTrainer
from trainable.training.cohort import Cohort

BEAM = Decoding(beam=3, length_penalty=1.0, rerank=True)


@pytest.fixture(scope="module")
def trained(each_model, tmp_path_factory):
    """A trial, its corpus and its weights."""
    (trial,) = each_model.trials(("token", 1.0), train=TrainSettings(0.03, batch_size=40))
    cohort = Cohort([trial], each_model.corpus, CPU)
    for epoch in (1, 2, 3, 4):
        cohort.train_epoch(epoch)
    weights = tmp_path_factory.mktemp("trained") / "weights.safetensors"
    save_file(cohort.optimizer.weights(0), weights)
    return trial, each_model.corpus, weights


def restored(trial, corpus, weights, device):
    # The second of two, so that the weights are not those that the model was built with.
    trainer = StackedTrainer([trial, trial], corpus, device, cuda_graphs=False)
    trainer.restore(1, weights)
    return trainer


def test_greedy_outputs_and_scores_match_the_cpus(trained):
    trial, corpus, weights = trained
    trial = replace(trial, precision="bf16")
    expected = restored(trial, corpus, weights, CPU).evaluate([1])[0]["valid"]
    with pretend_gpu():
        found = restored(trial, corpus, weights, GPU).evaluate([1])[0]["valid"]
    assert all(expected.outputs) and expected.scores["accuracy"] > 0
    assert found.outputs == expected.outputs
    assert found.scores == expected.scores


def test_a_beams_outputs_match_the_cpus(trained):
    expected = restored(*trained, CPU).decode(1, "valid", BEAM)
    with pretend_gpu():
        assert restored(*trained, GPU).decode(1, "valid", BEAM) == expected
    assert all(expected)
