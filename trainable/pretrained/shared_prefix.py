"""Reading once the tokens with which all inputs begin, such as a system message and the shots.

Their keys and values are kept once too. Copied into each row's cache, as `generate` would need
them, they would take most of the memory, and moving them would take most of each step.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache
from transformers.masking_utils import eager_mask

from trainable.pretrained.network import Network
from trainable.pretrained.step_decoders import CausalDecoder
from trainable.pretrained.subwords import Ids
from trainable.training.packing import upload

IMPLEMENTATION = "after_shared_prefix"
SHORTEST_PREFIX = 16
"""A shorter one saves less than its own pass costs."""
MOST_CPU_SCORES = 1 << 20
MOST_GPU_SCORES = 1 << 26
"""Attention takes as many rows at a time as have so many scores."""


class Prefix(NamedTuple):
    """What a pass is told of the tokens that come before its own."""

    keys: list[Tensor]
    """For each layer, (key heads, tokens, width)."""
    values: list[Tensor]
    positions: Tensor
    """(rows, tokens): those of the pass's own tokens, counted from the prefix's first."""


def common_length(sources: Sequence[Ids]) -> int:
    """How many first tokens all these have in common. Each keeps at least one of its own.

    >>> common_length([[1, 2, 3, 4], [1, 2, 5]]), common_length([[1, 2], [1, 2]])
    (2, 1)
    """
    # What the first and the last in order share, all between them share.
    first = min(sources)
    last = max(sources)
    most = min(map(len, sources)) - 1
    return next((place for place in range(most) if first[place] != last[place]), most)


@contextmanager
def shared_prefix(network: Network, sources: Sequence[Ids]) -> Iterator[int]:
    """Gives a number of first tokens, which within it must be left out of these sources.

    The network reads every row as if they came before it. It is 0 where nothing can be shared.
    Use it within `network.inference()`.
    """
    length = common_length(sources) if len(sources) > 1 else 0
    if length < SHORTEST_PREFIX or not _can_share(network):
        yield 0
        return
    keys, values = _read(network, sources[0][:length])

    def after_prefix(model: nn.Module, arguments: Any, inputs: dict[str, Any]) -> Any:
        own = inputs.get("position_ids")
        if own is None:  # The rows are padded on the right.
            tokens = inputs["input_ids"]
            own = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        prefix = Prefix(keys, values, own + length)
        return arguments, inputs | {"position_ids": prefix.positions, "prefix": prefix}

    model = network.model
    model.set_attn_implementation(IMPLEMENTATION)
    try:
        with model.register_forward_pre_hook(after_prefix, with_kwargs=True):
            yield length
    finally:
        model.set_attn_implementation(model.get_correct_attn_implementation(None))


def _can_share(network: Network) -> bool:
    """A model that can be packed knows of earlier tokens only by attention and by positions."""
    return network.packs_up_to > 0 and network.decoder_class is CausalDecoder


def _read(network: Network, tokens: Ids) -> tuple[list[Tensor], list[Tensor]]:
    """Each layer's keys and values for these tokens."""
    # The model's own kind of cache would keep only what is within a layer's window.
    cache = DynamicCache()
    row = upload(np.array([tokens]), network.device)
    network.forward(np.array([0]), use_cache=True, input_ids=row, cache=cache)
    keys = [_as_multiplied(layer.keys[0]) for layer in cache.layers]
    values = [_as_multiplied(layer.values[0]) for layer in cache.layers]
    return keys, values


def _as_multiplied(tensor: Tensor) -> Tensor:
    """On a CPU in fp32, since in bf16 oneDNN would compile a kernel for every new length."""
    return tensor.float() if tensor.is_cpu else tensor


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    *,
    prefix: Prefix,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **unused: object,
) -> tuple[Tensor, None]:
    """Attention to the prefix and to each row's own tokens, as transformers calls it.

    query: (rows, heads, tokens, width). key, value: (rows, key heads, places, width).
    attention_mask: (rows, 1, tokens, places), to be added. Returns (rows, tokens, heads, width).
    """
    prefix_key = prefix.keys[module.layer_idx]
    prefix_value = prefix.values[module.layer_idx]
    length = prefix_key.shape[1]
    mask = nn.functional.pad(attention_mask, (length, 0))
    if sliding_window:
        distances = prefix.positions[:, None, :, None] - torch.arange(length, device=mask.device)
        mask[..., :length].masked_fill_(distances >= sliding_window, torch.finfo(mask.dtype).min)

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        rows, heads, tokens, width = query.shape
        # Heads that share their keys become one head with more tokens.
        grouped = (query * scaling).reshape(rows, key.shape[1], -1, width)
        on_prefix = torch.einsum("rhtw,hpw->rhtp", grouped, prefix_key)
        scores = torch.cat([on_prefix, grouped @ key.mT], 3)
        if softcap:
            scores = softcap * (scores / softcap).tanh()
        weights = scores.view(rows, heads, tokens, -1).add_(mask).softmax(3).view_as(scores)
        mixed = weights[..., length:] @ value
        mixed += torch.einsum("rhtp,hpw->rhtw", weights[..., :length], prefix_value)
        return mixed.view(rows, heads, tokens, -1).transpose(1, 2)

    most_scores = MOST_CPU_SCORES if query.is_cpu else MOST_GPU_SCORES
    rows_at_once = max(1, most_scores // (query.shape[1] * mask[0].numel()))
    pieces = [_as_multiplied(each).split(rows_at_once) for each in (query, key, value, mask)]
    with torch.autocast("cpu", enabled=False):
        output = torch.cat([attend(*piece) for piece in zip(*pieces, strict=True)])
    return output.to(value.dtype), None


AttentionInterface.register(IMPLEMENTATION, _attention)
AttentionMaskInterface.register(IMPLEMENTATION, eager_mask)
