"""AdamW with clipping, and its state by the weights' names."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from trainable.settings import TrainSettings

KINDS = ("mean", "square", "step")


class AdamW:
    def __init__(self, weights: Mapping[str, Tensor], settings: TrainSettings) -> None:
        self._weights, self._settings = weights, settings
        self.state = {
            f"{kind}.{name}": weight.new_zeros(()) if kind == "step" else torch.zeros_like(weight)
            for name, weight in weights.items()
            for kind in KINDS
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for key, tensor in self.state.items():
            tensor.copy_(state[key])

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """By the weights' gradients, which it then frees."""
        gradients = {name: w.grad for name, w in self._weights.items() if w.grad is not None}
        if not gradients:
            # A flat loss leaves none, yet momentum still moves the weights that the model uses.
            used = (name for name in self._weights if self.state[f"step.{name}"])
            gradients = {name: torch.zeros_like(self._weights[name]) for name in used}
        if most := self._settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._weights.values(), most)
        # As in transformers' own Trainer, biases and norms do not decay.
        for is_matrix in (True, False):
            names = [name for name, own in gradients.items() if (own.dim() > 1) == is_matrix]
            means, squares, steps = ([self.state[f"{kind}.{n}"] for n in names] for kind in KINDS)
            adamw(
                [self._weights[name] for name in names],
                [gradients[name] for name in names],
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self._settings.weight_decay if is_matrix else 0.0,
                eps=1e-8,
                maximize=False,
            )
        for weight in self._weights.values():
            weight.grad = None
