"""A linear layer for the few rows that are left when most texts have ended."""

import torch
from torch import Tensor
from torch.nn import functional

from trainable.models.kernels.onednn import HAS_AVX512_ONEDNN, onednn_linear

FEW_ROWS = range(4, 32)
"""For so many MKL, torch's choice for fp32, takes up to twice as long as oneDNN with AVX-512."""


def few_row_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The arguments are torch's. It has no gradients."""
    is_fp32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_quicker = HAS_AVX512_ONEDNN and is_fp32 and input.shape[:-1].numel() in FEW_ROWS
    return (onednn_linear if is_quicker else functional.linear)(input, weight, bias)
