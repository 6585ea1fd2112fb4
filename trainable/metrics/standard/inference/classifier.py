"""An inference model's probabilities for pairs of a premise and a hypothesis."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from trainable.errors import InputError
from trainable.files import read_json
from trainable.metrics.batched import MOST_REMEMBERED
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.standard.inference.questions import Pair

if TYPE_CHECKING:
    from trainable.metrics.standard.network import ScoringModel


class Labels(NamedTuple):
    """The numbers of a model's classes, which differ from model to model."""

    entailment: int
    contradiction: int | None
    """Some models only tell entailment from all else."""


class Probabilities(NamedTuple):
    entailment: float
    contradiction: float


def labels_of(model: Pretrained) -> Labels:
    if model.layer:
        raise InputError(f"{model.name}: only BERTScore takes a layer. Remove the @.")
    names = read_json(model.folder / "config.json").get("id2label", {})

    def number_of(stem: str) -> int | None:
        return next((int(at) for at, name in names.items() if name.lower().startswith(stem)), None)

    entailment = number_of("entail")
    if entailment is None:
        raise InputError(
            f'{model.name}: none of its labels is "entailment". Name a model that was trained '
            "for natural language inference, such as FacebookAI/roberta-large-mnli."
        )
    return Labels(entailment, number_of("contradict"))


class Classifier:
    """It remembers its answers, since the metrics ask the same, and outputs share sentences."""

    def __init__(self, network: "ScoringModel", labels: Labels) -> None:
        self._network = network
        self._labels = labels
        self._known: dict[Pair, Probabilities] = {}

    def probabilities(self, pairs: Iterable[Pair]) -> dict[Pair, Probabilities]:
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        distinct = list(dict.fromkeys(pairs))
        # An empty text entails nothing, whatever the model makes of it.
        self._known |= {pair: Probabilities(0.0, 0.0) for pair in distinct if not pair.premise}
        new = [pair for pair in distinct if pair not in self._known]
        premises = [pair.premise for pair in new]
        hypotheses = [pair.hypothesis for pair in new]
        entailment, contradiction = self._labels
        for rows, _, result in self._network.batches(premises, hypotheses):
            for row, classes in zip(rows, result.logits.softmax(1).tolist(), strict=True):
                contradicted = 0.0 if contradiction is None else classes[contradiction]
                self._known[new[row]] = Probabilities(classes[entailment], contradicted)
        return {pair: self._known[pair] for pair in distinct}


# All the metrics, on both splits, share one copy of each.
classifier_of = lru_cache(maxsize=1)(Classifier)


@lru_cache(maxsize=1)
def network_of(model: Pretrained) -> "ScoringModel":
    from transformers import AutoModelForSequenceClassification

    from trainable.metrics.standard.network import ScoringModel

    return ScoringModel(model, AutoModelForSequenceClassification)
