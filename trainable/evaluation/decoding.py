"""Greedy decoding and beam search. A sentence leaves the batch as soon as it ends."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.payload import Payload
from trainable.corpus.prepared import Indices, Split
from trainable.corpus.vocabulary import END, START, Vocabulary
from trainable.metrics.text import SENTENCE_ENDS, Tokens
from trainable.models.kernels.stacked import rounded_up
from trainable.models.protocol import Model, State
from trainable.settings import Decoding
from trainable.training.packing import InputTable, as_text, upload

CPU_ROWS_AT_ONCE, GPU_ROWS_AT_ONCE = 320, 4_096


class Hypothesis(NamedTuple):
    log_probability: float
    words: list[int]
    """Without END."""


def advance(model: Model, state: State, rows: Indices, tokens: Indices) -> State:
    """Read one token into each of these rows of the state, and drop the others.

    The result may end in spare rows, which mean nothing.
    """
    rows, tokens = (np.resize(each, rounded_up(len(rows))) for each in (rows, tokens))
    return model.read(state, as_text(tokens, rows, [len(rows)], state.origins.device))


def greedy(
    model: Model, state: State, max_tokens: int, penalties: Tensor | None = None
) -> list[list[int]]:
    """The sentence, without END, for each row of a starting state.

    penalties: (words,), taken off the logits.
    """
    count = len(state.origins)
    outputs, lengths = np.empty((count, max_tokens), np.int64), np.zeros(count, np.int64)
    sentences = rows = np.arange(count)
    tokens = np.full(count, START)
    for step in range(max_tokens):
        state = advance(model, state, rows, tokens)
        best = _argmax(_logits(model, state, len(rows), penalties))
        rows = np.flatnonzero(best != END)
        sentences, tokens = sentences[rows], best[rows]
        if not len(rows):
            break
        outputs[sentences, step], lengths[sentences] = tokens, step + 1
    return [output[:length].tolist() for output, length in zip(outputs, lengths, strict=True)]


def beam_search(
    model: Model,
    state: State,
    max_tokens: int,
    width: int,
    wanted: int = 1,
    penalties: Tensor | None = None,
) -> list[list[Hypothesis]]:
    """For each row, the `wanted` likeliest sentences that a beam finds, the likeliest first."""
    count = len(state.origins)
    found: list[list[Hypothesis]] = [[] for _ in range(count)]
    to_beat = np.full(count, -np.inf)
    # The open hypotheses, grouped by the input that each describes.
    owners = rows = np.arange(count)
    scores, histories = np.zeros(count), np.full((count, 1), START)
    for step in range(max_tokens):
        state = advance(model, state, rows, histories[:, -1])
        top = _logits(model, state, len(rows), penalties).float().log_softmax(1)
        gains, words = (each.cpu().numpy() for each in top.topk(min(width, top.shape[1])))
        totals = (scores[:, None] + gains).ravel()
        parents = np.repeat(np.arange(len(rows)), words.shape[1])
        order = np.lexsort((-totals, owners[parents]))
        grouped = owners[parents[order]]
        kept = order[np.arange(len(order)) - np.searchsorted(grouped, grouped) < width]
        rows, scores, tokens = parents[kept], totals[kept], words.ravel()[kept]
        owners, histories = owners[rows], np.column_stack([histories[rows], tokens])

        for row in np.flatnonzero((tokens == END) | (step == max_tokens - 1)):
            if scores[row] > to_beat[owners[row]]:
                own = found[owners[row]]
                sentence = [word for word in histories[row, 1:].tolist() if word != END]
                own.append(Hypothesis(float(scores[row]), sentence))
                own[:] = sorted(own, key=lambda each: -each.log_probability)[:wanted]
                to_beat[owners[row]] = own[-1].log_probability if len(own) == wanted else -np.inf
        # Each token lowers a score, so what has fallen behind enough finished sentences has lost.
        live = (tokens != END) & (scores > to_beat[owners])
        rows, scores, owners, histories = rows[live], scores[live], owners[live], histories[live]
        if not len(rows):
            break
    return found


def _logits(model: Model, state: State, rows: int, penalties: Tensor | None) -> Tensor:
    logits = model.logits(state)[:rows]
    return logits if penalties is None else logits.float() - penalties


def _argmax(logits: Tensor) -> Indices:
    # On a CPU, NumPy's is vectorised and torch's is not.
    if logits.device.type == "cpu":
        return np.asarray(logits.float().numpy().argmax(1))
    return logits.argmax(1).cpu().numpy()


class Decoder:
    def __init__(
        self,
        vocabulary: Vocabulary,
        max_tokens: int,
        decoding: Decoding,
        payload: Payload,
        lexicon: dict[str, Any] | None,
    ) -> None:
        self._vocabulary, self._max_tokens, self._decoding = vocabulary, max_tokens, decoding
        self._count_faults = payload.fault_counter(lexicon) if decoding.rerank else None

    def parts(self, split: Split, device: str) -> list[slice]:
        """The inputs to take together. Rounding depends on them, so they are always the same."""
        rows = CPU_ROWS_AT_ONCE if device == "cpu" else GPU_ROWS_AT_ONCE
        size = max(1, rows // self._decoding.beam)
        return [slice(start, start + size) for start in range(0, len(split.ids), size)]

    def __call__(self, model: Model, start: State, split: Split, part: slice) -> list[Tokens]:
        beam, places = self._decoding.beam, range(len(split.ids))[part]
        longest, penalties = self._max_tokens, self._penalties(start.origins.device)
        if beam == 1:
            written = zip(greedy(model, start, longest, penalties), places, strict=True)
            return [self._vocabulary.spell(words, split, index) for words, index in written]
        wanted = beam if self._decoding.rerank or self._decoding.length_penalty else 1
        found = zip(
            beam_search(model, start, longest, beam, wanted, penalties), places, strict=True
        )
        return [self._best(hypotheses, split, index) for hypotheses, index in found]

    @torch.inference_mode()
    def whole(self, model: Model, split: Split, device: torch.device) -> list[Tokens]:
        table, outputs = InputTable(self._vocabulary.encode_inputs(split), device), []
        for part in self.parts(split, device.type):
            start = model.start(table.take(np.arange(len(split.ids))[part]))
            outputs += self(model, start, split, part)
        return outputs

    def _penalties(self, device: torch.device) -> Tensor | None:
        if not self._decoding.stop_penalty:
            return None
        ids, penalties = self._vocabulary.ids, np.zeros(len(self._vocabulary), np.float32)
        # Every mark that ends a sentence, or the model would only stop with another.
        stops = [END, *(ids[mark] for mark in SENTENCE_ENDS if mark in ids)]
        penalties[stops] = self._decoding.stop_penalty
        return upload(penalties, device)

    def _best(self, hypotheses: list[Hypothesis], split: Split, index: int) -> Tokens:
        """The one with the fewest fact errors, if those count, and then the likeliest."""

        def faults(hypothesis: Hypothesis) -> tuple[int, float, Tokens]:
            tokens = self._vocabulary.spell(hypothesis.words, split, index)
            errors = self._count_faults(split, index, tokens) if self._count_faults else 0
            length = (len(hypothesis.words) + 1) ** self._decoding.length_penalty
            return errors, -hypothesis.log_probability / length, tokens

        return min(map(faults, hypotheses), key=lambda each: each[:2], default=(0, 0, ()))[2]
