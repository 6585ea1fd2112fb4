"""Faithfulness by natural language inference (Dušek and Kasner, 2020). It needs no lexicon."""

from abc import ABC
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from trainable.errors import InputError
from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.facts.statements import statements
from trainable.metrics.standard.base import DEFAULT_MODELS, Pretrained
from trainable.metrics.standard.neural import NeuralMetric
from trainable.metrics.text import composed

if TYPE_CHECKING:
    from trainable.metrics.standard.network import ScoringModel

TEMPLATES_VERSION = 1
"""Raise this with any change to the sentences that facts become."""


class _Entailment(NeuralMetric, ABC):
    higher_is_better = False
    needs_records = True
    model_option = "nli_model"

    @property
    def signature(self) -> str:
        return f"{self.model_signature}|label:{self._label}|templates:{TEMPLATES_VERSION}"

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.model.name == DEFAULT_MODELS["nli_model"] and not self.inputs.is_english:
            warnings.append(
                f"{self.heading}: its model is for English, and the references are not. Name a "
                "multilingual one with --nli-model, or in a study with select.nli_model."
            )
        return warnings

    @property
    def _label(self) -> int:
        """The number of the class "entailment", which differs from model to model."""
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

    def _not_entailed(self, pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those (premise, hypothesis) for which another class is likelier than entailment."""
        distinct = list(dict.fromkeys(pairs))
        premises = [premise for premise, _ in distinct]
        hypotheses = [hypothesis for _, hypothesis in distinct]
        entailment = self._label
        failed = set()
        for rows, _, result in self.network.batches(premises, hypotheses):
            for row, label in zip(rows, result.logits.argmax(1).tolist(), strict=True):
                if label != entailment:
                    failed.add(distinct[row])
        return failed


class Omitted(_Entailment):
    """The share of the facts that their text does not entail."""

    heading = "NLI omitted"

    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        questions = []
        for output in outputs:
            questions.append([(output.text, fact) for fact in self._statements(output)])
        failed = self._not_entailed(list(chain.from_iterable(questions)))
        for output, pairs in zip(outputs, questions, strict=True):
            # An empty output omits every fact, whatever the model makes of it.
            omitted = sum(pair in failed or not output.tokens for pair in pairs)
            yield omitted, len(pairs)


class Unsupported(_Entailment):
    """The share of the texts that all their facts together do not entail."""

    heading = "NLI unsupported"

    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        pairs = [(" ".join(self._statements(output)), output.text) for output in outputs]
        failed = self._not_entailed([(facts, text) for facts, text in pairs if facts and text])
        for facts, text in pairs:
            is_unsupported = (facts, text) in failed
            yield is_unsupported, bool(facts)


@lru_cache(maxsize=1)
def _classifier(model: Pretrained) -> "ScoringModel":
    """Load the network. Both metrics, on both splits, share one copy."""
    from transformers import AutoModelForSequenceClassification

    from trainable.metrics.standard.network import ScoringModel

    return ScoringModel(model, AutoModelForSequenceClassification)
