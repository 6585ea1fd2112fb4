"""A cohort's stacked weights, and Adam's update of them.

Each kind of number lies in one buffer that lasts as long as the cohort. So an update is one
fused call that allocates nothing, and a CUDA graph finds everything where it was.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

Tensors = dict[str, Tensor]

ALIGNMENT = 64
"""Each weight starts at a multiple of this many numbers, as vector instructions like."""


class _Trained(NamedTuple):
    """One stacked weight, and its stretch of each buffer."""

    stack: Tensor
    weights: Tensor
    gradients: Tensor
    means: Tensor
    squares: Tensor


class StackedAdam:
    def __init__(
        self,
        initial: Mapping[str, Tensor],
        trials: int,
        dtype: torch.dtype,
        learning_rate: float,
        frozen: Collection[str] = (),
        *,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
    ) -> None:
        """frozen: the weights that are stored but never updated."""
        self._weight_decay = weight_decay
        self._clip_norm = clip_norm
        self._shapes = {name: torch.Size([trials, *w.shape]) for name, w in initial.items()}
        self._sizes = []
        for shape in self._shapes.values():
            self._sizes.append(math.ceil(shape.numel() / ALIGNMENT) * ALIGNMENT)
        device = next(iter(initial.values())).device
        # A tensor, since a CUDA graph keeps the numbers that it was recorded with. The GPU's kernel
        # reads it as fp32. The CPU's reads fp64, so rounding it would change every trial's results.
        rate_type = torch.float64 if device.type == "cpu" else torch.float32
        self._learning_rate = torch.full((), learning_rate, dtype=rate_type, device=device)
        self._weights = torch.zeros(sum(self._sizes), device=device)
        self._gradients = torch.zeros_like(self._weights)
        self._means = torch.zeros_like(self._weights)
        self._squares = torch.zeros_like(self._weights)
        self._steps = torch.zeros(len(initial), device=device)  # Torch counts for each weight.
        for name, stack in self._named(self._weights).items():
            stack.copy_(initial[name])
        self._rounded = self._weights.to(dtype)
        # `data`, unlike `detach`, does not share the version counter that each update raises.
        self.stacks = {name: stack.data for name, stack in self._named(self._rounded).items()}
        """(trials, ...): the weights in the type that the model computes in. Adam's are fp32."""
        buffers = (self._weights, self._gradients, self._means, self._squares)
        parts = zip(self.stacks, *(buffer.split(self._sizes) for buffer in buffers), strict=True)
        self._trained = []
        for name, *stretches in parts:
            if name not in frozen:
                self._trained.append(_Trained(self.stacks[name].requires_grad_(), *stretches))

    def set_learning_rate(self, rate: float) -> None:
        """Sets the rate of every later update, even one that is replayed."""
        self._learning_rate.fill_(rate)

    def update(self, losses: Iterable[Tensor]) -> None:
        """Takes a step on the sum of these losses, freeing each one's graph before the next."""
        stacks = [each.stack for each in self._trained]
        gradients: list[Tensor] = []
        for loss in losses:
            if stacks:
                gradients = _added(
                    gradients, torch.autograd.grad(loss, stacks, materialize_grads=True)
                )
        if not stacks:
            return
        if self._clip_norm:
            gradients = _clipped(gradients, self._clip_norm)
        adam(
            params=[each.weights for each in self._trained],
            grads=self._flat(gradients),
            exp_avgs=[each.means for each in self._trained],
            exp_avg_sqs=[each.squares for each in self._trained],
            max_exp_avg_sqs=[],
            state_steps=list(self._steps[: len(stacks)]),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=self._weight_decay,
            decoupled_weight_decay=True,
            eps=1e-8,
            maximize=False,
        )
        self._round()

    def weights(self, member: int) -> Tensors:
        return {name: stack[member] for name, stack in self._named(self._weights).items()}

    def state(self, member: int) -> Tensors:
        state = {"step": self._steps[0]}
        for kind, buffer in (("mean", self._means), ("square", self._squares)):
            for name, stack in self._named(buffer).items():
                state[f"{kind}.{name}"] = stack[member]
        return state

    def restore(self, member: int, weights: Tensors, state: Tensors | None = None) -> None:
        for name, tensor in self.weights(member).items():
            tensor.copy_(weights[name])
        if state is not None:
            for name, tensor in self.state(member).items():
                tensor.copy_(state[name])
            self._steps.copy_(state["step"])
        self._round()

    def _flat(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """The gradients as flat fp32 tensors. Most large ones need no copy."""
        flat = []
        for own, gradient in zip(self._trained, gradients, strict=True):
            size = gradient.numel()
            is_fp32 = gradient.dtype == torch.float32
            if is_fp32 and gradient.is_contiguous() and size == len(own.gradients):
                flat.append(gradient.view(-1))
            else:
                own.gradients[:size].view(gradient.shape).copy_(gradient)
                flat.append(own.gradients)
        return flat

    def _round(self) -> None:
        if self._rounded is not self._weights:
            self._rounded.copy_(self._weights)

    def _named(self, buffer: Tensor) -> Tensors:
        """Views of a buffer, (trials, ...), by the weights' names."""
        parts = zip(self._shapes.items(), buffer.split(self._sizes), strict=True)
        return {name: part[: shape.numel()].view(shape) for (name, shape), part in parts}


def _added(totals: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
    if not totals:
        return list(gradients)
    return [total.float() + own for total, own in zip(totals, gradients, strict=True)]


def _clipped(gradients: Sequence[Tensor], most: float) -> list[Tensor]:
    """Clips each trial's gradients by their own norm, as `clip_grad_norm_` would."""
    rows = [gradient.reshape(len(gradient), -1).float() for gradient in gradients]
    norms = torch.stack([own.norm(dim=1) for own in rows]).norm(dim=0)
    scale = (most / (norms + 1e-6)).clamp(max=1)[:, None]
    return [(own * scale).view(like.shape) for own, like in zip(rows, gradients, strict=True)]
