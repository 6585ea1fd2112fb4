"""TER (Snover et al., 2006). sacrebleu finds each output's edits."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.scripts import Script
from trainable.metrics.standard.base import StandardMetric

if TYPE_CHECKING:
    from sacrebleu.metrics.ter import TER


class Ter(StandardMetric):
    heading = "TER"
    higher_is_better = False
    is_costly = True  # It searches for shifts against every reference.

    @property
    def signature(self) -> str:
        prefix = "split:char|" if self._script == "southeast-asian" else ""
        return f"{prefix}{self._sacrebleu().get_signature()}"

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        """The fewest edits that make a reference of it, and the references' mean length."""
        ter = self._sacrebleu()
        for output in outputs:
            references = [self._spaced(text) for text in self.inputs.texts[output.place]]
            found = ter.sentence_score(self._spaced(output.text), references)
            yield found.num_edits, found.ref_length

    def score(self, totals: Statistics) -> float:
        edits, length = totals
        if not length:
            return 100.0 if edits else 0.0
        return 100 * (edits / length)

    @cached_property
    def _script(self) -> Script:
        return self.inputs.script if self.inputs.written else "spaced"

    def _sacrebleu(self) -> "TER":
        from sacrebleu.metrics.ter import TER

        # Its support for Chinese and Japanese is part of its normalisation.
        is_asian = self._script in ("chinese", "japanese")
        references = self.inputs.stand_in_references
        return TER(normalized=is_asian, asian_support=is_asian, references=references)

    def _spaced(self, text: str) -> str:
        """sacrebleu's TER cannot split Thai and its like, so it is given their characters."""
        return " ".join(text) if self._script == "southeast-asian" else text
