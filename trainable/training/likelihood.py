"""The log-probabilities that the losses compare, for one model. All are fp32."""

import torch
from torch import Tensor

from trainable.corpus.vocabulary import PADDING
from trainable.models.protocol import Model, State, joined
from trainable.training.batches import Batch, Forks


def each_row(model: Model, state: State, words: Tensor) -> Tensor:
    """The log-probability that each row's word comes next."""
    return model.log_probs(state, torch.arange(len(words), device=words.device), words)


def token_log_probs(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    """Of each target, (tokens,), and of each contrast in a target's place, (pairs,)."""
    return _picked(model, model.read(model.start(batch.inputs), batch.text), batch)


def smoothed_log_probs(model: Model, batch: Batch, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """The same, and in each target's place the mean over the first so many words, (tokens,)."""
    states = model.read(model.start(batch.inputs), batch.text)
    every = model.logits(states).float().log_softmax(1)
    return *_picked(model, states, batch), every[:, :words].mean(1)


def _picked(model: Model, states: State, batch: Batch) -> tuple[Tensor, Tensor]:
    tokens = len(batch.targets)
    rows = torch.cat([torch.arange(tokens, device=batch.targets.device), batch.positions])
    picked = model.log_probs(states, rows, torch.cat([batch.targets, batch.contrasts]))
    return picked[:tokens], picked[tokens:]


def ending_log_probs(model: Model, forks: Forks) -> tuple[Tensor, Tensor]:
    """Of each gold ending and of its twin, each (pairs,).

    The shared prefix cancels from their difference, so it is read once and never scored.
    """
    fork = model.read(model.start(forks.inputs), forks.prefixes).take(forks.fork_rows)
    states = model.read(fork, forks.endings)
    words = torch.cat([forks.terms, forks.targets])
    picked = each_row(model, joined([fork, states]), words) * (words != PADDING)
    endings = len(forks.terms)
    gold, twin = picked[:endings].index_add(0, forks.endings.rows, picked[endings:]).chunk(2)
    return gold, twin
