"""What a token costs a pretrained model in memory, and so how many one pass may hold.

These are estimates. A pass that runs out of memory all the same is taken again in parts.
"""

import math
from typing import Any

import torch
from torch import nn
from transformers.modeling_layers import GradientCheckpointingLayer

from trainable.training.memory import count_that_fits

T5_SMALL_PARAMETERS = 60_000_000
CPU_TRAINED_TOKENS = 750
"""For T5-small and larger models. Dropout follows the parts, so no machine may have its own."""
MOST_GPU_TRAINED_TOKENS = 32_768
MOST_CPU_DECODED_TOKENS = 8_192
MOST_GPU_DECODED_TOKENS = 131_072
FEWEST_TOKENS = 32
"""In decoding, a shorter input counts as this long, since its text takes memory too."""

CPU_KEPT_BYTES = 4 << 30
"""On a CPU, a part that would keep more than this for its backward pass is recomputed."""
KEPT_EXCESS = 1.5
"""Parts are uneven. On a GPU, one may be so many times its planned size and still be kept."""
CPU_LOGIT_ROWS = 1024
"""More than a usual part has, so that its rounding is the same whether or not it is recomputed."""
GPU_LOGIT_ROWS = 256

FP32_BYTES = 4
COPIES_OF_ACTIVATIONS = 2
"""For each input or output of a linear layer, a norm or an activation keeps about one more."""
COPIES_OF_LOGITS = 3
"""The logits, the log-probabilities and their gradient."""
PLACES_FOR_AN_INPUT_TOKEN = 3
"""The cache has the input, and a text that is seldom over twice as long."""


def logit_rows(device: torch.device) -> int:
    """For how many tokens a recomputed part has logits at a time."""
    return CPU_LOGIT_ROWS if device.type == "cpu" else GPU_LOGIT_ROWS


class Footprint:
    def __init__(self, model: Any) -> None:
        """model: without an adapter, which adds little."""
        self._model = model
        self._parameters: int = model.num_parameters()
        self._activations = _linear_widths(model)
        self._logit_bytes: int = COPIES_OF_LOGITS * FP32_BYTES * len(_output_weight(model))
        self.cached_numbers = 0
        """How many decoding keeps for each token that it has read. `probes` measures it."""

    def training_bytes(self, dtype: torch.dtype) -> int:
        """What a token keeps until the backward pass."""
        return COPIES_OF_ACTIVATIONS * dtype.itemsize * self._activations + self._logit_bytes

    def recomputed_bytes(self, tokens: int, device: torch.device, dtype: torch.dtype) -> int:
        """The peak of a pass that keeps only each layer's input, and takes logits in pieces."""
        modules = self._model.modules()
        layers = max(1, sum(isinstance(each, GradientCheckpointingLayer) for each in modules))
        inputs = FP32_BYTES * layers * _output_weight(self._model).shape[1]
        one_layer = COPIES_OF_ACTIVATIONS * dtype.itemsize * self._activations // layers
        logits = min(tokens, logit_rows(device)) * self._logit_bytes
        # A layer's gradients take as much as its activations. By then the logits are gone.
        return tokens * inputs + max(2 * tokens * one_layer, logits)

    def cpu_pass_bytes(self, sentences: int, length: int, dtype: torch.dtype) -> int:
        """The peak of a part on a CPU, for a batch of so many sentences of at most this length."""
        cpu = torch.device("cpu")
        part = max(length, int(self.trained_tokens(cpu, dtype)))
        tokens = min(part, sentences * length)
        if tokens > self.kept_tokens(cpu, dtype):
            return self.recomputed_bytes(tokens, cpu, dtype)
        return tokens * self.training_bytes(dtype)

    def embedding_bytes(self) -> int:
        """In fp32. No other weight is usually as large."""
        return FP32_BYTES * _output_weight(self._model).numel()

    def frozen_bytes(self, dtype: torch.dtype) -> int:
        """The weights of a frozen model, whose linear layers are in `dtype`."""
        held = set()
        for layer in self._model.modules():
            for name, weight in layer.named_parameters(recurse=False):
                is_rounded = isinstance(layer, nn.Linear) and name == "weight"
                # An output layer that is tied to the embedding is held once in each type.
                held.add((weight, dtype.itemsize if is_rounded else FP32_BYTES))
        return sum(weight.numel() * itemsize for weight, itemsize in held)

    def kept_tokens(self, device: torch.device, dtype: torch.dtype) -> float:
        """A part of more tokens than this has its activations recomputed."""
        if device.type == "cpu":
            return CPU_KEPT_BYTES / self.training_bytes(dtype)
        return KEPT_EXCESS * self.trained_tokens(device, dtype)

    def trained_tokens(self, device: torch.device, dtype: torch.dtype) -> float:
        """How many tokens one part of a batch may have."""
        if device.type == "cpu":
            # A token's activations shrink about as the root of the parameters.
            return CPU_TRAINED_TOKENS * max(1, math.sqrt(T5_SMALL_PARAMETERS / self._parameters))
        gradients = FP32_BYTES * self._trained_parameters()
        reserved = gradients + self._rounded_bytes(dtype)
        fitting = count_that_fits(self.training_bytes(dtype), device, reserved)
        return min(MOST_GPU_TRAINED_TOKENS, fitting)

    def decoded_tokens(self, device: torch.device, dtype: torch.dtype) -> int:
        """How many input tokens may be decoded together, counted once for each row."""
        cache_bytes = PLACES_FOR_AN_INPUT_TOKEN * FP32_BYTES * self.cached_numbers
        each = cache_bytes + self._logit_bytes / FEWEST_TOKENS
        if device.type == "cpu":
            return min(MOST_CPU_DECODED_TOKENS, count_that_fits(each, device))
        fitting = count_that_fits(each, device, self._rounded_bytes(dtype))
        return min(MOST_GPU_DECODED_TOKENS, fitting)

    def _rounded_bytes(self, dtype: torch.dtype) -> int:
        """The copies of the trained weights that autocast keeps during a pass."""
        return 0 if dtype == torch.float32 else dtype.itemsize * self._trained_parameters()

    def _trained_parameters(self) -> int:
        count: int = self._model.num_parameters(only_trainable=True)
        return count


def _output_weight(model: Any) -> torch.Tensor:
    weight: torch.Tensor = model.get_output_embeddings().weight
    return weight


def _linear_widths(model: nn.Module) -> int:
    """The numbers that go into and come out of the linear layers for one token, but the logits."""
    output_weight = _output_weight(model)
    total = 0
    for layer in model.modules():
        if isinstance(layer, nn.Embedding):
            continue
        for weight in layer.parameters(recurse=False):
            if weight.dim() > 1 and weight is not output_weight:
                total += sum(weight.shape[-2:])
    return total
