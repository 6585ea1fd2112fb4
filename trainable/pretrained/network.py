"""A pretrained model's logits for whole sentences, computed with hardly any padding.

Several sentences share a row, and texts for one input share the work on it. The output layer is
given only the places that predict a wanted token.
"""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.pretrained.kernels.attention import QuickAttention
from trainable.pretrained.kernels.embedding import spare_tied_gradients
from trainable.pretrained.kernels.feed_forward import skip_unfired_units
from trainable.pretrained.loading import (
    Unfit,
    adapted,
    count_parameters,
    model_of,
    round_linear_layers,
)
from trainable.pretrained.rows import Piece, Rows, lay_out, mask, spread
from trainable.pretrained.subwords import Ids
from trainable.settings import Lora, Precision
from trainable.training.device import DTYPES, own_generator
from trainable.training.packing import upload

ROW_TOKENS = 192
"""About so many share a row. Longer rows have less padding, but their attention costs more."""
CPU_TOKENS_AT_ONCE, GPU_TOKENS_AT_ONCE = 750, 32_768
"""More are taken in parts. While T5-small trains, each token takes over a megabyte."""
T5_SMALL_PARAMETERS = 60_000_000
MOST_TRIED_PARAMETERS = 200_000_000


class Reading(NamedTuple):
    """An input, and the texts whose likelihoods are wanted for it."""

    source: Ids
    targets: Sequence[Ids]
    first: int = 0
    """The place of the first wanted token in each."""

    @property
    def tokens(self) -> int:
        return len(self.source) + sum(map(len, self.targets))


PROBES = [
    Reading([5, 6, 7], [[8, 9]]),
    Reading([7, 5], [[9, 6, 8], [9, 7]], first=1),
    Reading([6], [[5, 5]]),
]


class Output(Protocol):
    logits: Tensor
    cache: Any


_Prepared = tuple[dict[str, Any], list[Indices]]
"""The model's arguments, and for each text the places that predict its tokens."""


class Network:
    def __init__(self, model: Any, device: torch.device, precision: Precision) -> None:
        """model: in fp32, on the CPU."""
        self.model, self.device, self._dtype = model.eval(), torch.device("cpu"), torch.float32
        self.has_encoder: bool = model.config.is_encoder_decoder
        self.first: int = model.generation_config.decoder_start_token_id if self.has_encoder else 0
        """What a decoder that has an encoder reads first."""
        self.takes_positions = "position_ids" in inspect.signature(model.forward).parameters
        self.adapter: Any = None
        """peft's wrapper of the model, if it has LoRA."""
        # A token's activations shrink about as the root of the parameters.
        room = max(1, math.sqrt(T5_SMALL_PARAMETERS / model.num_parameters()))
        self._at_once = CPU_TOKENS_AT_ONCE * room if device.type == "cpu" else GPU_TOKENS_AT_ONCE
        # Some count positions from the row's start, whatever they are told.
        self._shares_rows = True
        self._shares_rows = self._agrees_with_plain()
        if not (self._shares_rows or self._agrees_with_plain()):
            raise Unfit("it is no encoder-decoder or causal transformer. Name one that is.")
        self.model, self.device, self._dtype = model.to(device), device, DTYPES[precision]
        if device.type == "cpu":
            spare_tied_gradients(model)

    def adapt(self, lora: Lora) -> None:
        """Give it a new adapter, in place of any that it has."""
        if self.adapter is None:
            round_linear_layers(self.model, self._dtype)
        else:
            self.adapter.unload()
        self.adapter = adapted(self.model, lora)

    @property
    def trained(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in self.trained.items():
            weight.detach().copy_(weights[name])

    def computing(self) -> AbstractContextManager[object]:
        """The weights are rounded once for all that is done within it."""
        if self._dtype == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self._dtype)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Likewise, without dropout or gradients."""
        self.model.eval()
        with torch.no_grad(), self.computing():
            yield

    def on_cpu(self, quicker: QuickAttention) -> AbstractContextManager[object]:
        """Any other device is left to its own kernels."""
        return quicker if self.device.type == "cpu" else nullcontext()

    def parts_of(self, readings: Sequence[Reading], times: int = 1) -> list[list[int]]:
        """The places of those to take together. times: in so many times as many parts as usual."""
        sizes = [each.tokens for each in readings]
        return spread(sizes, times * math.ceil(sum(sizes) / self._at_once))

    def encoded(self, sources: Sequence[Ids]) -> Any:
        """The encoder's output as for a padded batch, of which the padding means nothing."""
        readings, states = [Reading(each, []) for each in sources], list[Tensor]()
        table = np.zeros((len(sources), max(map(len, sources))), np.int64)
        for part in self.parts_of(readings):
            own = [readings[at] for at in part]
            with self.on_cpu(QuickAttention()):
                output, _, places = self._encode(own, self._rows(own))
            for number, at in enumerate(part):
                table[at, : len(sources[at])] = sum(map(len, states)) + places[number]
            states.append(output.last_hidden_state.flatten(0, 1))
        output.last_hidden_state = torch.cat(states)[upload(table, self.device)]
        return output

    def logits(self, readings: Sequence[Reading]) -> Tensor:
        """(tokens, words): in the place of each wanted token, end to end."""
        if not self._shares_rows:
            readings = [each._replace(targets=[t]) for each in readings for t in each.targets]
        prepare = self._for_encoder_decoder if self.has_encoder else self._for_decoder
        inputs, places = prepare(readings)
        firsts = [each.first for each in readings for _ in each.targets]
        wanted = [own[first:] for own, first in zip(places, firsts, strict=True)]
        # Indexing would fill and copy a whole matrix for the gradient.
        return self.call(np.concatenate(wanted), **inputs).logits.squeeze(0)

    def call(self, wanted: Indices, *, use_cache: bool = False, **inputs: Any) -> Output:
        """Its logits are (1, wanted, words). wanted: places in the rows, end to end."""
        places = upload(wanted, self.device)

        def select(_: object, given: tuple[Tensor, ...]) -> Tensor:
            return given[0].flatten(0, 1).index_select(0, places)[None]

        with self.model.get_output_embeddings().register_forward_pre_hook(select):
            output: Output = self.model(**inputs, use_cache=use_cache)
        return output

    def _encode(
        self, readings: Sequence[Reading], rows: list[list[int]]
    ) -> tuple[Any, Rows, dict[int, Indices]]:
        """The encoder's output, and how the inputs lie in it."""
        sources, encode = _sources(readings), self.model.get_encoder()
        source, places = lay_out([[sources[at] for at in row] for row in rows], self.device)
        return encode(input_ids=source.tokens, attention_mask=mask(source, source)), source, places

    def _for_encoder_decoder(self, readings: Sequence[Reading]) -> _Prepared:
        numbers = count(len(readings))
        texts = [
            [Piece([self.first, *target[:-1]], next(numbers), at) for target in each.targets]
            for at, each in enumerate(readings)
        ]
        rows = self._rows(readings)
        encoded, source, _ = self._encode(readings, rows)
        text, places = lay_out([[t for at in row for t in texts[at]] for row in rows], self.device)
        inputs = {
            "encoder_outputs": encoded,
            "attention_mask": mask(text, source),
            "decoder_input_ids": text.tokens,
            "decoder_attention_mask": mask(text, text, causal=True),
        }
        return inputs, [places[piece.number] for piece in chain(*texts)]

    def _for_decoder(self, readings: Sequence[Reading]) -> _Prepared:
        sources, numbers = _sources(readings), count(len(readings))
        texts = [
            [Piece(target[:-1], next(numbers), at, len(each.source)) for target in each.targets]
            for at, each in enumerate(readings)
        ]
        rows = self._rows(readings)
        pieces = [[piece for at in row for piece in (sources[at], *texts[at])] for row in rows]
        text, places = lay_out(pieces, self.device)
        inputs = {"input_ids": text.tokens, "attention_mask": mask(text, text, causal=True)}
        if self.takes_positions:
            inputs["position_ids"] = text.positions
        # An input's last token predicts the first of each of its texts.
        return inputs, [np.append(places[t.input][-1], places[t.number]) for t in chain(*texts)]

    def _rows(self, readings: Sequence[Reading]) -> list[list[int]]:
        sizes = [each.tokens for each in readings]
        return spread(sizes, max(1, sum(sizes) // ROW_TOKENS) if self._shares_rows else len(sizes))

    @torch.no_grad()
    def _agrees_with_plain(self) -> bool:
        def plain(source: Tensor, target: Tensor) -> Tensor:
            if self.has_encoder:
                return cast(Output, self.model(input_ids=source, labels=target)).logits[0]
            whole = cast(Output, self.model(input_ids=torch.cat([source, target], 1)))
            return whole.logits[0, source.shape[1] - 1 : -1]

        expected = [
            plain(torch.tensor([each.source]), torch.tensor([target]))[each.first :]
            for each in PROBES
            for target in each.targets
        ]
        try:
            found = self.logits(PROBES)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return found.log_softmax(1).allclose(torch.cat(expected).log_softmax(1), 1e-3, 1e-4)


def _sources(readings: Sequence[Reading]) -> list[Piece]:
    return [Piece(each.source, at, at) for at, each in enumerate(readings)]


def require_fit(folder: Path) -> None:
    """Of a small model, by running it. A large one is left to the workers, which have the room."""
    if count_parameters(folder, Lora())[0] < MOST_TRIED_PARAMETERS:
        Network(model_of(folder), torch.device("cpu"), "fp32")


def network_for(
    folder: Path, lora: Lora, device: torch.device, precision: Precision, seed: int
) -> Network:
    """With LoRA it is the process's one frozen copy, whose earlier adapter is gone."""
    if not lora.rank:
        _frozen.cache_clear()
        network = Network(model_of(folder), device, precision)
        if device.type == "cpu" and precision == "fp32":
            skip_unfired_units(network.model)
        return network
    network = _frozen(folder, device, precision)
    with own_generator(seed, device):
        network.adapt(lora)
    return network


@lru_cache(maxsize=1)
def _frozen(folder: Path, device: torch.device, precision: Precision) -> Network:
    return Network(model_of(folder), device, precision)
