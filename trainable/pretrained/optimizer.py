"""torch's AdamW with clipping, and its state by the weights' names."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from trainable.settings import TrainSettings

STATE_NAMES = {"exp_avg": "mean", "exp_avg_sq": "square", "step": "step"}
"""torch's name for each part of a weight's state, and the store's."""


class AdamW:
    def __init__(self, weights: Mapping[str, Tensor], settings: TrainSettings) -> None:
        self._weights = list(weights.values())
        self._clip_norm = settings.clip_norm
        # As in transformers' own Trainer, biases and norms do not decay.
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self._weights if weight.dim() > 1]},
            {
                "params": [weight for weight in self._weights if weight.dim() <= 1],
                "weight_decay": 0.0,
            },
        ]
        self._optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.state: dict[str, Tensor] = {}
        # Made now and not at the first step, so that there is something to restore into.
        for name, weight in weights.items():
            for key, stored in STATE_NAMES.items():
                zeros = weight.new_zeros(()) if key == "step" else torch.zeros_like(weight)
                self._optimizer.state[weight][key] = zeros
                self.state[f"{stored}.{name}"] = zeros

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for key, tensor in self.state.items():
            tensor.copy_(state[key])

    def drop_gradients(self) -> None:
        self._optimizer.zero_grad()

    def step(self, rate: float) -> None:
        """Updates the weights by their gradients, and then frees the gradients."""
        if all(weight.grad is None for weight in self._weights):
            # The backward pass was skipped, yet momentum still moves the weights in use.
            for weight in self._weights:
                if self._optimizer.state[weight]["step"]:
                    weight.grad = torch.zeros_like(weight)
        if self._clip_norm:
            torch.nn.utils.clip_grad_norm_(self._weights, self._clip_norm)
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self.drop_gradients()
