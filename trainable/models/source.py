"""The encoder of records: a bidirectional LSTM over their words, each with its field."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from trainable.corpus.vocabulary import UNKNOWN
from trainable.models.kernels.layers import dense, uniform
from trainable.models.kernels.lstm import unroll


class Source(NamedTuple):
    """Each is (inputs, source tokens), as `RecordVocabulary` lays them out."""

    fields: Tensor
    """0 is padding."""
    words: Tensor
    facts: Tensor
    """Equal for the words of one value."""


def as_known(words: Tensor, known: int) -> Tensor:
    """A word that can only be copied is UNKNOWN to an embedding and to the softmax."""
    return words.where(words < known, UNKNOWN)


class Direction(nn.Module):
    """One direction of the LSTM."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.input_weight = uniform((inputs, 4 * width), width)
        self.hidden_weight = uniform((width, 4 * width), width)
        self.bias = uniform((1, 4 * width), width)

    def forward(self, tokens: Tensor, order: Tensor) -> Tensor:
        """Read the rows of `tokens` in this order, (steps, inputs). Returns a row for each."""
        steps, rows = order.shape
        width = len(self.hidden_weight)
        drive = dense(embedding(order.flatten(), tokens), self.input_weight, self.bias)
        zeros = torch.zeros(rows, width, device=order.device)
        return unroll(drive, zeros, zeros, self.hidden_weight, [rows] * steps)[0]


class SourceEncoder(nn.Module):
    def __init__(self, words: int, fields: int, size: int, width: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(words, size) / 2)
        self.fields = nn.Parameter(torch.randn(fields + 1, size) / 2)
        half = math.ceil(width / 2)
        self.onward = Direction(size, half)
        self.backward = Direction(size, half)
        self.width = size + 2 * half

    def forward(self, source: Source) -> Tensor:
        """(inputs, source tokens, `self.width`): each token's embedding and its two states."""
        rows, steps = source.words.shape
        device = source.words.device
        words = as_known(source.words, len(self.words)).T
        fields = source.fields.T
        tokens = (embedding(words, self.words) + embedding(fields, self.fields)).flatten(0, 1)
        onward = torch.arange(steps * rows, device=device).view(steps, rows)
        # Each record is reversed within its own length, so that padding comes last both ways.
        lengths = (fields > 0).sum(0)
        mirror = (lengths - 1 - torch.arange(steps, device=device)[:, None]) % steps
        backward = onward.gather(0, mirror)
        behind = embedding(backward.flatten(), self.backward(tokens, backward))
        states = torch.cat([tokens, self.onward(tokens, onward), behind], 1)
        return states.view(steps, rows, -1).transpose(0, 1)
