"""A pretrained model reads its own tokens one at a time, and keeps what it can of earlier steps."""

from abc import abstractmethod
from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.evaluation.search import StepDecoder
from trainable.pretrained.kernels.attention import WritingAttention
from trainable.pretrained.layouts import ScoringRequest
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Ids
from trainable.training.packing import upload

LEAST_LIVE = 0.9
"""Dropping a row copies the others' keys. So ended ones stay until fewer than this share go on."""


class _CachedReader(StepDecoder):
    _mask: Tensor
    """(rows, places): where the cache has a token."""

    def __init__(self, network: Network, sources: Sequence[Ids], end: int) -> None:
        self.count = len(sources)
        self.end = end
        self._network = network
        self._sources = sources
        self._cache: Any = None
        self._rows = np.arange(self.count)
        """Where in the cache each row of the last logits is."""
        self._attention = WritingAttention()
        sizes = np.array(list(map(len, sources)))
        self._is_token = np.arange(sizes.max()) < sizes[:, None]

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        device = self._network.device
        self._rows = self._rows[rows]
        if len(np.unique(self._rows)) < max(len(rows), LEAST_LIVE * len(self._mask)):
            kept = upload(self._rows, device)
            self._rows = np.arange(len(rows))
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
        inputs = {"attention_mask": self._mask, "cache": self._cache} | inputs
        output = self._network.call((self._rows + 1) * width - 1, use_cache=True, **inputs)
        self._cache = output.cache
        return output.logits[0]


class EncoderDecoderReader(_CachedReader):
    def start(self) -> Tensor:
        network = self._network
        self._mask = upload(self._is_token.astype(np.int64), network.device)
        self._encoded = network.encoded(self._sources)
        start = network.model.generation_config.decoder_start_token_id
        with network.on_cpu(self._attention):
            logits = self._read(torch.full_like(self._mask[:, :1], start))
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


class DecoderReader(_CachedReader):
    def start(self) -> Tensor:
        is_token = self._is_token[:, ::-1]  # So that every text goes on from the same column.
        table = np.zeros(is_token.shape, np.int64)
        device = self._network.device
        table[is_token] = np.concatenate(self._sources)
        self._mask = upload(is_token.astype(np.int64), device)
        self._takes_positions = "position_ids" in signature(self._network.model.forward).parameters
        return self._after(upload(table, device))

    def _read(self, column: Tensor) -> Tensor:
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return self._after(column)

    def _after(self, tokens: Tensor) -> Tensor:
        width = tokens.shape[1]
        inputs = {"input_ids": tokens}
        if self._takes_positions:
            inputs["position_ids"] = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
        return self._logits(width, **inputs)


class RecurrentReader(DecoderReader):
    """For a model such as Mamba, which has only a state, and takes no mask of earlier tokens."""

    def _read(self, column: Tensor) -> Tensor:
        return self._logits(1, input_ids=column, attention_mask=None)


class UncachedReader(StepDecoder):
    """It reads each text anew at every step, which is slow, and right for any model."""

    def __init__(self, network: Network, sources: Sequence[Ids], end: int) -> None:
        self.count = len(sources)
        self.end = end
        self._network = network
        self._rows: list[tuple[Ids, Ids]] = [(source, []) for source in sources]
        """Each one's input, and its text so far."""

    def start(self) -> Tensor:
        return self._next_logits()

    def step(self, rows: Indices, tokens: Indices) -> Tensor:
        before = self._rows
        self._rows = []
        for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
            source, text = before[row]
            self._rows.append((source, [*text, token]))
        return self._next_logits()

    def _next_logits(self) -> Tensor:
        requests = [
            ScoringRequest(source, [[*text, self.end]], first=len(text))
            for source, text in self._rows
        ]
        found: dict[int, Tensor] = {}
        for part in self._network.parts_of(requests):
            found |= zip(part, self._network.logits([requests[at] for at in part]), strict=True)
        return torch.stack([found[at] for at in range(len(requests))])
