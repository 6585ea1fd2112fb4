"""What the standard metrics have in common."""

from abc import ABC, abstractmethod
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

from trainable.errors import InputError
from trainable.metrics.batched import EvaluationSet, OutputToScore, SplitMetric
from trainable.metrics.scripts import UNSPACED
from trainable.metrics.standard.treebank import treebank_words
from trainable.metrics.text import Tokens
from trainable.settings import Device

VERSION = 2
"""Raise this with any change to what one of them counts, to score outputs again."""

DEFAULT_MODELS = {
    "bertscore_model": "FacebookAI/roberta-large",
    "nli_model": "FacebookAI/roberta-large-mnli",
}
"""The models of the metrics' own papers, for English. Published scores were counted with them."""


class Pretrained(NamedTuple):
    """A pretrained model that has been found."""

    name: str
    """Its name on the Hub, or that of its folder."""
    fingerprint: str
    """A hash of its files' content."""
    folder: Path
    layer: int | None = None
    """The layer that the user asked for, as NAME@LAYER."""
    device: Device = "auto"
    commit: str | None = None
    """The commit on the Hub that its files are from. A folder has none."""


class StandardMetric(SplitMetric, ABC):
    """A metric that users ask for by name. It prepares the references when it first counts."""

    heading: ClassVar[str]
    is_percent: ClassVar[bool] = True
    is_ratio: ClassVar[bool] = False
    """Whether its statistics are a part and a whole, so that a report can resample any epoch's."""
    is_costly: ClassVar[bool] = False
    """Such a metric's statistics depend on no other input, so they can be cached anywhere."""
    needs_records: ClassVar[bool] = False
    needs_references: ClassVar[bool] = True
    extra: ClassVar[tuple[str, str] | None] = None
    """The extra that it needs, and a module which that installs."""
    model_option: ClassVar[str | None] = None
    """The setting that names its pretrained model: one of DEFAULT_MODELS."""

    def __init__(self, inputs: EvaluationSet, model: Pretrained | None = None) -> None:
        self.inputs = inputs
        self._model = model

    @classmethod
    def require_installed(cls) -> None:
        if cls.extra is None:
            return
        extra, module = cls.extra
        if find_spec(module) is None:
            raise InputError(
                f"{cls.heading} needs the extra {extra}. In d2tctl's folder, run: "
                f"pip install '.[{extra}]'"
            )

    @classmethod
    def default_model(cls, inputs: EvaluationSet) -> str:
        assert cls.model_option is not None
        return DEFAULT_MODELS[cls.model_option]

    @property
    @abstractmethod
    def signature(self) -> str:
        """All that must agree for two of its scores to be compared."""

    @property
    def model(self) -> Pretrained:
        assert self._model is not None
        return self._model

    @property
    def has_cut_texts(self) -> bool:
        """Whether any text that it has counted was too long for its model."""
        return False

    def warnings(self) -> list[str]:
        """Reasons to doubt its scores of these references, and of the outputs so far."""
        return []


class WordMetric(StandardMetric, ABC):
    """A metric that splits running text as its own program does. A corpus of tokens keeps them."""

    splitting: ClassVar[str]
    """How that program splits, in the words of a signature."""

    @abstractmethod
    def split(self, text: str) -> Tokens: ...

    def words(self, output: OutputToScore) -> Tokens:
        return self.split(output.text) if self.inputs.written else output.tokens

    @cached_property
    def references(self) -> list[tuple[Tokens, ...]]:
        if self.inputs.written:
            return [tuple(map(self.split, texts)) for texts in self.inputs.texts]
        return [case.references for case in self.inputs.cases]

    @property
    def words_signature(self) -> str:
        words = self.splitting if self.inputs.written else "tok:none"
        return f"{self.inputs.references_signature}|{words}"

    def warnings(self) -> list[str]:
        if not (self.inputs.written and self.inputs.script in UNSPACED):
            return []
        return [
            f"{self.heading}: the references have no spaces between words, and its program takes a "
            "clause for a word. Put spaces into them and the outputs, or report BLEU and chrF++."
        ]


class CocoMetric(WordMetric, ABC):
    """A metric of the COCO evaluation, which the E2E challenge used too."""

    splitting = "case:lc|tok:ptb-3.4.1|punct:no"

    def split(self, text: str) -> Tokens:
        return treebank_words(text)
