"""The logic of CUDA graphs, on the CPU."""

import pytest

from tests.support import CPU, make_trial
from tests.trainable.taping import Taping
from trainable.settings import TrainSettings
from trainable.training.cohort import Cohort


@pytest.mark.parametrize(
    ("losses", "precision"),
    [
        ([("base",)], "bf16"),
        ([("base",), ("unlike", 10.0), ("token", 3.0, "different_type")], "fp32"),
        ([("sent", 0.5), ("sent", 3.0)], "fp32"),
    ],
)
def test_replayed_buckets_train_as_packed_batches_do(corpus, losses, precision, monkeypatch):
    for module in ("layers", "lstm"):  # As on a GPU. A tape would not see NumPy's.
        monkeypatch.setattr(
            f"trainable.models.kernels.{module}.tanh_into", lambda x, out: out.copy_(x.tanh())
        )
    settings = {"precision": precision, "train": TrainSettings(0.005, batch_size=8)}
    trials = [make_trial(corpus, *loss, **settings) for loss in losses]
    recorder = Taping()
    packed = Cohort(trials, corpus, CPU)
    replayed = Cohort(trials, corpus, CPU, recorder)
    for epoch in (1, 2):
        expected, found = (cohort.train_epoch(epoch) for cohort in (packed, replayed))
        assert found == pytest.approx(expected, rel=1e-4 if precision == "fp32" else 0.01)
    assert recorder.counts["replayed"] > 2 * recorder.counts["rehearsed"]
