"""Dropout for a CPU, where torch spends a fifth of a step on drawing its masks one by one."""

import numpy as np
import torch
from torch import Tensor

from trainable.pretrained.kernels.attention import QuickAttention

LEVELS = 1 << 16
"""Each number of a mask is drawn from so many, four from every random word."""


class QuickDropout(QuickAttention):
    """Within it, a model's dropout follows from this seed. That of its attention does too."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)

    def _dropout(
        self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        if not (training and 0 < p < 1):
            return super()._dropout(input, p, training, inplace)
        count = input.numel()
        draws = self._bits.random_raw(-(-count // 4)).view(np.uint16)[:count]
        is_kept = torch.from_numpy((draws >= round(p * LEVELS)).view(np.uint8))
        return input * is_kept.to(input.dtype).mul_(1 / (1 - p)).view(input.shape)
