from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch

from benchmarks.plain import PlainTrial
from orchestrator.corpora.market.alignment import model_inputs
from tests.support import CPU, TINY_MODEL, make_trial
from trainable.contrasts import accuracy_contrasts
from trainable.contrasts.arrays import encode_contrasts
from trainable.evaluation.evaluator import Evaluator
from trainable.models.paper import EncoderDecoder
from trainable.models.protocol import Inputs, Shape
from trainable.settings import ModelSettings, TrainSettings
from trainable.training.batches import gold_batch
from trainable.training.cohort import Cohort
from trainable.training.likelihood import token_log_probs

LOSSES = [("base",), ("unlike", 10.0), ("token", 3.0, "different_type"), ("sent", 3.0)]


def trained(trials, corpus, epochs=1):
    cohort = Cohort(trials, corpus, CPU)
    losses = [cohort.train_epoch(epoch) for epoch in range(1, epochs + 1)]
    return SimpleNamespace(cohort=cohort, losses=losses[-1])


def test_the_default_model_has_the_papers_parameter_count():
    shape = Shape(2_010, model_inputs(list("0123456789")), has_hours=True)
    model = EncoderDecoder(shape, ModelSettings())
    assert sum(weight.numel() for weight in model.parameters()) == 4_888_282


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("hour_embedding", [4, 0])
def test_training_equals_plain_pytorch(corpus, loss, hour_embedding):
    trial = make_trial(corpus, *loss, model=replace(TINY_MODEL, hour_embedding=hour_embedding))
    plain = PlainTrial(trial, corpus, CPU)
    expected = [fmean(plain.train(epoch)) for epoch in (1, 2)][-1]
    assert trained([trial], corpus, epochs=2).losses == pytest.approx([expected], rel=1e-4)


@pytest.mark.parametrize("epochs", [1, 25])
def test_scoring_equals_plain_pytorch(corpus, epochs, monkeypatch):
    monkeypatch.setattr("trainable.evaluation.groups.CPU_ROWS_AT_ONCE", 27)
    trial = make_trial(corpus, "token", 1.0)
    cohort = trained([trial], corpus, epochs).cohort
    plain = PlainTrial(trial, corpus, CPU)
    plain.model.take_weights(cohort.optimizer.weights(0))
    for split in ("train", "test"):
        found = Evaluator(trial, corpus, split, cohort.vocabulary, CPU)(cohort.model(0))
        outputs, scores = plain.evaluate(split)
        assert found.outputs == outputs
        assert {metric: found.scores[metric] for metric in scores} == pytest.approx(scores)


@pytest.mark.parametrize("losses", [LOSSES[:3], [("sent", 0.1), ("sent", 10.0)]])
def test_a_trial_in_a_cohort_matches_the_same_trial_alone(corpus, losses):
    trials = [make_trial(corpus, *loss) for loss in losses]
    alone = [trained([trial], corpus).losses[0] for trial in trials]
    assert len(set(alone)) == len(trials)
    assert trained(trials, corpus).losses == pytest.approx(alone, rel=0.002)


@pytest.mark.parametrize("loss", ["unlike", "token", "sent"])
def test_each_contrastive_loss_moves_contrast_probabilities_the_right_way(corpus, loss):
    def contrast_and_lead(trial):
        cohort = trained([trial], corpus, epochs=15).cohort
        split = corpus.splits["train"]
        inputs = Inputs(torch.from_numpy(split.features), torch.from_numpy(split.hours))
        train = cohort.vocabulary.encode(corpus, "train")
        arrays = encode_contrasts(train, [accuracy_contrasts(trial, corpus, "train")])
        batch = gold_batch(inputs, train.sentences, split.owners, arrays)
        gold, contrast = token_log_probs(cohort.model(0), batch)
        return contrast.mean(), (gold[batch.positions] - contrast).mean()

    base_contrast, base_lead = contrast_and_lead(make_trial(corpus))
    contrast, lead = contrast_and_lead(make_trial(corpus, loss, 10.0))
    assert contrast < base_contrast - 0.1
    if loss != "unlike":
        assert lead > base_lead + 0.1


def test_sent_draws_one_pair_from_at_most_half_a_batch_and_skips_batches_without_terms(corpus):
    trial = make_trial(corpus, "sent", 1.0, "same_type", train=TrainSettings(batch_size=3))
    counts = set()
    for batch, second in Cohort([trial], corpus, CPU).batcher.epoch(1):
        crucial = len(set(batch.text.rows[batch.positions].tolist()))
        pairs = 0 if second is None else len(second.inputs.hours)
        assert pairs == min(crucial, 1)
        counts.add(crucial)
    assert {0, 1, 2} <= counts


def test_trials_that_cannot_share_updates_cannot_share_a_cohort(corpus):
    base = make_trial(corpus)
    sent = make_trial(corpus, "sent", 1.0)
    same_type = make_trial(corpus, "sent", 1.0, "same_type")
    for trials in ([base, sent], [sent, same_type], [base, replace(base, seed=1)]):
        with pytest.raises(ValueError, match="may differ only"):
            Cohort(trials, corpus, CPU)


@pytest.mark.parametrize("losses", [LOSSES[:3], LOSSES[3:]])
def test_bf16_follows_fp32_and_keeps_fp32_weights(corpus, losses):
    exact = trained([make_trial(corpus, *loss) for loss in losses], corpus)
    trials = [make_trial(corpus, *loss, precision="bf16") for loss in losses]
    rounded = trained(trials, corpus)
    assert rounded.losses != exact.losses
    assert rounded.losses == pytest.approx(exact.losses, rel=0.02)
    assert {weight.dtype for weight in rounded.cohort.optimizer.weights(0).values()} == {
        torch.float32
    }
    evaluate = Evaluator(trials[0], corpus, "valid", rounded.cohort.vocabulary, CPU)
    assert len(evaluate(rounded.cohort.model(0)).outputs) == 19


def test_the_control_gives_the_same_sentences_other_inputs(corpus):
    def whole_split(shuffle_inputs):
        settings = TrainSettings(batch_size=1_000, shuffle_inputs=shuffle_inputs)
        ((batch, _),) = Cohort([make_trial(corpus, train=settings)], corpus, CPU).batcher.epoch(1)
        return batch.targets, batch.inputs.features[:, 0]

    targets, inputs = whole_split(False)
    same_targets, shuffled = whole_split(True)
    assert targets.equal(same_targets) and inputs.sort().values.equal(shuffled.sort().values)
    assert (inputs == shuffled).float().mean() < 0.1
