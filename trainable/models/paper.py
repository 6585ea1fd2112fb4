"""The model of section 2.2.1: the encoded inputs start an LSTM, which has no attention."""

from collections.abc import Iterable
from itertools import groupby, pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from trainable.models.kernels.layers import Linear, dense, sum_rows, uniform
from trainable.models.kernels.lstm import unroll
from trainable.models.kernels.softmax import picked_log_probs
from trainable.models.protocol import Inputs, Shape, State, Text
from trainable.settings import ModelSettings

HOURS = 24


class MLPs(nn.Module):
    """Independent MLPs for inputs of one width, run as three batched products."""

    def __init__(self, count: int, sizes: list[int]) -> None:
        super().__init__()
        self.count = count
        self.columns = count * sizes[0]
        self.layers = nn.ModuleList(Linear(a, b, count) for a, b in pairwise(sizes))

    def forward(self, features: Tensor) -> Tensor:
        """features: (rows, count × width). Returns (rows, count × output size)."""
        values: Tensor = features.unflatten(1, (self.count, -1)).transpose(0, 1)
        for layer in self.layers:
            values = layer(values, tanh=True)
        return values.transpose(0, 1).flatten(1)


class Encoder(nn.Module):
    def __init__(self, widths: Iterable[int], settings: ModelSettings) -> None:
        super().__init__()
        sizes = [settings.encoder_hidden, settings.encoder_hidden, settings.encoder_output]
        groups = []
        for width, equal_widths in groupby(widths):
            groups.append(MLPs(len(list(equal_widths)), [width, *sizes]))
        self.groups = nn.ModuleList(groups)
        self.columns = [group.columns for group in groups]
        encoded = sum(group.count for group in groups) * settings.encoder_output
        self.merge = Linear(encoded, settings.hidden)

    def forward(self, features: Tensor) -> Tensor:
        """features: (rows, the inputs end to end). Returns (rows, hidden)."""
        parts = zip(self.groups, features.split(self.columns, dim=1), strict=True)
        merged: Tensor = self.merge(torch.cat([mlps(part) for mlps, part in parts], dim=1))
        return merged


class EncoderDecoder(nn.Module):
    """The paper's model. A state's memory is each input's hour."""

    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.hidden
        gates = 4 * settings.hidden
        words = shape.words
        self.encoder = Encoder(shape.inputs.values(), settings)
        self.words = nn.Parameter(torch.randn(words, settings.word_embedding))
        self.word_weight = uniform((settings.word_embedding, gates), width)
        self.uses_hours = shape.has_hours and settings.hour_embedding > 0
        if self.uses_hours:
            self.hours = nn.Parameter(torch.randn(HOURS, settings.hour_embedding))
            self.hour_weight = uniform((settings.hour_embedding, gates), width)
        self.hidden_weight = uniform((width, gates), width)
        # Two, as in nn.LSTM. One would be as expressive, but Adam would move it half as fast.
        self.biases = uniform((2, gates), width)
        self.output = Linear(width, words)

    def start(self, inputs: Inputs) -> State:
        hidden = self.encoder(inputs.features).float()
        if inputs.dropout is not None:
            hidden = hidden * inputs.dropout
        return State.first(hidden, memory=inputs.hours)

    def read(self, state: State, text: Text) -> State:
        # Words and hours repeat within a batch, so each distinct one is projected only once.
        table = dense(embedding(text.words, self.words), self.word_weight, self.biases.sum(0)[None])
        origins = state.origins[text.rows]
        terms = [text.tokens]
        if self.uses_hours:
            table = torch.cat([table, self.hours @ self.hour_weight])
            terms.append(state.memory[origins] + len(text.words))
        drive = sum_rows(table, torch.stack(terms, 1))
        first = state.take(text.rows[: text.sizes[0]])
        hidden, cell = unroll(drive, first.hidden, first.cell, self.hidden_weight, text.sizes)
        return State(hidden, cell, origins, state.memory)

    def logits(self, state: State) -> Tensor:
        scores: Tensor = self.output(state.hidden)
        return scores

    def log_probs(self, state: State, rows: Tensor, words: Tensor) -> Tensor:
        return picked_log_probs(state.hidden, self.output.weight, self.output.bias, rows, words)
