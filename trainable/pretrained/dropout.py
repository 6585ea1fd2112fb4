"""Dropout for a CPU, where torch spends a fifth of a step on drawing its masks one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 1 << 16
"""Each number of a mask is drawn from so many, four from every random word."""


class QuickDropout(TorchFunctionMode):
    """Within it, a model's dropout follows from this seed. That of its attention does too."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            return self._dropped(args[0], kwargs["p"])
        if function is functional.scaled_dot_product_attention and _is_usual(args, kwargs):
            queries, keys, values = args
            scale = kwargs.get("scale") or queries.shape[-1] ** -0.5
            scores = torch.add(kwargs["attn_mask"], queries @ keys.mT, alpha=scale)
            return self._dropped(scores.softmax(-1).to(values.dtype), kwargs["dropout_p"]) @ values
        return function(*args, **kwargs)

    def _dropped(self, values: Tensor, rate: float) -> Tensor:
        count = values.numel()
        is_kept = self._bits.random_raw(-(-count // 4)).view(np.uint16)[:count] >= round(
            rate * LEVELS
        )
        mask = torch.from_numpy(is_kept.view(np.uint8)).to(values.dtype).mul_(1 / (1 - rate))
        return values * mask.view(values.shape)


def _is_usual(args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether it is attention with dropout, under a mask that is added, and with nothing else."""
    mask, is_special = (
        options.get("attn_mask"),
        options.get("is_causal") or options.get("enable_gqa"),
    )
    has_mask = mask is not None and mask.is_floating_point()
    return len(args) == 3 and has_mask and not is_special and 0 < options.get("dropout_p", 0) < 1
