"""Dropout for a CPU, where torch draws each entry of a mask by itself."""

import math

import numpy as np
import torch
from torch import Tensor

from trainable.pretrained.kernels.attention import UnfusedAttention

LEVELS = 1 << 16
"""Each entry of a mask is decided by 16 random bits."""
ENTRIES_PER_DRAW = 4
"""A draw has 64 bits."""


class QuickDropout(UnfusedAttention):
    """Within it, a model's dropout follows from this seed, that of its attention included."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)

    def replay(self) -> "QuickDropout":
        """Another, which will draw the masks that this one draws next."""
        twin = QuickDropout(0)
        twin._bits.state = self._bits.state
        return twin

    def _dropout(
        self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        if not (training and 0 < p < 1):
            return super()._dropout(input, p, training, inplace)
        count = input.numel()
        draws = self._bits.random_raw(math.ceil(count / ENTRIES_PER_DRAW))
        levels = draws.view(np.uint16)[:count]
        is_kept = torch.from_numpy((levels >= round(p * LEVELS)).view(np.uint8))
        mask = is_kept.to(input.dtype).mul_(1 / (1 - p))
        return input * mask.view(input.shape)
