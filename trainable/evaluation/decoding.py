"""From a model and its inputs to texts, in the way that a `Decoding` asks for."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.payload import Payload
from trainable.corpus.prepared import Indices, Split
from trainable.corpus.vocabulary import END, START, Vocabulary
from trainable.evaluation.search import (
    Hypothesis,
    Penalised,
    StepDecoder,
    beam_search,
    greedy,
    sample,
)
from trainable.metrics.text import Tokens
from trainable.models.kernels.stacked import rounded_up
from trainable.models.protocol import Model, State
from trainable.settings import Decoding, random_stream
from trainable.training.packing import InputTable, as_text

CPU_ROWS_AT_ONCE = 320
GPU_ROWS_AT_ONCE = 4_096


def advance(model: Model, state: State, rows: Indices, tokens: Indices) -> State:
    """Read one token into each of these rows of the state, and drop the others.

    The result may end in spare rows, which mean nothing.
    """
    rows, tokens = (np.resize(each, rounded_up(len(rows))) for each in (rows, tokens))
    return model.read(state, as_text(tokens, rows, [len(rows)], state.origins.device))


class ModelStepDecoder(StepDecoder):
    """Runs a `Model` one token at a time, from a starting state."""

    def __init__(self, model: Model, state: State) -> None:
        self.count = len(state.origins)
        self.end = END
        self._model = model
        self._state = state

    def start(self) -> Tensor:
        return self.step(np.arange(self.count), np.full(self.count, START))

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        self._state = advance(self._model, self._state, rows, tokens)
        return self._model.logits(self._state)[: len(rows)]


class Speller(Protocol):
    @property
    def stops(self) -> list[int]:
        """The end, and every mark that ends a sentence: a model would stop with any of them."""

    def spell(self, ids: Sequence[int], split: Split, index: int) -> Tokens:
        """What the model wrote for that input of the split."""


class Decoder:
    def __init__(
        self,
        speller: Speller,
        max_tokens: int,
        decoding: Decoding,
        payload: Payload,
        lexicon: dict[str, Any] | None,
        seed: int = 0,
    ) -> None:
        self._speller = speller
        self._max_tokens = max_tokens
        self.decoding = decoding
        self._count_faults = payload.error_counter(lexicon) if decoding.rerank else None
        self._seed = seed

    def __call__(self, reader: StepDecoder, split: Split, places: Sequence[int]) -> list[Tokens]:
        """places: of the reader's inputs in the split."""
        decoding = self.decoding
        longest = self._max_tokens
        if decoding.stop_penalty:
            reader = Penalised(reader, self._speller.stops, decoding.stop_penalty)
        if decoding.beam > 1:
            wanted = decoding.beam if decoding.rerank or decoding.length_penalty else 1
            found = zip(beam_search(reader, longest, decoding.beam, wanted), places, strict=True)
            return [self._best(hypotheses, split, index) for hypotheses, index in found]
        if decoding.samples:
            draws = [random_stream(self._seed, at, "sampling").random(longest) for at in places]
            written = sample(reader, decoding, np.array(draws))
        else:
            written = greedy(reader, longest)
        pairs = zip(written, places, strict=True)
        return [self._speller.spell(words, split, index) for words, index in pairs]

    def _best(self, hypotheses: list[Hypothesis], split: Split, index: int) -> Tokens:
        """The one with the fewest fact errors, if those count, and then the likeliest."""

        def faults(hypothesis: Hypothesis) -> tuple[int, float, Tokens]:
            tokens = self._speller.spell(hypothesis.words, split, index)
            errors = self._count_faults(split, index, tokens) if self._count_faults else 0
            length = (len(hypothesis.words) + 1) ** self.decoding.length_penalty
            return errors, -hypothesis.log_probability / length, tokens

        return min(map(faults, hypotheses), key=lambda each: each[:2], default=(0, 0, ()))[2]


def input_batches(split: Split, device: torch.device, beam: int = 1) -> list[slice]:
    """The inputs to take together. Rounding depends on them, so they are always the same."""
    size = max(1, (CPU_ROWS_AT_ONCE if device.type == "cpu" else GPU_ROWS_AT_ONCE) // beam)
    return [slice(start, start + size) for start in range(0, len(split.ids), size)]


@torch.inference_mode()
def decode_split(
    decode: Decoder, model: Model, vocabulary: Vocabulary, split: Split, device: torch.device
) -> list[Tokens]:
    table = InputTable(vocabulary.encode_inputs(split), device)
    outputs = []
    for part in input_batches(split, device, decode.decoding.beam):
        places = np.arange(len(split.ids))[part]
        outputs += decode(
            ModelStepDecoder(model, model.start(table.take(places))), split, places.tolist()
        )
    return outputs
