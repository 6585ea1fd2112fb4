"""A pretrained model's logits for whole sentences, computed with hardly any padding.

Several sentences share a row, and the attention masks keep them apart. The output layer is given
only the places that predict a token.
"""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.pretrained.examples import Example
from trainable.pretrained.loading import (
    Unfit,
    adapted,
    count_parameters,
    model_of,
    round_linear_layers,
    spare_tied_gradients,
)
from trainable.settings import Lora, Precision
from trainable.training.device import DTYPES, own_generator
from trainable.training.packing import upload

ROW_TOKENS = 256
"""About so many share a row. Longer rows have less padding, but their attention costs more."""
MOST_TRIED_PARAMETERS = 200_000_000
PROBES = [Example([5, 6, 7], [8, 9]), Example([7, 5], [9, 6, 8]), Example([6], [5, 5])]


class Output(Protocol):
    logits: Tensor
    cache: Any


class _Rows(NamedTuple):
    """Each is (rows, width)."""

    tokens: Tensor
    owners: Tensor
    """Whose each token is. Padding has -1."""
    positions: Tensor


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

    def logits(self, examples: Sequence[Example]) -> Tensor:
        """(tokens, words): in the place of each token of the targets, end to end."""
        rows = self._rows(examples)
        if not self.has_encoder:
            text, places = self._laid_out([[*e.source, *e.target[:-1]] for e in examples], rows)
            wanted = [own[len(e.source) - 1 :] for own, e in zip(places, examples, strict=True)]
            given: dict[str, Any] = {"position_ids": text.positions} if self.takes_positions else {}
            mask = _mask(text, text, causal=True)
            return self.call(
                np.concatenate(wanted), input_ids=text.tokens, attention_mask=mask, **given
            ).logits[0]
        source, _ = self._laid_out([each.source for each in examples], rows)
        text, places = self._laid_out([[self.first, *e.target[:-1]] for e in examples], rows)
        encoder = self.model.get_encoder()
        return self.call(
            np.concatenate(places),
            encoder_outputs=encoder(input_ids=source.tokens, attention_mask=_mask(source, source)),
            attention_mask=_mask(text, source),
            decoder_input_ids=text.tokens,
            decoder_attention_mask=_mask(text, text, causal=True),
        ).logits[0]

    def call(self, wanted: Indices, *, use_cache: bool = False, **inputs: Any) -> Output:
        """Its logits are (1, wanted, words). wanted: places in the rows, end to end."""
        places = upload(wanted, self.device)

        def select(_: object, given: tuple[Tensor, ...]) -> Tensor:
            return given[0].flatten(0, 1).index_select(0, places)[None]

        with self.model.get_output_embeddings().register_forward_pre_hook(select):
            output: Output = self.model(**inputs, use_cache=use_cache)
        return output

    def _rows(self, examples: Sequence[Example]) -> list[list[int]]:
        """The examples in each. The longest go first, each to the row that is shortest."""
        sizes = [len(each.source) + len(each.target) for each in examples]
        count = max(1, sum(sizes) // ROW_TOKENS) if self._shares_rows else len(sizes)
        rows: list[list[int]] = [[] for _ in range(min(count, len(sizes)))]
        for number in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
            min(rows, key=lambda row: sum(sizes[each] for each in row)).append(number)
        return rows

    def _laid_out(
        self, texts: Sequence[Sequence[int]], rows: list[list[int]]
    ) -> tuple[_Rows, list[Indices]]:
        """And the places of each text's tokens."""
        width = max(sum(len(texts[each]) for each in row) for row in rows)
        table, places = np.zeros((3, len(rows) * width), np.int64), {}
        table[1] = -1
        for number, row in enumerate(rows):
            start = number * width
            for each in row:
                steps = np.arange(len(texts[each]))
                places[each], start = start + steps, start + len(steps)
                table[:, places[each]] = texts[each], np.full_like(steps, each), steps
        parts = upload(table.reshape(3, len(rows), width), self.device)
        return _Rows(*parts), [places[each] for each in range(len(texts))]

    @torch.no_grad()
    def _agrees_with_plain(self) -> bool:
        def plain(source: Tensor, target: Tensor) -> Tensor:
            if self.has_encoder:
                return cast(Output, self.model(input_ids=source, labels=target)).logits[0]
            whole = cast(Output, self.model(input_ids=torch.cat([source, target], 1)))
            return whole.logits[0, source.shape[1] - 1 : -1]

        expected = [plain(torch.tensor([e.source]), torch.tensor([e.target])) for e in PROBES]
        try:
            found = self.logits(PROBES)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return found.log_softmax(1).allclose(torch.cat(expected).log_softmax(1), 1e-3, 1e-4)


def _mask(queries: _Rows, keys: _Rows, *, causal: bool = False) -> Tensor:
    """(rows, 1, queries, keys), to be added. Padding sees all, as to see nothing gives NaN."""
    owners = queries.owners[:, :, None]
    sees = (owners == keys.owners[:, None]) | (owners < 0)
    sees = sees.tril() if causal else sees
    return sees.float().log()[:, None]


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
        return Network(model_of(folder), device, precision)
    network = _frozen(folder, device, precision)
    with own_generator(seed, device):
        network.adapt(lora)
    return network


@lru_cache(maxsize=1)
def _frozen(folder: Path, device: torch.device, precision: Precision) -> Network:
    return Network(model_of(folder), device, precision)
