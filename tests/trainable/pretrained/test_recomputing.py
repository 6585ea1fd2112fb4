"""A part that would not fit is recomputed, with its logits in pieces, and trains as any other."""

from dataclasses import replace

import pytest
import torch

from tests.support import CPU
from tests.trainable.pretrained.tuning import LORA
from trainable.pretrained import footprint
from trainable.pretrained.network import Network
from trainable.training.losses import Objective
from trainable.training.memory import parts_for


def trained(setup, trial):
    """The loss and the weights after an epoch, and the bytes that were kept for backward passes."""
    trainer = setup.trainer(trial)
    kept = []

    def note(tensor):
        kept.append(tensor.nbytes)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        (loss,) = trainer.train_epoch(1)
    weights = trainer.network.trained_weights.values()
    return loss, torch.cat([weight.detach().flatten() for weight in weights]), sum(kept)


@pytest.mark.parametrize(
    ("family", "loss", "lora", "precision"),
    [
        ("t5", "sent", None, "fp32"),
        ("gpt2", "unlike", None, "bf16"),
        ("llama", "token", replace(LORA, dropout=0.1), "bf16"),
    ],
)
def test_recomputing_keeps_less_and_changes_no_bit_despite_dropout(
    setup_of, monkeypatch, family, loss, lora, precision
):
    setup = setup_of(family, 0.1)
    trial = replace(setup.trial(loss, 5.0, lora), precision=precision)
    expected_loss, expected, kept = trained(setup, trial)
    monkeypatch.setattr(footprint, "CPU_KEPT_BYTES", 0)
    found_loss, found, fewer = trained(setup, trial)
    assert found_loss == expected_loss and torch.equal(found, expected)
    assert fewer < kept / 3


@pytest.mark.parametrize(
    ("family", "loss", "is_in_pieces"),
    [("t5", "sent", True), ("llama", "token", True), ("gemma2", "unlike", False)],
)
def test_logits_in_pieces_give_the_same_gradients(
    setup_of, monkeypatch, family, loss, is_in_pieces
):
    setup = setup_of(family)
    trainer = setup.trainer(setup.trial(loss, 5.0, label_smoothing=0.1))
    tuner = trainer.tuner
    model = trainer.network.model.train()
    objective = Objective([setup.trial(loss, 5.0, label_smoothing=0.1)], CPU)
    batch = tuner.batch(list(range(6)), objective)
    pairs = [(example, example.contrasts[0]) for example in batch if example.contrasts]

    def gradients():
        losses = tuner.sentence_losses(pairs) if loss == "sent" else []
        total = sum(tuner.token_losses(batch, objective)) + sum(losses)
        return torch.autograd.grad(total, list(model.parameters()))

    expected = gradients()
    monkeypatch.setattr(footprint, "CPU_LOGIT_ROWS", 7)
    trainer.network.most_kept_tokens = 0
    rows = []
    output_layer = model.get_output_embeddings()
    output_layer.register_forward_hook(lambda layer, given, logits: rows.append(logits.shape[-2]))
    torch.testing.assert_close(gradients(), expected)
    assert (max(rows) == 7) == is_in_pieces


def test_a_sentence_that_runs_out_by_itself_is_recomputed(setup_of, monkeypatch):
    setup = setup_of("llama")
    trial = setup.trial(lora=LORA, batch_size=1, epoch_size=3)
    expected = setup.trainer(trial).train_epoch(1)
    trainer = setup.trainer(trial)

    def running_out(network, requests):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Network, "logits", running_out)
    try:
        assert trainer.train_epoch(1) == expected
    finally:
        parts_for.cache_clear()
    assert trainer.network.model.is_activation_checkpointing
