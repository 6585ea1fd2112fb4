"""chrF++ and TER, both sacrebleu's.

Its statistics of single sentences are private methods, which its own significance tests use too.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.scripts import Script
from trainable.metrics.standard.base import StandardMetric


class _FromSacrebleu(StandardMetric, ABC):
    @abstractmethod
    def _make(self, references: Any = None) -> Any: ...

    @property
    def signature(self) -> str:
        counts = set(map(len, self.inputs.texts))
        return str(self._make(list(zip_longest(*(["word"] * n for n in counts)))).get_signature())

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        metric = self._metric
        for output in outputs:
            text = metric._preprocess_segment(self._spaced(output.text))
            yield metric._compute_segment_statistics(text, self._references[output.place])

    def score(self, totals: Statistics) -> float:
        return float(self._metric._compute_score_from_stats(totals).score)

    @cached_property
    def _metric(self) -> Any:
        return self._make()

    @cached_property
    def _references(self) -> Any:
        texts = [list(map(self._spaced, own)) for own in self.inputs.texts]
        return self._metric._cache_references(list(zip_longest(*texts)))

    def _spaced(self, text: str) -> str:
        """The text as sacrebleu is given it."""
        return text


class Chrf(_FromSacrebleu):
    heading = "chrF++"

    def _make(self, references: Any = None) -> Any:
        from sacrebleu.metrics.chrf import CHRF

        return CHRF(word_order=2, references=references)


class Ter(_FromSacrebleu):
    heading = "TER"
    higher_is_better = False
    is_costly = True  # It searches for shifts against every reference.

    @property
    def signature(self) -> str:
        prefix = "split:char|" if self._script == "southeast-asian" else ""
        return prefix + super().signature

    @property
    def _script(self) -> Script:
        return self.inputs.script if self.inputs.written else "spaced"

    def _make(self, references: Any = None) -> Any:
        from sacrebleu.metrics.ter import TER

        # Its support for Chinese and Japanese is part of its normalisation.
        is_asian = self._script in ("chinese", "japanese")
        return TER(normalized=is_asian, asian_support=is_asian, references=references)

    def _spaced(self, text: str) -> str:
        """sacrebleu's TER cannot split Thai and its like, so it is given their characters."""
        return " ".join(text) if self._script == "southeast-asian" else text
