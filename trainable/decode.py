"""Greedy decoding. A sentence leaves the batch as soon as it ends."""

import numpy as np
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import END, START
from trainable.models.kernels import rounded_up
from trainable.models.model import Decoder, State
from trainable.packing import as_text


def advance(model: Decoder, state: State, rows: Indices, tokens: Indices) -> State:
    """Read one token into each of these rows of the state, and drop the others.

    The result may end in spare rows, which mean nothing.
    """
    rows, tokens = (np.resize(each, rounded_up(len(rows))) for each in (rows, tokens))
    return model.read(state, as_text(tokens, rows, [len(rows)], state.hours.device))


def greedy(model: Decoder, state: State, max_tokens: int) -> list[list[int]]:
    """The sentence, without END, for each row of a starting state."""
    count = len(state.hours)
    outputs, lengths = np.empty((count, max_tokens), np.int64), np.zeros(count, np.int64)
    sentences = rows = np.arange(count)
    tokens = np.full(count, START)
    for step in range(max_tokens):
        state = advance(model, state, rows, tokens)
        best = _argmax(model.logits(state.hidden)[: len(rows)])
        rows = np.flatnonzero(best != END)
        sentences, tokens = sentences[rows], best[rows]
        if not len(rows):
            break
        outputs[sentences, step], lengths[sentences] = tokens, step + 1
    return [output[:length].tolist() for output, length in zip(outputs, lengths, strict=True)]


def _argmax(logits: Tensor) -> Indices:
    # On a CPU, NumPy's is vectorised and torch's is not.
    if logits.device.type == "cpu":
        return np.asarray(logits.float().numpy().argmax(1))
    return logits.argmax(1).cpu().numpy()
