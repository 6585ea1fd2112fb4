"""The pieces that the encoder and the decoder share."""

from typing import Any

import torch
from torch import Tensor, nn


def uniform(shape: tuple[int, ...], fan_in: int, random: torch.Generator) -> nn.Parameter:
    """A parameter drawn as nn.Linear and nn.LSTM draw theirs."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=random))


class Linear(nn.Module):
    """A linear layer, or `copies` independent ones computed in one batched product.

    The weight is (inputs, outputs), unlike nn.Linear's: under vmap its gradient then comes out
    contiguous, as fused Adam needs it.
    """

    def __init__(
        self, inputs: int, outputs: int, random: torch.Generator, copies: int | None = None
    ) -> None:
        super().__init__()
        stack = () if copies is None else (copies,)
        self.weight = uniform((*stack, inputs, outputs), inputs, random)
        self.bias = uniform((*stack, 1, outputs), inputs, random)

    def forward(self, values: Tensor) -> Tensor:
        """values: ([copies,] rows, inputs). Returns ([copies,] rows, outputs)."""
        return (values @ self.weight).add_(self.bias)


def tanh_into(values: Tensor, out: Tensor) -> Tensor:
    """tanh, by the identity 2σ(2x) - 1 where that is faster: MKL's own crawls on AMD processors."""
    if values.device.type == "cpu" and values.dtype == torch.float32:
        return torch.add(values, values, out=out).sigmoid_().mul_(2).sub_(1)
    return torch.tanh(values, out=out)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(values: Tensor) -> Tensor:
        return tanh_into(values, torch.empty_like(values))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int], values: Tensor) -> tuple[Tensor, int]:
        return tanh(values), in_dims[0]


def tanh(values: Tensor) -> Tensor:
    result: Tensor = _Tanh.apply(values)
    return result
