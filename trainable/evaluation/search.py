"""Greedy decoding, sampling and beam search. A sentence leaves the batch as soon as it ends."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from trainable.corpus.prepared import Floats, Indices
from trainable.settings import Sampling
from trainable.training.packing import upload


class StepDecoder(Protocol):
    """A model that has been given some inputs, and reads its own tokens one step at a time."""

    count: int
    """Of the inputs."""
    end: int
    """The token that ends a text."""

    def start(self) -> Tensor:
        """(inputs, words): the logits of the first token."""

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        """Likewise after these rows of the last logits have each read a token. Rows may repeat."""


class Penalised(StepDecoder):
    def __init__(self, reader: StepDecoder, stops: list[int], penalty: float) -> None:
        self.count = reader.count
        self.end = reader.end
        self._reader = reader
        self._stops = stops
        self._penalty = penalty

    def start(self) -> Tensor:
        logits = self._reader.start()
        penalties = np.zeros(logits.shape[1], np.float32)
        penalties[self._stops] = self._penalty
        self._penalties = upload(penalties, logits.device)
        return logits.float() - self._penalties

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        return self._reader.step(rows, tokens).float() - self._penalties


class Hypothesis(NamedTuple):
    log_probability: float
    words: list[int]
    """Without the end."""


def greedy(reader: StepDecoder, max_tokens: int) -> list[list[int]]:
    """Each input's sentence, without its end."""
    return _written(reader, max_tokens, lambda logits, sentences, step: _argmax(logits))


def sample(reader: StepDecoder, sampling: Sampling, draws: Floats) -> list[list[int]]:
    """draws: (inputs, most tokens), from 0 to 1. So no sentence depends on the others."""

    def choose(logits: Tensor, sentences: Indices, step: int) -> Indices:
        chances = (logits.float() / (sampling.temperature or 1)).softmax(1)
        chances, words = chances.sort(dim=1, descending=True, stable=True)
        if sampling.top_p:
            chances = chances * (chances.cumsum(1) - chances < sampling.top_p)
        totals = chances.cumsum(1)
        drawn = upload(draws[sentences, step, None].astype(np.float32), logits.device)
        places = (totals < drawn * totals[:, -1:]).sum(1, keepdim=True)
        return words.gather(1, places)[:, 0].cpu().numpy()

    return _written(reader, draws.shape[1], choose)


def _written(
    reader: StepDecoder, max_tokens: int, choose: Callable[[Tensor, Indices, int], Indices]
) -> list[list[int]]:
    count = reader.count
    outputs = np.empty((count, max_tokens), np.int64)
    lengths = np.zeros(count, np.int64)
    sentences = rows = tokens = np.arange(count)
    for step in range(max_tokens):
        chosen = choose(reader.step(rows, tokens) if step else reader.start(), sentences, step)
        rows = np.flatnonzero(chosen != reader.end)
        sentences = sentences[rows]
        tokens = chosen[rows]
        if not len(rows):
            break
        outputs[sentences, step], lengths[sentences] = tokens, step + 1
    return [output[:length].tolist() for output, length in zip(outputs, lengths, strict=True)]


def beam_search(
    reader: StepDecoder,
    max_tokens: int,
    width: int,
    wanted: int = 1,
) -> list[list[Hypothesis]]:
    """For each row, the `wanted` likeliest sentences that a beam finds, the likeliest first."""
    count = reader.count
    end = reader.end
    found: list[list[Hypothesis]] = [[] for _ in range(count)]
    to_beat = np.full(count, -np.inf)
    # The open hypotheses, grouped by the input that each describes.
    owners = rows = np.arange(count)
    scores = np.zeros(count)
    histories = np.empty((count, 0), np.int64)
    for step in range(max_tokens):
        logits = reader.step(rows, histories[:, -1]) if step else reader.start()
        top = logits.float().log_softmax(1)
        gains, words = (each.cpu().numpy() for each in top.topk(min(width, top.shape[1])))
        totals = (scores[:, None] + gains).ravel()
        parents = np.repeat(np.arange(len(rows)), words.shape[1])
        order = np.lexsort((-totals, owners[parents]))
        grouped = owners[parents[order]]
        kept = order[np.arange(len(order)) - np.searchsorted(grouped, grouped) < width]
        rows = parents[kept]
        scores = totals[kept]
        tokens = words.ravel()[kept]
        owners = owners[rows]
        histories = np.column_stack([histories[rows], tokens])

        for row in np.flatnonzero((tokens == end) | (step == max_tokens - 1)):
            if scores[row] > to_beat[owners[row]]:
                own = found[owners[row]]
                sentence = [word for word in histories[row].tolist() if word != end]
                own.append(Hypothesis(float(scores[row]), sentence))
                own[:] = sorted(own, key=lambda each: -each.log_probability)[:wanted]
                to_beat[owners[row]] = own[-1].log_probability if len(own) == wanted else -np.inf
        # Each token lowers a score, so what has fallen behind enough finished sentences has lost.
        live = (tokens != end) & (scores > to_beat[owners])
        rows = rows[live]
        scores = scores[live]
        owners = owners[live]
        histories = histories[live]
        if not len(rows):
            break
    return found


def _argmax(logits: Tensor) -> Indices:
    # On a CPU, NumPy's is vectorised and torch's is not.
    if logits.device.type == "cpu":
        return np.asarray(logits.float().numpy().argmax(1))
    return logits.argmax(1).cpu().numpy()
