"""How many parameters a pretrained model has, and how many of them a trial trains."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.models.checks import require_extra
from trainable.errors import InputError
from trainable.settings import FineTuning, Lora
from trainable.store import Store


class Size(NamedTuple):
    parameters: int
    trained: int


def size_of(store: Store, tuning: FineTuning) -> Size:
    return size_in(folder_of(store, tuning), tuning.lora)


def folder_of(store: Store, tuning: FineTuning) -> Path:
    folder = store.models.local(tuning.model)
    if not folder.is_dir():
        raise InputError(f"{folder}: the copy of the model is gone. `d2tctl study run` makes one.")
    require_extra()
    return folder


@cache
def size_in(folder: Path, lora: Lora) -> Size:
    require_extra()
    from trainable.pretrained.loading import count_parameters

    return Size(*count_parameters(folder, lora))
