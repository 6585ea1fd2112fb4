"""The usual controls of training, on the small models."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.strategies import integers
from torch.nn.functional import cross_entropy

from tests.support import CPU, make_trial, train_all
from trainable.settings import TrainSettings
from trainable.training.cohort import Cohort
from trainable.training.optimizer import StackedAdam
from trainable.training.schedule import batches_of


def with_settings(trial, **changes):
    return replace(trial, train=replace(trial.train, **changes))


def order_of(trial, sentences, epochs):
    order = []
    for epoch in range(1, epochs + 1):
        order += np.concatenate(batches_of(trial, sentences, epoch)).tolist()
    return order


def test_decay_and_clipping_are_torchs_for_each_trial_by_itself():
    initial = {"a": torch.linspace(-1, 1, 6).view(2, 3), "b": torch.ones(5)}
    ours = StackedAdam(initial, 2, torch.float32, 0.1, weight_decay=0.3, clip_norm=2.0)
    scales = torch.tensor([0.01, 50.0])
    for step in range(1, 5):
        each = sum((stack - step).square().flatten(1).sum(1) for stack in ours.stacks.values())
        ours.update([(each * scales).sum()])
    for member, scale in enumerate(scales):
        weights = {name: weight.clone().requires_grad_() for name, weight in initial.items()}
        plain = torch.optim.AdamW(weights.values(), 0.1, weight_decay=0.3)
        for step in range(1, 5):
            plain.zero_grad()
            (scale * sum((w - step).square().sum() for w in weights.values())).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 2.0)
            plain.step()
        torch.testing.assert_close(ours.weights(member), weights)


def test_label_smoothing_is_torchs_in_a_cohort_too(corpus):
    trial = with_settings(make_trial(corpus), label_smoothing=0.2)
    cohort = Cohort([trial, trial], corpus, CPU)
    model = cohort.model(0)
    batch, _ = next(cohort.batcher.epoch(1))
    logits = model.logits(model.read(model.start(batch.inputs), batch.text))
    expected = cross_entropy(logits, batch.targets, label_smoothing=0.2).item()
    assert cohort.train_epoch(1, batches=1) == pytest.approx([expected] * 2)


def test_the_first_step_of_a_warm_up_is_its_share_of_the_rate(corpus):
    cohort = Cohort([with_settings(make_trial(corpus), warmup_steps=10)], corpus, CPU)
    before = cohort.optimizer.weights(0)["output.bias"].clone()
    cohort.train_epoch(1, batches=1)
    moved = (cohort.optimizer.weights(0)["output.bias"] - before).abs().max()
    assert moved.item() == pytest.approx(0.02 / 10, rel=1e-3)


@given(sentences=integers(1, 40), size=integers(1, 60), batch=integers(1, 9))
def test_epochs_of_any_size_are_cut_from_the_same_passes(corpus, sentences, size, batch):
    whole = make_trial(corpus, train=TrainSettings(batch_size=batch))
    cut = with_settings(whole, epoch_size=size)
    found = order_of(cut, sentences, epochs=3)
    expected = order_of(whole, sentences, epochs=3 * size // sentences + 1)
    assert found == expected[: 3 * size]


@pytest.mark.parametrize("loss", ["token", "sent"])
def test_a_batch_that_does_not_fit_is_accumulated_to_the_same_result(
    corpus, new_store, monkeypatch, loss
):
    trial = with_settings(make_trial(corpus, loss, 2.0), clip_norm=0.5)
    expected = [commit["train_loss"] for _, commit in train_all(new_store("a"), [trial], 2)]
    real = Cohort._losses
    sizes = set()

    def within_memory(cohort, objective, part):
        if len(part.inputs.hours) > 15:
            raise MemoryError
        sizes.add(len(part.inputs.hours))
        return real(cohort, objective, part)

    monkeypatch.setattr(Cohort, "_losses", within_memory)
    found = [commit["train_loss"] for _, commit in train_all(new_store("b"), [trial], 2)]
    assert found == pytest.approx(expected, rel=1e-4) and max(sizes) == 13
