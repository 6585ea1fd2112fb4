"""Attention over sentences, which are too short for torch's fused kernel to pay on a CPU."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class QuickAttention(TorchFunctionMode):
    """Within it, attention is two plain products and a softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.replaced: dict[Callable[..., Any], Callable[..., Any]] = {
            functional.scaled_dot_product_attention: self._attention,
            functional.dropout: self._dropout,
        }
        """What is called in place of torch's functions. A second mode would slow every call."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return self.replaced.get(function, function)(*args, **kwargs or {})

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
        scale = width**-0.5 if scale is None else scale
        if is_causal:
            attn_mask = scores.new_ones(scores.shape[2:], dtype=torch.bool).tril()
        if attn_mask is None:
            attn_mask = torch.zeros(1)
        elif attn_mask.dtype == torch.bool:
            # Finite, since padding may see nothing.
            attn_mask = torch.where(attn_mask, 0.0, torch.finfo(torch.float32).min)
        shares = torch.add(attn_mask, scores, alpha=scale).softmax(3).to(value.dtype)
        shares = self._dropout(shares, dropout_p).view(*grouped.shape[:3], -1)
        return self._mixture(shares, value).view(rows, heads, tokens, -1)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        return query @ key.mT

    def _mixture(self, shares: Tensor, value: Tensor) -> Tensor:
        return shares @ value

    def _dropout(
        self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        return functional.dropout(input, p, training, inplace)


class WritingAttention(QuickAttention):
    """For one new token in each row. Rows that have the same input can share its keys and values.

    A beam or a twin then branches, and a text ends, without a copy of those.
    """

    def __init__(self) -> None:
        super().__init__()
        self._seen = WeakValueDictionary[int, Tensor]()
        self._shared = WeakValueDictionary[int, Tensor]()
        self.inputs: Tensor | None = None
        """Each row's place in the shared tensors. None if there are none."""

    def share(self, keys: Sequence[Tensor], values: Sequence[Tensor]) -> None:
        """Does nothing unless the model has attended to these very tensors, and so will again."""
        if all(id(each) in self._seen for each in (*keys, *values)):
            for each in (*keys, *values):
                self._shared[id(each)] = each
            # Laid out as the products will read them.
            for key, value in zip(keys, values, strict=True):
                key.data = key.mT.contiguous().mT
                value.data = value.contiguous()
            self.inputs = torch.arange(len(keys[0]), dtype=torch.int32)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        self._seen[id(key)] = key
        if id(key) in self._shared:
            return _gathered_product(query, key.mT, self.inputs)
        # In bf16, every new length would wait for a kernel of its own.
        with torch.autocast("cpu", enabled=False):
            return query.float() @ key.float().mT

    def _mixture(self, shares: Tensor, value: Tensor) -> Tensor:
        self._seen[id(value)] = value
        inputs = self.inputs if id(value) in self._shared else None
        return _gathered_product(shares, value.contiguous(), inputs)


def _gathered_product(left: Tensor, right: Tensor, rows: Tensor | None) -> Tensor:
    """left @ right[rows], as weighted sums of an embedding's rows: that kernel reads in place."""
    count, heads, inner, columns = right.shape
    rows = torch.arange(count, dtype=torch.int32) if rows is None else rows
    within = torch.arange(heads * inner, dtype=torch.int32).view(heads, 1, inner)
    places = (rows.view(-1, 1, 1, 1) * (heads * inner) + within).expand(left.shape)
    sums = functional.embedding_bag(
        places.reshape(-1, inner),
        right.view(-1, columns),
        mode="sum",
        per_sample_weights=left.reshape(-1, inner).to(right.dtype),
    )
    return sums.view(*left.shape[:3], columns)
