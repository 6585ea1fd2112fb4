"""Attention as two plain products and a softmax, in place of torch's fused function."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class UnfusedAttention(TorchFunctionMode):
    """Within it, attention is computed in steps, so that a subclass can replace any of them."""

    def __init__(self) -> None:
        super().__init__()
        self.replacements: dict[Callable[..., Any], Callable[..., Any]] = {
            functional.scaled_dot_product_attention: self._attention,
            functional.dropout: self._dropout,
        }

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        replacement = self.replacements.get(function, function)
        return replacement(*args, **(kwargs or {}))

    def _attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        """The arguments are torch's. query: (rows, heads, tokens, width)."""
        rows, heads, tokens, width = query.shape
        # Heads that share their keys become one head with more tokens.
        grouped = query.reshape(rows, key.shape[1], -1, width)
        scores = self._scores(grouped, key).view(rows, heads, tokens, -1)
        if scale is None:
            scale = width**-0.5
        if is_causal:
            attn_mask = scores.new_ones(scores.shape[2:], dtype=torch.bool).tril()
        if attn_mask is None:
            attn_mask = torch.zeros(1)
        elif attn_mask.dtype == torch.bool:
            # Finite, since padding may attend to nothing.
            attn_mask = torch.where(attn_mask, 0.0, torch.finfo(torch.float32).min)
        weights = torch.add(attn_mask, scores, alpha=scale).softmax(3).to(value.dtype)
        weights = self._dropout(weights, dropout_p).view(*grouped.shape[:3], -1)
        return self._weighted_sum(weights, value).view(rows, heads, tokens, -1)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        return query @ key.mT

    def _weighted_sum(self, weights: Tensor, value: Tensor) -> Tensor:
        return weights @ value

    def _dropout(
        self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        return functional.dropout(input, p, training, inplace)


class DecodingAttention(UnfusedAttention):
    """Attention for one new token in each row, in which rows can share an input's keys and values.

    A beam then branches, and a text ends, without a copy of the encoder's keys and values.
    """

    def __init__(self) -> None:
        super().__init__()
        self._seen = WeakValueDictionary[int, Tensor]()
        self._shared = WeakValueDictionary[int, Tensor]()
        self.inputs: Tensor | None = None
        """Each row's place in the shared tensors. None while nothing is shared."""

    def share(self, keys: Sequence[Tensor], values: Sequence[Tensor]) -> None:
        """From now on, index these tensors by `inputs`.

        It does nothing unless the model has passed these very tensors to torch's attention. One
        with attention of its own has not.
        """
        tensors = [*keys, *values]
        if not all(id(tensor) in self._seen for tensor in tensors):
            return
        for tensor in tensors:
            self._shared[id(tensor)] = tensor
        # Laid out as the products will read them.
        for key, value in zip(keys, values, strict=True):
            key.data = key.mT.contiguous().mT
            value.data = value.contiguous()
        self.inputs = torch.arange(len(keys[0]), dtype=torch.int32)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        self._seen[id(key)] = key
        if id(key) in self._shared:
            return _gathered_product(query, key.mT, self.inputs)
        # In bf16, oneDNN would compile a kernel for every new length.
        with torch.autocast("cpu", enabled=False):
            return query.float() @ key.float().mT

    def _weighted_sum(self, weights: Tensor, value: Tensor) -> Tensor:
        self._seen[id(value)] = value
        inputs = self.inputs if id(value) in self._shared else None
        return _gathered_product(weights, value.contiguous(), inputs)


def _gathered_product(left: Tensor, right: Tensor, rows: Tensor | None) -> Tensor:
    """left @ right[rows], by `embedding_bag`, which reads those rows without copying them."""
    count, heads, inner, columns = right.shape
    if rows is None:
        rows = torch.arange(count, dtype=torch.int32)
    within_a_row = torch.arange(heads * inner, dtype=torch.int32).view(heads, 1, inner)
    places = (rows.view(-1, 1, 1, 1) * (heads * inner) + within_a_row).expand(left.shape)
    sums = functional.embedding_bag(
        places.reshape(-1, inner),
        right.view(-1, columns),
        mode="sum",
        per_sample_weights=left.reshape(-1, inner).to(right.dtype),
    )
    return sums.view(*left.shape[:3], columns)
