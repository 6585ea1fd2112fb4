"""Faithfulness by natural language inference (Dušek and Kasner, 2020). It needs no lexicon."""

from abc import ABC
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from trainable.errors import InputError
from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.facts.statements import statements
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.standard.neural import NeuralMetric
from trainable.metrics.text import composed

if TYPE_CHECKING:
    from trainable.metrics.standard.network import ScoringModel

TEMPLATES_VERSION = 1
"""Of the sentences that facts become."""


class _Entailment(NeuralMetric, ABC):
    higher_is_better = False
    needs_records = True
    model_option = "nli_model"

    @property
    def signature(self) -> str:
        return f"{self.model_signature}|label:{self._label}|templates:{TEMPLATES_VERSION}"

    @property
    def _label(self) -> int:
        """Models number their classes differently."""
        if self.model.layer:
            raise InputError(f"{self.model.name}: only BERTScore takes a layer. Remove the @.")
        for number, name in self.config.get("id2label", {}).items():
            if name.lower().startswith("entail"):
                return int(number)
        raise InputError(
            f'{self.model.name}: none of its labels is "entailment". Name a model that was trained '
            "for natural language inference, such as FacebookAI/roberta-large-mnli."
        )

    def _load(self) -> "ScoringModel":
        return _classifier(self.model)

    def _statements(self, output: OutputToScore) -> list[str]:
        return list(map(composed, statements(self.inputs.cases[output.place].record)))

    def _fails(self, pairs: Sequence[tuple[str, str]]) -> Iterator[bool]:
        """For each (premise, hypothesis), whether any other class is likelier than entailment."""
        distinct = list(dict.fromkeys(pairs))
        labels = {}
        premises, hypotheses = ([pair[side] for pair in distinct] for side in (0, 1))
        for rows, _, result in self.network.batches(premises, hypotheses):
            for row, label in zip(rows, result.logits.argmax(1).tolist(), strict=True):
                labels[distinct[row]] = label
        return (labels[pair] != self._label for pair in pairs)


class Omitted(_Entailment):
    """The share of the facts that their text does not entail."""

    heading = "NLI omitted"

    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        facts = list(map(self._statements, outputs))
        asked = zip(outputs, facts, strict=True)
        fails = self._fails([(output.text, fact) for output, own in asked for fact in own])
        for output, own in zip(outputs, facts, strict=True):
            omitted = sum(islice(fails, len(own)))
            yield omitted if output.tokens else len(own), len(own)


class Unsupported(_Entailment):
    """The share of the texts that all their facts together do not entail."""

    heading = "NLI unsupported"

    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        pairs = [(" ".join(self._statements(output)), output.text) for output in outputs]
        fails = self._fails(list(filter(all, pairs)))
        for facts, text in pairs:
            yield next(fails) if facts and text else 0, bool(facts)


@lru_cache(maxsize=1)
def _classifier(model: Pretrained) -> "ScoringModel":
    """Both metrics, on both splits, share one copy."""
    from transformers import AutoModelForSequenceClassification

    from trainable.metrics.standard.network import ScoringModel

    return ScoringModel(model, AutoModelForSequenceClassification)
