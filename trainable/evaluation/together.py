"""Scoring a cohort's trials in one pass, as a GPU should.

The pass runs under `vmap`, so it is written for one model. It looks at its results only every few
tokens, since the host must then wait for the device, and drops a row once no trial needs it.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import END, START
from trainable.models.protocol import Model, State, Text
from trainable.training.device import is_asynchronous
from trainable.training.packing import upload

STEPS_BETWEEN_WAITS = 8


def download(values: Tensor) -> NDArray[Any]:
    """(trials, ...): the values of every trial under `vmap`, or outside it those of the one."""
    if not is_asynchronous(values.device):  # There trials are scored one by one.
        return values.numpy()[None]
    stacked: Tensor = _EveryTrial.apply(values)  # type: ignore[no-untyped-call]
    return stacked.cpu().numpy()


class _EveryTrial(torch.autograd.Function):
    """Brings the dimension that `vmap` hides into view."""

    @staticmethod
    def forward(values: Tensor) -> Tensor:
        return values[None]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, dims: tuple[int], values: Tensor) -> tuple[Tensor, None]:
        return values.movedim(dims[0], 0), None


def greedy_together(model: Model, state: State, max_tokens: int) -> list[list[list[int]]]:
    """For each trial, each input's greedy sentence, without the token that ends it."""
    device = state.origins.device
    count = len(state.origins)
    sentences = np.arange(count)
    words = torch.full((count,), START, device=device)
    stretches = []
    has_ended = np.zeros((1, count), bool)  # (trials, sentences)
    for step in range(0, max_tokens, STEPS_BETWEEN_WAITS):
        rows = torch.arange(len(sentences), device=device)
        chosen = []
        for _ in range(min(STEPS_BETWEEN_WAITS, max_tokens - step)):
            state = model.read(state, Text(words, rows, rows, [len(sentences)]))
            words = model.logits(state).argmax(1)
            chosen.append(words)
        tokens = download(torch.stack(chosen, 1))  # (trials, sentences, steps)
        stretch = np.full((len(tokens), count, len(chosen)), END)
        stretch[:, sentences] = tokens
        stretches.append(stretch)

        has_ended = has_ended | (tokens == END).any(2)
        live = np.flatnonzero(~has_ended.all(0))
        if not len(live):
            break
        sentences = sentences[live]
        has_ended = has_ended[:, live]
        kept = upload(live, device)
        state = state.take(kept)
        words = words[kept]
    return [_up_to_the_end(outputs) for outputs in np.concatenate(stretches, 2)]


def _up_to_the_end(outputs: Indices) -> list[list[int]]:
    """outputs: (sentences, steps). What follows a sentence's END means nothing."""
    is_word = np.logical_and.accumulate(outputs != END, axis=1)
    words = outputs[is_word].tolist()
    ends = is_word.sum(1).cumsum().tolist()
    return [words[start:end] for start, end in zip([0, *ends], ends, strict=False)]
