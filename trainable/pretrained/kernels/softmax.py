"""A few entries of a log-softmax, without the four fp32 matrices that torch holds for them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from trainable.models.kernels.softmax import CACHED_ENTRIES


def picked(logits: Tensor, rows: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """log softmax(logits)[rows, words], and each row's mean over all words. Both are fp32.

    If gradients are wanted, no entry may be picked twice.
    """
    found: tuple[Tensor, Tensor] = _Picked.apply(logits, rows, words)
    return found


class _Picked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, rows: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        # The likeliest word's logit and log-probability give every other word's.
        peaks, tops, means = logits.new_empty((3, len(logits)), dtype=torch.float32)
        for piece, peak, top, mean in _pieces(logits, peaks, tops, means):
            piece = piece.float()
            log_probs = piece.log_softmax(1)
            torch.amax(piece, 1, out=peak)
            torch.amax(log_probs, 1, out=top)
            torch.mean(log_probs, 1, out=mean)
        found = logits[rows, words].float() - peaks[rows] + tops[rows]
        ctx.save_for_backward(logits, rows, words, found)
        return found, means

    @staticmethod
    def backward(ctx: Any, d_found: Tensor, d_means: Tensor) -> Any:
        logits, rows, words, found = ctx.saved_tensors
        # As when every pair has its margin. Given no gradient, the layers below compute nothing.
        if logits.is_cpu and not (d_found.any() or d_means.any()):
            return None, None, None
        per_row = d_means.index_add(0, rows, d_found)
        even = d_means / logits.shape[1]
        gradient = torch.empty_like(logits)
        for piece, own, weight, plus in _pieces(logits, gradient, -per_row[:, None], even[:, None]):
            torch.addcmul(plus, piece.float().softmax(1), weight, out=own)
        # At a picked entry the gradient is like 1 - p, which needs p in fp32 as it nears 1.
        exact = d_found + even[rows] - per_row[rows] * found.exp()
        gradient[rows, words] = exact.to(gradient.dtype)
        return gradient, None, None


def _pieces(logits: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    size = max(1, CACHED_ENTRIES // logits.shape[1]) if logits.is_cpu else len(logits)
    return zip(*(each.split(size) for each in (logits, *others)), strict=True)
