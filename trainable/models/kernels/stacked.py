"""How the model's heavy operations are written: for a stack of trials, with their own gradients.

A kernel is a function of tensors whose first dimension is a stack. It returns its outputs and
the function that takes their gradients to its inputs'. The model calls it with a stack of one;
under `vmap` the same call runs once for the whole cohort.

Products are computed in the weights' type, fp32 or bf16. Everything between them is fp32.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from trainable.models.kernels.onednn import HAS_AVX512_ONEDNN, onednn_linear

Backward = Callable[..., Sequence[Tensor | None]]
Result = tuple[Sequence[Tensor], Backward]

# MKL, torch's choice for fp32, uses AVX-512 on Intel's processors alone. oneDNN uses it on any, but
# costs more at every call.
ONEDNN_IS_FASTER = HAS_AVX512_ONEDNN and "Intel" not in torch.cpu.get_capabilities()["cpu_name"]
ONEDNN_MIN_PRODUCT = 1_000_000
"""The multiplications in a product below which a call to oneDNN costs more than it saves."""
CACHE_LINE = 16
"""In fp32 numbers."""


def rounded_up(rows: int) -> int:
    """The number of rows to compute with: one of a few, at most 7% more than a large `rows`.

    oneDNN compiles and keeps a kernel for every shape, at 0.5 ms and 0.7 MB each.

    >>> [rounded_up(rows) for rows in (50, 65, 730)]
    [50, 80, 736]
    """
    step = 1 if rows <= 64 else max(16, 1 << (rows.bit_length() - 5))
    return math.ceil(rows / step) * step


def with_spare_rows(values: Tensor) -> Tensor:
    """(stack, rows, width), with rows of zeros added to make `rounded_up(rows)`."""
    spare = rounded_up(values.shape[1]) - values.shape[1]
    return pad(values, (0, 0, 0, spare)) if spare else values


def apply_kernel(
    kernel: Callable[..., Result], *tensors: Tensor, **shared: Any
) -> tuple[Tensor, ...]:
    """The kernel's outputs. shared: what is the same for every trial, such as indices."""
    outputs: tuple[Tensor, ...] = _Stacked.apply(_Call(kernel, shared), *tensors)
    return outputs


def product(
    left: Tensor, right: Tensor, plus: Tensor | None = None, *, aligned: bool = False
) -> Tensor:
    """(stack, rows, inner) times (stack, inner, columns), plus a term that broadcasts.

    aligned: the result's rows may have gaps between them. With a width such as a vocabulary's,
    MKL takes half as long again to write rows that straddle cache lines.
    """
    _, rows, inner = left.shape
    columns = right.shape[2]
    # Gathering oneDNN's results is a copy, which only a long inner dimension pays for.
    is_large = rows * inner * columns >= ONEDNN_MIN_PRODUCT and inner >= 64
    is_large_fp32 = is_large and left.is_cpu and left.dtype == torch.float32
    if not (ONEDNN_IS_FASTER and is_large_fp32):
        out = None
        if is_large_fp32 and aligned and columns % CACHE_LINE:
            room = math.ceil(columns / CACHE_LINE) * CACHE_LINE
            out = left.new_empty((len(left), rows, room))[:, :, :columns]
        if plus is None:
            return torch.bmm(left, right, out=out)
        return torch.baddbmm(plus, left, right, out=out)
    each = [onednn_linear(a, b) for a, b in zip(left, right.mT, strict=True)]
    result = torch.stack(each) if len(each) > 1 else each[0][None]
    return result if plus is None else result.add_(plus)


def tanh_into(values: Tensor, out: Tensor) -> Tensor:
    if not values.is_cpu:
        return torch.tanh(values, out=out)
    # NumPy's is vectorised everywhere. MKL's, which torch calls, takes ten times as long on AMD.
    np.tanh(values.numpy(), out=out.numpy())
    return out


class _Call:
    """Carries a kernel into `_Stacked.forward`, and its backward function out."""

    backward: Backward

    def __init__(self, kernel: Callable[..., Result], shared: dict[str, Any]) -> None:
        self.kernel = kernel
        self.shared = shared


class _Stacked(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        outputs, call.backward = call.kernel(*tensors, **call.shared)
        # `backward` may hold an output. Autograd gets an alias, or they would keep each other.
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call = inputs[0]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        backward = vars(ctx.call).pop("backward")  # Frees what it holds as soon as it has run.
        return None, *backward(*gradients)

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], call: _Call, *tensors: Tensor) -> Any:
        trials = info.batch_size
        stacks = []
        for tensor, dim in zip(tensors, dims[1:], strict=True):
            by_trial = (
                tensor.expand(trials, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
            )
            stacks.append(by_trial.flatten(0, 1))
        outputs = _Stacked.apply(call, *stacks)
        return tuple(output.unflatten(0, (trials, -1)) for output in outputs), 0
