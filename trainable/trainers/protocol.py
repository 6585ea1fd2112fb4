"""All that the loop asks of a trainer. A member is a trial's place among the trainer's trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from trainable.metrics.text import Tokens
from trainable.settings import Decoding
from trainable.store.checksums import Chunks
from trainable.store.schemas import Evaluation


class Snapshot(NamedTuple):
    """The content of an epoch's two files. On a GPU, further training does not change it."""

    weights: Chunks
    state: Chunks


class Trainer(Protocol):
    def train_epoch(self, epoch: int) -> list[float]:
        """Returns each member's mean loss, which is not finite if the member has diverged."""

    def evaluate(self, members: Sequence[int]) -> list[dict[str, Evaluation]]:
        """Scores each of these members on validation and test, decoding greedily."""

    def decode(self, member: int, split: str, decoding: Decoding) -> list[Tokens]: ...

    def save(self, member: int) -> Snapshot: ...

    def restore(self, member: int, weights: Path, state: Path | None = None) -> None:
        """Loads a snapshot's files. Without its state, a member can only be evaluated."""
