"""Fitting work into a device's memory: sizing it beforehand, and cutting it up if that fails."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import TypeVar

import torch

from trainable.errors import is_out_of_memory
from trainable.training.device import release_memory

Result = TypeVar("Result")

CPU_BYTES = 1 << 30
"""What one pass may take on a CPU. Rounding depends on it, so it is the same on every machine."""
GPU_SHARE = 0.5
"""Of what is free. The rest is for an estimate's error, and for other workers on the card."""


def count_that_fits(bytes_each: float, device: torch.device, reserved: int = 0) -> int:
    """How many rows or tokens of this size one pass may hold.

    It is a power of two, so that small changes in the free memory seldom change any rounding.
    reserved: the bytes of a GPU that the pass will take whatever its size, such as for gradients.
    """
    budget = CPU_BYTES if device.type == "cpu" else GPU_SHARE * (_free_gpu_bytes() - reserved)
    count = max(1, int(budget / bytes_each))
    return 1 << (count.bit_length() - 1)


def _free_gpu_bytes() -> int:
    unclaimed, _ = torch.cuda.mem_get_info()
    return unclaimed + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


class Parts:
    """Into how many parts some work is cut. The count doubles whenever memory runs out."""

    def __init__(self) -> None:
        self.count = 1

    def run(self, work: Callable[[int], Result], most: int) -> Result:
        """Calls `work` with the count until it fits. A call that fails must change nothing.

        most: the count at which the parts can get no smaller, and the error is raised.
        """
        count = self.count
        while True:
            try:
                result = work(count)
                break
            except Exception as error:
                if count >= most or not is_out_of_memory(error):
                    raise
            # Out here the traceback is gone, and with it the tensors that did not fit.
            release_memory()
            count *= 2
        self.count = count
        return result


@cache
def parts_for(*work: Hashable) -> Parts:
    """The same `Parts` for the same work, so that a worker's next trial starts with what fitted."""
    return Parts()
