"""A pretrained model writes: one token at a time, with its keys and values kept."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices, Split
from trainable.evaluation.decoding import Decoder
from trainable.evaluation.search import Reader
from trainable.metrics.text import Tokens
from trainable.pretrained.kernels.attention import WritingAttention
from trainable.pretrained.kernels.linear import few_row_linear
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Ids, Subwords
from trainable.training.packing import upload

CPU_TOKENS_AT_ONCE, GPU_TOKENS_AT_ONCE = 8_192, 131_072
"""Of the inputs and the texts that are written together. Each takes tens of kilobytes."""
LEAST_LIVE = 0.9
"""Dropping a row copies the others' keys. So ended ones stay until fewer than this share go on."""


class _CachedReader(Reader):
    _mask: Tensor
    """(rows, places): where the cache has a token."""

    def __init__(self, network: Network, sources: Sequence[Ids], end: int) -> None:
        self.count, self.end, self._network, self._sources = len(sources), end, network, sources
        self._cache: Any = None
        self._rows = np.arange(self.count)
        """Where in the cache each row of the last logits is."""
        self._attention = WritingAttention()
        self._attention.replaced[torch.nn.functional.linear] = few_row_linear
        sizes = np.array(list(map(len, sources)))
        self._is_token = np.arange(sizes.max()) < sizes[:, None]

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        device, self._rows = self._network.device, self._rows[rows]
        if len(np.unique(self._rows)) < max(len(rows), LEAST_LIVE * len(self._mask)):
            kept, self._rows = upload(self._rows, device), np.arange(len(rows))
            self._mask = self._mask[kept]
            self._keep(kept)
        column = np.zeros((len(self._mask), 1), np.int64)
        column[self._rows, 0] = tokens
        with self._network.on_cpu(self._attention):
            return self._read(upload(column, device))

    @abstractmethod
    def _read(self, column: Tensor) -> Tensor: ...

    def _keep(self, rows: Tensor) -> None:
        self._cache.reorder_cache(rows)

    def _logits(self, width: int, **inputs: Any) -> Tensor:
        """After the last of so many tokens in each row."""
        inputs |= {"attention_mask": self._mask, "cache": self._cache}
        output = self._network.call((self._rows + 1) * width - 1, use_cache=True, **inputs)
        self._cache = output.cache
        return output.logits[0]


class _EncoderDecoderReader(_CachedReader):
    def start(self) -> Tensor:
        network = self._network
        self._mask = upload(self._is_token.astype(np.int64), network.device)
        self._encoded = network.encoded(self._sources)
        with network.on_cpu(self._attention):
            logits = self._read(torch.full_like(self._mask[:, :1], network.first))
        layers = self._cache.cross_attention_cache.layers
        self._attention.share([each.keys for each in layers], [each.values for each in layers])
        return logits

    def _read(self, column: Tensor) -> Tensor:
        return self._logits(1, encoder_outputs=self._encoded, decoder_input_ids=column)

    def _keep(self, rows: Tensor) -> None:
        states = self._encoded.last_hidden_state
        if self._attention.inputs is None:
            super()._keep(rows)
            self._encoded.last_hidden_state = states[rows]
        else:
            self._cache.self_attention_cache.reorder_cache(rows)
            self._attention.inputs = self._attention.inputs[rows]
            # Their keys and values are kept, so only their shape still counts.
            self._encoded.last_hidden_state = states[:1].expand(len(rows), -1, -1)


class _DecoderReader(_CachedReader):
    def start(self) -> Tensor:
        is_token = self._is_token[:, ::-1]  # So that every text goes on from the same column.
        table, device = np.zeros(is_token.shape, np.int64), self._network.device
        table[is_token] = np.concatenate(self._sources)
        self._mask = upload(is_token.astype(np.int64), device)
        return self._after(upload(table, device))

    def _read(self, column: Tensor) -> Tensor:
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return self._after(column)

    def _after(self, tokens: Tensor) -> Tensor:
        width, inputs = tokens.shape[1], {"input_ids": tokens}
        if self._network.takes_positions:
            inputs["position_ids"] = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
        return self._logits(width, **inputs)


def reader_of(network: Network, sources: Sequence[Ids], end: int) -> Reader:
    kind = _EncoderDecoderReader if network.has_encoder else _DecoderReader
    return kind(network, sources, end)


def groups_of(sources: Sequence[Ids], rows: Sequence[int], device: torch.device) -> list[list[int]]:
    """The places of those to take together: of like length, as their texts then tend to be.

    rows: how many each may come to have.
    """
    budget = CPU_TOKENS_AT_ONCE if device.type == "cpu" else GPU_TOKENS_AT_ONCE
    groups: list[list[int]] = []
    room = 0
    for at in sorted(range(len(sources)), key=lambda at: -len(sources[at])):
        if rows[at] > room:
            groups.append([])
            room = budget // max(len(sources[at]), 32)
        groups[-1].append(at)
        room -= rows[at]
    return groups


def write_split(
    network: Network, subwords: Subwords, decode: Decoder, split: Split, parts: int = 1
) -> list[Tokens]:
    """parts: takes so many times fewer at once."""
    sources, outputs = subwords.inputs(split, range(len(split.ids))), dict[int, Tokens]()
    rows = [decode.decoding.beam * parts] * len(sources)
    with network.predicting():
        for group in groups_of(sources, rows, network.device):
            reader = reader_of(network, [sources[at] for at in group], subwords.end)
            outputs |= zip(group, decode(reader, split, group), strict=True)
    return [outputs[at] for at in range(len(sources))]
