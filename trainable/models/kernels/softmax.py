"""The output layer and its softmax in one kernel, which gives only the entries asked for.

Done plainly, (tokens, words) matrices are written and read a dozen times in a step. Here there
is one, overwritten in place: logits, then their exponentials, then their gradient.
"""

import math

import torch
from torch import Tensor

from trainable.models.kernels.stacked import Result, apply_kernel, product, with_spare_rows

CACHED_ENTRIES = 131_072
"""On a CPU the matrix is taken in pieces of this size, which stay in the core's own cache."""


def picked_log_probs(
    hidden: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, words: Tensor
) -> Tensor:
    """log softmax(hidden @ weight + bias)[rows, words], in fp32.

    An entry may be picked twice only if neither pick is given a gradient, as in padding.
    """
    stacks = (hidden[None], weight[None], bias[None])
    return apply_kernel(_picked, *stacks, rows=rows, words=words)[0].squeeze(0)


def _picked(hidden: Tensor, weight: Tensor, bias: Tensor, *, rows: Tensor, words: Tensor) -> Result:
    given = hidden.shape[1]
    hidden = with_spare_rows(hidden.to(weight.dtype))
    matrix = product(hidden, weight, bias, aligned=True)
    stack, tokens, width = matrix.shape
    # Indexed, because `gather` and `scatter_` copy the whole of a bf16 matrix to fp32.
    picked = matrix[:, rows, words].float()

    peaks, totals = picked.new_empty((2, stack * tokens, 1))
    size = max(1, CACHED_ENTRIES // width) if matrix.is_cpu else stack * tokens
    pieces = (whole.split(size) for whole in (matrix.flatten(0, 1), peaks, totals))
    for piece, peak, total in zip(*pieces, strict=True):
        logits = piece.float()
        torch.amax(logits, 1, keepdim=True, out=peak)
        # exp2 is several times as fast as exp on some processors, and slower on none.
        piece.copy_(logits.sub_(peak).mul_(1 / math.log(2)).exp2_())
        torch.sum(logits, 1, keepdim=True, out=total)
    peaks = peaks.view(stack, tokens)
    totals = totals.view(stack, tokens)
    log_probs = picked - peaks[:, rows] - totals.log()[:, rows]

    def backward(gradient: Tensor) -> tuple[Tensor, ...]:
        per_row = torch.zeros_like(totals).index_add_(1, rows, gradient)
        matrix.mul_((-per_row / totals).to(matrix.dtype)[:, :, None])
        # At a picked entry the gradient is like 1 - p, which needs p in fp32 as it nears 1.
        exact = gradient - per_row[:, rows] * log_probs.exp()
        matrix[:, rows, words] = exact.to(matrix.dtype)
        d_hidden = product(matrix, weight.mT)[:, :given]
        return d_hidden, product(hidden.mT, matrix, aligned=True), matrix.sum(1, keepdim=True)

    return [log_probs], backward
