"""Fine-tuning, against plain transformers and the paper's equations."""

import re
from dataclasses import replace
from itertools import chain

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy

from tests.support import CPU, checkpoint_file, stored
from tests.trainable.pretrained.tuning import LORA, plain_log_probs
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort
from trainable.pretrained.optimizer import AdamW
from trainable.settings import TrainSettings
from trainable.training.losses import Objective

SENTENCES = list(range(12))


def batch_and_loss(setup, trial, parts=1):
    trainer = setup.trainer(trial, parts=parts)
    objective = Objective([trial], CPU)
    batch = trainer.tuner.batch(SENTENCES, objective)
    return trainer, batch, sum(trainer.tuner.token_losses(batch, objective))


def test_pairs_that_have_their_margin_need_no_backward_pass(each_kind):
    trainer, batch, _ = batch_and_loss(each_kind, each_kind.trial("sent", 0.01))
    pairs = []
    for example in batch[:3]:
        pairs += [(example, contrast) for contrast in example.contrasts]
    settled = [pair for pair in pairs if sum(trainer.tuner.sentence_losses([pair])) == 0]
    assert 0 < len(settled) < len(pairs)
    assert not sum(trainer.tuner.sentence_losses(settled)).requires_grad
    sum(trainer.tuner.sentence_losses(pairs)).backward()
    assert all(weight.grad is not None for weight in trainer.network.trained_weights.values())


def test_label_smoothing_is_torchs(t5):
    trainer, batch, found = batch_and_loss(t5, t5.trial(label_smoothing=0.2))
    every = torch.cat([plain_log_probs(trainer.network.model, each) for each in batch])
    targets = torch.tensor(list(chain.from_iterable(each.target for each in batch)))
    assert found.item() == pytest.approx(cross_entropy(every, targets, label_smoothing=0.2).item())


def test_the_optimizer_is_torchs_adamw_with_clipping_and_no_decay_of_biases():
    ours, theirs = (torch.nn.Linear(3, 2) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    optimizer = AdamW(dict(ours.named_parameters()), TrainSettings(weight_decay=0.3, clip_norm=1))
    groups = [{"params": theirs.weight}, {"params": theirs.bias, "weight_decay": 0}]
    plain = torch.optim.AdamW(groups, 0.1, weight_decay=0.3)
    for step in range(1, 4):
        plain.zero_grad()
        sum(layer(torch.ones(3) * step).square().sum() for layer in (ours, theirs)).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1)
        optimizer.step(0.1)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_step_without_gradients_is_one_on_zeros_for_the_weights_in_use():
    ours = torch.nn.Linear(3, 2).weight
    unused = torch.ones(2, 2)
    theirs = ours.detach().clone()
    optimizer = AdamW({"weight": ours, "unused": unused}, TrainSettings(weight_decay=0.3))
    plain = torch.optim.AdamW([theirs], 0.1, weight_decay=0.3)
    for gradient in (torch.ones(2, 3), None):
        ours.grad = gradient
        theirs.grad = torch.zeros(2, 3) if gradient is None else gradient
        optimizer.step(0.1)
        plain.step()
    torch.testing.assert_close(ours, theirs)
    assert unused.eq(1).all()


def test_contrasts_are_cased_and_spaced_as_their_reference(t5):
    trainer, batch, _ = batch_and_loss(t5, t5.trial("token", 1.0))
    split = t5.corpus.splits["train"]
    texts = []
    for example in batch:
        for contrast in example.contrasts:
            texts.append(trainer.subwords.spell(example.target_of(contrast), split, 0).text)
    assert all(text.startswith("Train") and " ." not in text for text in texts)
    assert set(re.findall(".reek", " ".join(texts))) == {"Greek"}
    assert any(text.count(" ") == 0 and text.endswith("x.") for text in texts)


@pytest.mark.parametrize(("loss", "lora"), [("sent", None), ("token", LORA)])
def test_a_resumed_trial_equals_an_unbroken_one_despite_dropout(setup_of, tmp_path, lora, loss):
    setup = setup_of("t5", 0.1)
    trial = setup.trial(loss, 1.0, lora, warmup_steps=3, weight_decay=0.1, clip_norm=1.0)
    trial = replace(trial, eval=replace(trial.eval, max_tokens=4, accuracy_sentences=3))
    whole = setup.store(tmp_path / "a")
    broken = setup.store(tmp_path / "b")
    for store, epochs in ((broken, 1), (whole, 2), (broken, 2)):
        context = Context(str(store.location), trial.corpus, setup.corpus.lexicon)
        list(train_cohort(TrainRequest(context, [trial], epochs, "all"), CPU))
    assert stored(whole, trial.id) == stored(broken, trial.id)
    names = load_file(checkpoint_file(whole.trial(trial.id), 2))
    assert all("lora_" in name for name in names) if lora else "shared.weight" in names


def test_lora_trials_share_one_frozen_model_which_none_changes(each_kind):
    trial = each_kind.trial(lora=LORA)
    first = each_kind.trainer(trial)
    losses = [first.train_epoch(1), first.train_epoch(2)]
    other = each_kind.trainer(each_kind.trial(lora=replace(LORA, rank=2)))
    other.train_epoch(1)
    again = each_kind.trainer(trial)
    assert again.network.model is other.network.model is first.network.model
    assert [again.train_epoch(1), again.train_epoch(2)] == losses


@pytest.mark.parametrize("lora", [None, LORA])
def test_bf16_stays_near_fp32(each_kind, lora):
    trial = each_kind.trial("unlike", 1.0, lora)
    (expected,) = each_kind.trainer(trial).train_epoch(1)
    (found,) = each_kind.trainer(replace(trial, precision="bf16")).train_epoch(1)
    assert found != expected and found == pytest.approx(expected, rel=0.02)
