"""The model of section 2.2.1: the encoded inputs start an LSTM, which has no attention."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from trainable.models.encoder import Encoder
from trainable.models.layers import Linear, dense, sum_rows, uniform
from trainable.models.lstm import unroll
from trainable.models.softmax import picked_log_probs
from trainable.settings import ModelSettings

HOURS = 24


class Inputs(NamedTuple):
    features: Tensor  # (rows, the named inputs end to end)
    hours: Tensor  # (rows,)
    dropout: Tensor | None = None
    """(rows, hidden): 0 or 1 / (1 - rate). Drawn outside, so every device gets the same mask."""


class Text(NamedTuple):
    """Packed tokens: every sentence's first, then every second, and so on, longest first."""

    words: Tensor  # (distinct words,)
    tokens: Tensor  # (tokens,) positions in `words`
    rows: Tensor  # (tokens,) the row of the state that each continues
    sizes: list[int]  # (steps,) sentences still running


class State(NamedTuple):
    hidden: Tensor  # (rows, hidden)
    cell: Tensor  # (rows, hidden)
    hours: Tensor  # (rows,)

    def take(self, rows: Tensor) -> "State":
        # Under vmap, `embedding` copies whole rows, where `index_select` gathers each element.
        return State(embedding(rows, self.hidden), embedding(rows, self.cell), self.hours[rows])


class Decoder(Protocol):
    """All that the losses, the scoring and the search ask of a model."""

    def start(self, inputs: Inputs) -> State:
        """The state before any token, a row for each input."""

    def read(self, state: State, text: Text) -> State:
        """The state after each token of the text, a row for each."""

    def logits(self, hidden: Tensor) -> Tensor:
        """(rows, words): scores of the token that comes next."""

    def log_probs(self, hidden: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """(picks,), fp32: the log-probability that each of `words` comes after its row."""


class EncoderDecoder(nn.Module):
    def __init__(
        self,
        widths: Iterable[int],
        words: int,
        settings: ModelSettings,
        random: torch.Generator,
        *,
        has_hours: bool,
    ) -> None:
        super().__init__()
        width, gates = settings.hidden, 4 * settings.hidden
        self.encoder = Encoder(widths, settings, random)
        self.words = nn.Parameter(torch.randn(words, settings.word_embedding, generator=random))
        self.word_weight = uniform((settings.word_embedding, gates), width, random)
        self.uses_hours = has_hours and settings.hour_embedding > 0
        if self.uses_hours:
            self.hours = nn.Parameter(torch.randn(HOURS, settings.hour_embedding, generator=random))
            self.hour_weight = uniform((settings.hour_embedding, gates), width, random)
        self.hidden_weight = uniform((width, gates), width, random)
        # Two, as in nn.LSTM. One would be as expressive, but Adam would move it half as fast.
        self.biases = uniform((2, gates), width, random)
        self.output = Linear(width, words, random)

    def start(self, inputs: Inputs) -> State:
        hidden = self.encoder(inputs.features).float()
        if inputs.dropout is not None:
            hidden = hidden * inputs.dropout
        return State(hidden, torch.zeros_like(hidden), inputs.hours)

    def read(self, state: State, text: Text) -> State:
        # Words and hours repeat within a batch, so each distinct one is projected only once.
        table = dense(embedding(text.words, self.words), self.word_weight, self.biases.sum(0)[None])
        hours, terms = state.hours[text.rows], [text.tokens]
        if self.uses_hours:
            table = torch.cat([table, self.hours @ self.hour_weight])
            terms.append(hours + len(text.words))
        drive = sum_rows(table, torch.stack(terms, 1))
        first = state.take(text.rows[: text.sizes[0]])
        hidden, cell = unroll(drive, first.hidden, first.cell, self.hidden_weight, text.sizes)
        return State(hidden, cell, hours)

    def logits(self, hidden: Tensor) -> Tensor:
        scores: Tensor = self.output(hidden)
        return scores

    def log_probs(self, hidden: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        return picked_log_probs(hidden, self.output.weight, self.output.bias, rows, words)
