"""What the metrics with a pretrained model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from trainable.errors import counted
from trainable.files import read_json
from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.standard.base import StandardMetric

if TYPE_CHECKING:
    from trainable.metrics.standard.network import ScoringModel

OUTPUTS_AT_ONCE = 64


class NeuralMetric(StandardMetric, ABC):
    is_ratio = True
    is_costly = True
    extra = ("pretrained", "transformers")

    @abstractmethod
    def _load(self) -> "ScoringModel": ...

    @abstractmethod
    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]: ...

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        for first in range(0, len(outputs), OUTPUTS_AT_ONCE):
            yield from self._count(outputs[first : first + OUTPUTS_AT_ONCE])

    def score(self, totals: Statistics) -> float | None:
        part, whole = totals
        return 100 * part / whole if whole else None

    @property
    def has_cut_texts(self) -> bool:
        is_loaded = "network" in vars(self)
        return is_loaded and self.network.cut_texts > 0

    def warnings(self) -> list[str]:
        if not self.has_cut_texts:
            return []
        texts = counted(self.network.cut_texts, "text")
        most = self.network.most_tokens
        return [f"{self.heading}: its model reads {most:,} tokens, which cut off {texts}."]

    @cached_property
    def network(self) -> "ScoringModel":
        return self._load()

    @cached_property
    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = read_json(self.model.folder / "config.json")
        return config

    @property
    def model_signature(self) -> str:
        return f"model:{self.model.name}|sha:{self.model.fingerprint[:8]}"
