"""Index arithmetic on the host: spans of tokens in packed order."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import EncodedInputs
from trainable.models.kernels.stacked import rounded_up
from trainable.models.protocol import Inputs, Text

BUCKET_STEPS = 4


class Packing(NamedTuple):
    """Spans of different lengths laid out step by step, longest first."""

    spans: Indices  # (tokens,) which span each packed token belongs to
    steps: Indices  # (tokens,) how far into its span it is; padding repeats the last
    sizes: list[int]  # (steps,) spans still running
    places: Indices  # (spans, steps) the inverse: each token's packed position
    is_padding: NDArray[np.bool_]  # (tokens,)


def pack(lengths: Indices, *, bucketed: bool = False) -> Packing:
    """Packs spans of these lengths. If bucketed, all are padded to one of a few lengths.

    >>> pack(np.array([1, 3, 2])).spans.tolist()
    [1, 2, 0, 1, 2, 1]
    >>> pack(np.array([1, 3, 2]), bucketed=True).sizes
    [3, 3, 3, 3]
    """
    room = lengths
    if bucketed:
        room = np.full_like(lengths, _bucket_size(lengths.max()))
    order = np.argsort(-room, kind="stable")
    running = np.arange(room.max())[:, None] < room[order]
    steps, ranks = running.nonzero()
    spans = order[ranks]
    places = np.full(running.T.shape, -1)
    places[spans, steps] = np.arange(len(steps))
    last = lengths[spans] - 1
    sizes = running.sum(axis=1).tolist()
    return Packing(spans, np.minimum(steps, last), sizes, places, steps > last)


def _bucket_size(length: int) -> int:
    return math.ceil(length / BUCKET_STEPS) * BUCKET_STEPS


def matches(wanted: Indices, ascending: Indices) -> tuple[Indices, Indices]:
    """Every pair of positions at which the two hold the same number, in the order of `wanted`.

    >>> [each.tolist() for each in matches(np.array([7, 5, 3]), np.array([3, 7, 7]))]
    [[0, 0, 2], [1, 2, 0]]
    """
    firsts = np.searchsorted(ascending, wanted)
    counts = np.searchsorted(ascending, wanted, "right") - firsts
    in_wanted = np.repeat(np.arange(len(wanted)), counts)
    matches_before = np.cumsum(counts) - counts
    nth_match = np.arange(len(in_wanted)) - matches_before[in_wanted]
    return in_wanted, firsts[in_wanted] + nth_match


def upload(array: NDArray[np.generic], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    if device.type == "cpu":
        return tensor
    # From memory that is not pinned, a copy may wait for the GPU's queue to empty.
    return tensor.pin_memory().to(device, non_blocking=True)


class InputTable:
    """A split's inputs, kept on the device."""

    def __init__(self, inputs: EncodedInputs, device: torch.device) -> None:
        self._features = upload(inputs.features, device)
        self._hours = upload(inputs.hours, device)
        self._widths = inputs.widths

    def take(self, rows: Indices) -> Inputs:
        features = self._features
        chosen = upload(rows, self._hours.device)
        if self._widths is not None:
            # They are padded to the widest of these, and not to the widest of all.
            features = features[:, : _bucket_size(self._widths[rows].max())]
        return Inputs(features.index_select(0, chosen), self._hours.index_select(0, chosen))


def as_text(
    tokens: Indices,
    rows: Indices,
    sizes: list[int],
    device: torch.device,
    *,
    bucketed: bool = False,
) -> Text:
    """Packed tokens on the device. Unless bucketed, each distinct word is listed only once."""
    if bucketed:
        words = tokens
        positions = np.arange(len(tokens))
    else:
        words, positions = np.unique(tokens, return_inverse=True)
        words = np.resize(words, rounded_up(len(words)))
    return Text(upload(words, device), upload(positions, device), upload(rows, device), sizes)
