"""The log-probabilities that a loss reads, from all the logits at once or a piece at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from trainable.corpus.prepared import Indices
from trainable.training.packing import upload


class LogProbs(NamedTuple):
    """In fp32."""

    picked: Tensor
    """(picks,)"""
    uniform: Tensor | None
    """(tokens,): the mean over all words, if label smoothing asks for it."""


def picked_from(logits: Tensor, picks: Indices, *, with_uniform: bool) -> LogProbs:
    """logits: (tokens, words). picks: (2, picks), the token and the word of each."""
    log_probs = logits.log_softmax(1, dtype=torch.float32)
    rows, words = upload(picks, logits.device)
    return LogProbs(log_probs[rows, words], log_probs.mean(1) if with_uniform else None)


def picked_in_pieces(
    output_layer: nn.Module, states: Tensor, picks: Indices, size: int, *, with_uniform: bool
) -> LogProbs:
    """Like `picked_from`, but only `size` tokens' logits exist at a time, in either pass.

    states: (tokens, width), for the output layer.
    """

    def pick(piece: Tensor, own_picks: Indices) -> LogProbs:
        return picked_from(output_layer(piece), own_picks, with_uniform=with_uniform)

    rows, words = picks
    found = []
    order = []
    for number, piece in enumerate(states.split(size)):
        own = np.flatnonzero(rows // size == number)
        own_picks = np.stack([rows[own] % size, words[own]])
        found.append(checkpoint(pick, piece, own_picks, use_reentrant=False))
        order.append(own)
    places = upload(np.argsort(np.concatenate(order)), states.device)
    picked = torch.cat([each.picked for each in found])[places]
    uniform = torch.cat([each.uniform for each in found]) if with_uniform else None
    return LogProbs(picked, uniform)
