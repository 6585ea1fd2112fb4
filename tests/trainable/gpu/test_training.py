"""Updates on the pretend GPU, against the CPU's."""

from itertools import islice

import pytest
import torch

from tests.support import CPU
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from tests.trainable.taping import Taping
from trainable.settings import TrainSettings
from trainable.trainers import trainer_for
from trainable.training.cohort import Cohort

COHORTS = {
    "one": [("token", 3.0)],
    "several": [("base",), ("unlike", 10.0), ("token", 3.0)],
    "one sent": [("sent", 3.0)],
    "several sent": [("sent", 0.5), ("sent", 3.0)],
}
TOLERANCES = {"fp32": 1e-4, "bf16": 0.02}
SMALL_BATCHES = TrainSettings(0.005, batch_size=8)


def joined(tensors):
    return torch.cat([tensor.cpu().flatten() for tensor in tensors])


def mean_gradients(cohort, member):
    state = cohort.optimizer.state(member)
    return joined(tensor for name, tensor in state.items() if name.startswith("mean."))


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("losses", COHORTS)
def test_updates_match_the_cpus_and_the_host_waits_only_for_the_epochs_loss(
    each_model, losses, precision
):
    trials = each_model.trials(*COHORTS[losses], precision=precision, train=SMALL_BATCHES)
    on_cpu = Cohort(trials, each_model.corpus, CPU)
    expected = on_cpu.train_epoch(1, batches=2)
    with pretend_gpu() as gpu:
        cohort = Cohort(trials, each_model.corpus, GPU)
        gpu.syncs.clear()
        found = cohort.train_epoch(1, batches=2)
        assert (len(gpu.syncs), gpu.downloads) == (1, 1), gpu.syncs
        gradients = mean_gradients(cohort, -1)
    assert found == pytest.approx(expected, rel=TOLERANCES[precision])
    assert relative_error(gradients, mean_gradients(on_cpu, -1)) < TOLERANCES[precision]


@pytest.mark.parametrize(
    ("model", "losses", "precision"),
    [("paper", "several sent", "bf16"), ("records", "several", "fp32"), ("users", "one", "fp32")],
)
def test_replayed_updates_match_the_cpus_and_transfer_nothing(request, model, losses, precision):
    setup = request.getfixturevalue(model)
    recorder = Taping()
    trials = setup.trials(*COHORTS[losses], precision=precision, train=SMALL_BATCHES)
    expected = Cohort(trials, setup.corpus, CPU).train_epoch(1, batches=6)
    with pretend_gpu() as gpu:
        cohort = Cohort(trials, setup.corpus, GPU, recorder)
        gpu.syncs.clear()
        # Uploaded beforehand, so that any later transfer is an update's own.
        updates = list(islice(cohort.batcher.epoch(1), 6))
        cohort.batcher.epoch = lambda _: updates
        uploads = gpu.uploads
        found = cohort.train_epoch(1)
    assert (len(gpu.syncs), gpu.downloads, gpu.uploads) == (1, 1, uploads), gpu.syncs
    assert recorder.counts["replayed"] > 0
    assert found == pytest.approx(expected, rel=TOLERANCES[precision])


def test_a_schedule_records_a_bucket_once_and_replays_it_at_the_new_rate(paper):
    def last_step(device, recorder=None):
        """How far the weights move in the fourth epoch."""
        cohort = Cohort(trials, paper.corpus, device, recorder)
        for epoch in (1, 2, 3):
            cohort.train_epoch(epoch)
        before = joined(cohort.optimizer.weights(0).values())
        cohort.train_epoch(4)
        return joined(cohort.optimizer.weights(0).values()) - before

    # The whole split is one batch, so every epoch has the same bucket.
    trials = paper.trials(("base",), train=TrainSettings(0.02, batch_size=1_000, decay=0.5))
    expected = last_step(CPU)
    recorder = Taping()
    with pretend_gpu():
        found = last_step(GPU, recorder)
    assert recorder.counts == {"rehearsed": 1, "recorded": 1, "replayed": 2}
    assert relative_error(found, expected) < 0.01


def test_a_trainer_keeps_attention_away_from_cudnn(users):
    torch.backends.cuda.enable_cudnn_sdp(True)
    trainer_for(users.trials(("base",)), users.corpus, CPU)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
