"""Index arithmetic on the host: spans of tokens in packed order, and their crucial terms."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import UNKNOWN
from trainable.models.kernels import rounded_up
from trainable.models.model import Text


class Packing(NamedTuple):
    """Spans of different lengths laid out step by step with no padding, longest first."""

    spans: Indices  # (tokens,) which span each packed token belongs to
    steps: Indices  # (tokens,) how far into its span it is
    sizes: list[int]  # (steps,) spans still running
    places: Indices  # (spans, steps) the inverse: each token's packed position


def pack(lengths: Indices) -> Packing:
    """
    >>> pack(np.array([1, 3, 2])).spans.tolist()
    [1, 2, 0, 1, 2, 1]
    """
    order = np.argsort(-lengths, kind="stable")
    running = np.arange(lengths.max())[:, None] < lengths[order]
    steps, ranks = running.nonzero()
    places = np.full(running.T.shape, -1)
    places[order[ranks], steps] = np.arange(len(steps))
    return Packing(order[ranks], steps, running.sum(axis=1).tolist(), places)


def substitutions(tokens: Indices, contrasts: Indices) -> tuple[Indices, Indices]:
    """Every (position in `tokens`, contrast of the term there), in order of position."""
    candidates = contrasts[tokens]
    positions, columns = (candidates != UNKNOWN).nonzero()
    return positions, candidates[positions, columns]


def upload(array: NDArray[np.generic], device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device, non_blocking=True)


def as_text(tokens: Indices, rows: Indices, sizes: list[int], device: torch.device) -> Text:
    words, positions = np.unique(tokens, return_inverse=True)
    words = np.resize(words, rounded_up(len(words)))
    return Text(upload(words, device), upload(positions, device), upload(rows, device), sizes)
