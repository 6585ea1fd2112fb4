"""The log-probabilities that the losses compare, for one model. All are fp32."""

import torch
from torch import Tensor

from trainable.corpus.vocabulary import PADDING
from trainable.models.protocol import Model, State, joined
from trainable.training.batches import Batch, SentencePairs


def next_word_log_probs(model: Model, state: State, words: Tensor) -> Tensor:
    """For each row of the state, the log-probability that its word comes next."""
    return model.log_probs(state, torch.arange(len(words), device=words.device), words)


def token_log_probs(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    """The log-probabilities of the targets, (tokens,), and of their contrasts, (pairs,)."""
    states = model.read(model.start(batch.inputs), batch.text)
    return _targets_and_contrasts(model, states, batch)


def smoothed_log_probs(model: Model, batch: Batch, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """`token_log_probs`, and what label smoothing needs beside them.

    That is the mean log-probability of the first so many words in each target's place, (tokens,).
    """
    states = model.read(model.start(batch.inputs), batch.text)
    every = model.logits(states).float().log_softmax(1)
    gold, contrast = _targets_and_contrasts(model, states, batch)
    return gold, contrast, every[:, :words].mean(1)


def ending_log_probs(model: Model, pairs: SentencePairs) -> tuple[Tensor, Tensor]:
    """The log-probabilities of the gold endings and of the contrastive ones, each (pairs,).

    A pair's shared prefix cancels from their difference, so it is read once and never scored.
    """
    prefixes = model.read(model.start(pairs.inputs), pairs.prefixes)
    forks = prefixes.take(pairs.fork_rows)
    states = model.read(forks, pairs.endings)
    words = torch.cat([pairs.terms, pairs.targets])
    picked = next_word_log_probs(model, joined([forks, states]), words) * (words != PADDING)
    endings = len(pairs.terms)
    totals = picked[:endings].index_add(0, pairs.endings.rows, picked[endings:])
    gold, contrast = totals.chunk(2)
    return gold, contrast


def _targets_and_contrasts(model: Model, states: State, batch: Batch) -> tuple[Tensor, Tensor]:
    tokens = len(batch.targets)
    rows = torch.cat([torch.arange(tokens, device=batch.targets.device), batch.positions])
    picked = model.log_probs(states, rows, torch.cat([batch.targets, batch.contrasts]))
    return picked[:tokens], picked[tokens:]
