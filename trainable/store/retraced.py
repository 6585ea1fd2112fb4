"""The record of weights that were trained again, and did not come out as the committed ones."""

from pathlib import Path
from typing import NamedTuple

from trainable.errors import InputError
from trainable.files import Unreadable, read_json


class Retraced(NamedTuple):
    epoch: int
    committed_sha256: str
    """The checksum of the weights that these stand in for."""
    weights_sha256: str
    same_outputs: int
    """For how many of the validation and test inputs they write what the store has."""
    outputs: int


def read_retraced(path: Path) -> Retraced | None:
    """None if the record is missing or damaged. Its weights then fail their checksum."""
    try:
        return Retraced(**read_json(path))
    except Unreadable:
        raise
    except (InputError, TypeError):
        return None
