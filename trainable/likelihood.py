"""The log-probabilities that the losses compare, for one model. All are fp32."""

import torch
from torch import Tensor

from trainable.batches import Batch, Forks
from trainable.models.model import Decoder


def next_token(model: Decoder, hidden: Tensor) -> Tensor:
    """(rows, words): the log-probability of each word coming next."""
    return model.logits(hidden).log_softmax(-1, dtype=torch.float32)


def pick(log_probs: Tensor, words: Tensor) -> Tensor:
    """One word's log-probability from each row."""
    return log_probs.gather(1, words[:, None]).squeeze(1)


def token_log_probs(model: Decoder, batch: Batch) -> tuple[Tensor, Tensor]:
    """Of each target, (tokens,), and of each contrast in a target's place, (pairs,)."""
    states = model.read(model.start(batch.inputs), batch.text)
    log_probs = next_token(model, states.hidden)
    tokens, words = log_probs.shape
    # One gather for both, since the gradient of each would fill a whole (tokens, words) matrix.
    gold = torch.arange(tokens, device=batch.targets.device) * words + batch.targets
    contrast = batch.positions * words + batch.contrasts
    picked = log_probs.flatten().index_select(0, torch.cat([gold, contrast]))
    return picked[:tokens], picked[tokens:]


def ending_log_probs(model: Decoder, forks: Forks) -> tuple[Tensor, Tensor]:
    """Of each gold ending and of its twin, each (pairs,).

    The shared prefix cancels from their difference, so it is read once and never scored.
    """
    fork = model.read(model.start(forks.inputs), forks.prefixes).take(forks.fork_rows)
    states = model.read(fork, forks.endings)
    log_probs = next_token(model, torch.cat([fork.hidden, states.hidden]))
    picked = pick(log_probs, torch.cat([forks.terms, forks.targets]))
    endings = len(forks.terms)
    gold, twin = picked[:endings].index_add(0, forks.endings.rows, picked[endings:]).chunk(2)
    return gold, twin
