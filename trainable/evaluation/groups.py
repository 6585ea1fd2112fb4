"""How many of a split's inputs are decoded or scored at once."""

import math

import torch

from trainable.corpus.vocabulary import EncodedInputs, Shape
from trainable.settings import ModelSettings
from trainable.training.device import is_asynchronous
from trainable.training.memory import count_that_fits

CPU_ROWS_AT_ONCE = 320
"""So many stay in a core's cache. Rounding depends on them, so they are always the same."""

BYTES_PER_WORD = 16
"""The logits, and the copies that a softmax or the pointer's mixture makes of them."""
BYTES_PER_UNIT = 96
"""For each unit of the LSTM: its gates and states, before and after a step."""
BYTES_PER_SOURCE_UNIT = 24
"""For each source token and unit: attention's and the checklist's keys and values."""


class RowBytes:
    """Roughly what one trial's pass holds at its peak, for each row of a state."""

    def __init__(self, shape: Shape, settings: ModelSettings, inputs: EncodedInputs) -> None:
        source_tokens = 0 if inputs.widths is None else inputs.features.shape[1]
        self.token = BYTES_PER_WORD * shape.words + BYTES_PER_UNIT * settings.hidden
        """For each token that is read."""
        self.source = BYTES_PER_SOURCE_UNIT * source_tokens * settings.hidden
        """For each sentence that is being read, however many of its tokens."""


def group_size(bytes_each: float, device: torch.device, beam: int = 1) -> int:
    """How many inputs to take at once. bytes_each: what one takes, with all its rows.

    A GPU takes as many as fit. A CPU takes a fixed number of rows, of which an input has `beam`.
    """
    if is_asynchronous(device):
        return count_that_fits(bytes_each, device)
    return max(1, CPU_ROWS_AT_ONCE // beam)


def groups_of(inputs: int, size: int, parts: int = 1) -> list[slice]:
    """Consecutive groups of at most `size` inputs, made so many times smaller.

    >>> [(group.start, group.stop) for group in groups_of(5, 100, parts=2)]
    [(0, 3), (3, 5)]
    """
    step = max(1, math.ceil(min(size, inputs) / parts))
    return [slice(start, min(start + step, inputs)) for start in range(0, inputs, step)]
