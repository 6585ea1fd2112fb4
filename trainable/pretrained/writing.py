"""A pretrained model writes: one token at a time, with its keys and values kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices, Split
from trainable.evaluation.decoding import Decoder
from trainable.evaluation.search import Reader
from trainable.metrics.text import Tokens
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Ids, Subwords
from trainable.training.packing import upload

CPU_TOKENS_AT_ONCE, GPU_TOKENS_AT_ONCE = 8_192, 131_072
"""Of the inputs and the texts that are written together. Each takes tens of kilobytes."""
LEAST_LIVE = 0.8
"""Dropping a row copies all that is kept. So ended ones stay until fewer than this share go on."""


class CachedReader(Reader):
    def __init__(self, network: Network, sources: Sequence[Ids], end: int) -> None:
        self.count, self.end, self._network, self._sources = len(sources), end, network, sources
        self._cache: Any = None
        self._rows = np.arange(self.count)
        """Where in the cache each row of the last logits is."""

    def start(self) -> Tensor:
        network, sizes = self._network, np.array(list(map(len, self._sources)))
        is_token = np.arange(sizes.max()) < sizes[:, None]
        if not network.has_encoder:
            is_token = is_token[:, ::-1]  # So that every text goes on from the same column.
        table = np.zeros(is_token.shape, np.int64)
        table[is_token] = np.concatenate(self._sources)
        tokens, self._mask = (upload(a.astype(np.int64), network.device) for a in (table, is_token))
        if not network.has_encoder:
            return self._read(tokens)
        self._encoded = network.model.get_encoder()(input_ids=tokens, attention_mask=self._mask)
        return self._read(torch.full_like(tokens[:, :1], network.first))

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        device, self._rows = self._network.device, self._rows[rows]
        if len(np.unique(self._rows)) < max(len(rows), LEAST_LIVE * len(self._mask)):
            kept, self._rows = upload(self._rows, device), np.arange(len(rows))
            self._cache.reorder_cache(kept)
            self._mask = self._mask[kept]
            if self._network.has_encoder:
                encoded = self._encoded.last_hidden_state
                self._encoded.last_hidden_state = encoded.index_select(0, kept)
        column = np.zeros((len(self._mask), 1), np.int64)
        column[self._rows, 0] = tokens
        if not self._network.has_encoder:
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return self._read(upload(column, device))

    def _read(self, tokens: Tensor) -> Tensor:
        network, width = self._network, tokens.shape[1]
        inputs = {"attention_mask": self._mask, "cache": self._cache}
        if network.has_encoder:
            inputs |= {"encoder_outputs": self._encoded, "decoder_input_ids": tokens}
        else:
            inputs["input_ids"] = tokens
            if network.takes_positions:
                inputs["position_ids"] = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
        output = network.call((self._rows + 1) * width - 1, use_cache=True, **inputs)
        self._cache = output.cache
        return output.logits[0]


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
            reader = CachedReader(network, [sources[at] for at in group], subwords.end)
            outputs |= zip(group, decode(reader, split, group), strict=True)
    return [outputs[at] for at in range(len(sources))]
