"""Dense layers, and sums of embeddings."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from trainable.models.kernels.stacked import Result, apply_kernel, product, tanh_into


def uniform(shape: tuple[int, ...], fan_in: int) -> nn.Parameter:
    """A parameter drawn as nn.Linear and nn.LSTM draw theirs."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Linear(nn.Module):
    """A linear layer, or `copies` independent ones computed in one batched product.

    The weight is (inputs, outputs), unlike nn.Linear's: its gradient then comes out contiguous,
    as fused Adam needs it.
    """

    def __init__(self, inputs: int, outputs: int, copies: int | None = None) -> None:
        super().__init__()
        stack = () if copies is None else (copies,)
        self.weight = uniform((*stack, inputs, outputs), inputs)
        self.bias = uniform((*stack, 1, outputs), inputs)

    def forward(self, values: Tensor, *, tanh: bool = False) -> Tensor:
        """values: ([copies,] rows, inputs). Returns ([copies,] rows, outputs)."""
        return dense(values, self.weight, self.bias, tanh=tanh)


def dense(values: Tensor, weight: Tensor, bias: Tensor, *, tanh: bool = False) -> Tensor:
    """values @ weight + bias. It is a kernel so that its gradients too go through `product`."""
    if weight.dim() == 3:
        return apply_kernel(_dense, values, weight, bias, tanh=tanh)[0]
    return apply_kernel(_dense, values[None], weight[None], bias[None], tanh=tanh)[0].squeeze(0)


def _dense(values: Tensor, weight: Tensor, bias: Tensor, *, tanh: bool) -> Result:
    wants_gradient = values.requires_grad
    values = values.to(weight.dtype)
    outputs = product(values, weight, bias)
    if tanh:
        outputs = outputs.float()
        tanh_into(outputs, outputs)

    def backward(gradient: Tensor) -> tuple[Tensor | None, ...]:
        if tanh:
            gradient = torch.ops.aten.tanh_backward(gradient, outputs)
        gradient = gradient.to(weight.dtype).contiguous()
        d_values = product(gradient, weight.mT) if wants_gradient else None
        return d_values, product(values.mT, gradient), gradient.sum(1, keepdim=True)

    return [outputs], backward


def sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    """table: (entries, width). rows: (sums, terms), the entries to add. Returns (sums, width)."""
    return apply_kernel(_sum_rows, table[None], rows=rows)[0].squeeze(0)


def _sum_rows(table: Tensor, *, rows: Tensor) -> Result:
    stack, entries, width = table.shape
    sums, terms = rows.shape
    trials = torch.arange(stack, device=table.device)[:, None]
    bags = (rows.flatten() + entries * trials).view(-1, terms)
    outputs = embedding_bag(bags, table.detach().flatten(0, 1), mode="sum")

    def backward(gradient: Tensor) -> tuple[Tensor]:
        # The gradient is a sum of rows too: for each entry, those of the sums that it went into.
        used, places = rows.flatten().sort(stable=True)
        starts = torch.searchsorted(used, torch.arange(entries, device=table.device))
        sources = (places // terms + sums * trials).flatten()
        offsets = (starts + sums * terms * trials).flatten()
        totals = embedding_bag(sources, gradient.reshape(-1, width), offsets, mode="sum")
        return (totals.view(table.shape),)

    return [outputs.view(stack, sums, width)], backward
