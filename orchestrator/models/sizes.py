"""How many parameters a pretrained model has, and the memory that training it takes."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.models.checks import require_extra
from trainable.errors import InputError
from trainable.settings import FineTuning, Lora
from trainable.store import Store

WORKING_BYTES = 2_000_000_000
"""What a worker needs beside the weights: its libraries, the corpus, and a batch's activations."""


class Size(NamedTuple):
    parameters: int
    trained: int

    @property
    def least_bytes(self) -> int:
        """Four bytes for each weight, and twelve more for a trained one's gradient and averages."""
        return 4 * self.parameters + 12 * self.trained

    @property
    def usual_bytes(self) -> int:
        """What a worker on a CPU should have."""
        return self.least_bytes + self._working_bytes

    @property
    def host_bytes(self) -> int:
        """What a worker on a GPU should have of its machine's own memory.

        The whole model is loaded there first. Later, each epoch's trained weights and their two
        averages are copied there to be stored.
        """
        return max(4 * self.parameters, 12 * self.trained) + self._working_bytes

    @property
    def _working_bytes(self) -> int:
        return min(WORKING_BYTES, 32 * self.parameters)

    def require_room(self, name: str, available: int) -> None:
        if self.least_bytes > available:
            remedy = "Name a smaller model"
            if self.trained == self.parameters:
                remedy = "Set model.lora.rank, name a smaller model"
            raise InputError(
                f"{name}: too large for the memory. Training it needs over "
                f"{self.least_bytes / 1e9:,.1f} GB, and a worker can have {available / 1e9:,.1f}. "
                f"{remedy}, or use a machine with more memory."
            )


def size_of(store: Store, tuning: FineTuning) -> Size:
    folder = store.models.local(tuning.model)
    if not folder.is_dir():
        raise InputError(f"{folder}: the copy of the model is gone. `d2tctl study run` makes one.")
    return size_in(folder, tuning.lora)


@cache
def size_in(folder: Path, lora: Lora) -> Size:
    require_extra()
    from trainable.pretrained.loading import count_parameters

    return Size(*count_parameters(folder, lora))
