"""BERTScore's F1 (Zhang et al., 2020) against the best reference, with no IDF and no rescaling."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from trainable.errors import InputError
from trainable.metrics.batched import EvaluationSet, OutputToScore, Statistics
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.standard.neural import NeuralMetric

if TYPE_CHECKING:
    from trainable.metrics.standard.network import ScoringModel

BEST_LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "bert-base-multilingual-cased": 9,
    "bert-base-chinese": 8,
    "distilbert-base-uncased": 5,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
    "deberta-xlarge-mnli": 40,
}
"""The layers that BERTScore's authors tuned. Any other model is read at its last."""
MOST_KEPT_VECTORS = 250_000
"""The vectors of so many reference tokens take a gigabyte, with the default model."""


class BertScore(NeuralMetric):
    heading = "BERTScore"
    model_option = "bertscore_model"

    def __init__(self, inputs: EvaluationSet, model: Pretrained | None = None) -> None:
        super().__init__(inputs, model)
        self._references: dict[str, Any] = {}

    @classmethod
    def default_model(cls, inputs: EvaluationSet) -> str:
        """The model that the package `bert-score` takes for the references' language."""
        if inputs.script == "chinese":
            return "google-bert/bert-base-chinese"
        if not inputs.is_english:
            return "google-bert/bert-base-multilingual-cased"
        return super().default_model(inputs)

    @property
    def signature(self) -> str:
        settings = f"{self.model_signature}|layer:{self._layer}|idf:no|rescale:no"
        return f"{self.inputs.references_signature}|{settings}"

    @property
    def _layer(self) -> int:
        layers: int = self.config.get("num_hidden_layers") or self.config.get("n_layers", 0)
        _, _, short_name = self.model.name.rpartition("/")
        layer = self.model.layer or BEST_LAYERS.get(short_name, layers)
        if not 1 <= layer <= layers:
            raise InputError(
                f"{self.model.name}: BERTScore needs a model like BERT, and after any @ one of "
                f"its layers. This has {layers}."
            )
        return layer

    def _load(self) -> "ScoringModel":
        from transformers import AutoModel

        from trainable.metrics.standard.network import ScoringModel

        return ScoringModel(self.model, AutoModel, num_hidden_layers=self._layer)

    def _count(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        if sum(map(len, self._references.values())) > MOST_KEPT_VECTORS:
            self._references.clear()
        needed = chain.from_iterable(self.inputs.texts[output.place] for output in outputs)
        self._references |= self._vectors(text for text in needed if text not in self._references)
        vectors = self._vectors(output.text for output in outputs)
        for output in outputs:
            references = [self._references[text] for text in self.inputs.texts[output.place]]
            best = max(_f1(vectors[output.text], reference) for reference in references)
            yield best, 1

    def _vectors(self, wanted: Iterable[str]) -> dict[str, Any]:
        """For each distinct text, its tokens' vectors of length 1, as (tokens, width)."""
        texts = list(dict.fromkeys(wanted))
        # With a space before it, a first word is split as it would be anywhere else.
        spaced = [f" {text.strip()}".rstrip() for text in texts]
        found = {}
        for rows, masks, result in self.network.batches(spaced):
            for row, mask, states in zip(rows, masks, result.last_hidden_state, strict=True):
                vectors = states[mask]
                found[texts[row]] = vectors / vectors.norm(dim=1, keepdim=True)
        return found


def _f1(output: Any, reference: Any) -> float:
    """The special tokens at either end can be matched to, but need no match themselves."""
    if min(len(output), len(reference)) <= 2:
        return 0.0
    cosines = output @ reference.T
    precision = cosines[1:-1].amax(1).mean()
    recall = cosines[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))
