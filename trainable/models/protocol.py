"""All that the losses, the scoring and the search ask of a model."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from trainable.corpus.vocabulary import Shape as Shape


class Inputs(NamedTuple):
    features: Tensor
    """(rows, the named inputs end to end), or for records (rows, source tokens, 3)."""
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
    """Where some sentences have come to. Rows are dropped and repeated as sentences end or fork."""

    hidden: Tensor  # (rows, any width)
    cell: Tensor  # (rows, any width)
    origins: Tensor  # (rows,) the row of the inputs that each describes
    memory: Any = None
    """Whatever the model keeps for each input. It is never reordered, so index it by `origins`."""

    @classmethod
    def first(cls, hidden: Tensor, cell: Tensor | None = None, memory: Any = None) -> "State":
        """The state before any token, with a row for each input. The cell defaults to zeros."""
        origins = torch.arange(len(hidden), device=hidden.device)
        return cls(hidden, torch.zeros_like(hidden) if cell is None else cell, origins, memory)

    def take(self, rows: Tensor) -> "State":
        # Under vmap, `embedding` copies whole rows, where `index_select` gathers each element.
        hidden = embedding(rows, self.hidden)
        cell = embedding(rows, self.cell)
        return State(hidden, cell, self.origins[rows], self.memory)


def joined(states: list[State]) -> State:
    """The rows of states that share their memory."""
    hidden = torch.cat([state.hidden for state in states])
    cell = torch.cat([state.cell for state in states])
    origins = torch.cat([state.origins for state in states])
    return State(hidden, cell, origins, states[0].memory)


@runtime_checkable
class Model(Protocol):
    """An nn.Module for one trial, made from a `Shape` and the `ModelSettings`."""

    def start(self, inputs: Inputs) -> State:
        """The state before any token, a row for each input."""

    def read(self, state: State, text: Text) -> State:
        """The state after each token of the text, a row for each."""

    def logits(self, state: State) -> Tensor:
        """(rows, words): scores of the token that comes next."""

    def log_probs(self, state: State, rows: Tensor, words: Tensor) -> Tensor:
        """(picks,), fp32: the log-probability that each of `words` comes after its row."""


class Stepwise(nn.Module):
    """A `Model` that reads one token at a time. A subclass has `start`, `step` and `logits`."""

    def step(self, state: State, words: Tensor) -> State:
        """The state after each row has read its word. words: (rows,)."""
        raise NotImplementedError("a Stepwise model needs a step(state, words)")

    def logits(self, state: State) -> Tensor:
        raise NotImplementedError("a Stepwise model needs a logits(state)")

    def read(self, state: State, text: Text) -> State:
        state = state.take(text.rows[: text.sizes[0]])
        states = []
        for words in text.words[text.tokens].split(text.sizes):
            rows = len(words)  # The longest sentences come first, so these are still running.
            running = State(
                state.hidden[:rows], state.cell[:rows], state.origins[:rows], state.memory
            )
            state = self.step(running, words)
            states.append(state)
        return joined(states)

    def log_probs(self, state: State, rows: Tensor, words: Tensor) -> Tensor:
        return self.logits(state).float().log_softmax(1)[rows, words]
