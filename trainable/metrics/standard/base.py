"""What the standard metrics have in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

from trainable.errors import InputError
from trainable.metrics.batched import EvaluationSet, Output, SplitMetric
from trainable.metrics.text import Tokens
from trainable.settings import Device

VERSION = 1
"""Raise this with any change to what one of them counts, to score outputs again."""

DEFAULT_MODELS = {
    "bertscore_model": "FacebookAI/roberta-large",
    "nli_model": "FacebookAI/roberta-large-mnli",
}
"""Those of the metrics' own papers, with which published scores can be compared."""

_TREEBANK_WORD = re.compile(
    r"""\w+?(?=n't\b) | n't\b | '(?:s|m|d|re|ve|ll)\b | \bcan(?=not\b)
    | \d+(?:[.,:]\d+)+(?:-\w+)* | \w+(?:[-/]\w+)* | [^\w\s.,:;!?'"`“”‘–—…-]""",
    re.VERBOSE,
)


class Pretrained(NamedTuple):
    name: str
    """On the Hub, or its folder's own."""
    fingerprint: str
    """Of its files' content."""
    folder: Path
    layer: int | None = None
    """That which the user asked for, as NAME@LAYER."""
    device: Device = "auto"


class StandardMetric(SplitMetric, ABC):
    """Making one is cheap. It prepares the references when it first counts."""

    heading: ClassVar[str]
    is_percent: ClassVar[bool] = True
    is_costly: ClassVar[bool] = False
    """Such a metric's statistics depend on no other input, so they can be cached anywhere."""
    needs_records: ClassVar[bool] = False
    extra: ClassVar[tuple[str, str] | None] = None
    """The extra that it needs, and a module which that installs."""
    model_option: ClassVar[str | None] = None
    """The setting that names its pretrained model: one of DEFAULT_MODELS."""

    def __init__(self, inputs: EvaluationSet, model: Pretrained | None = None) -> None:
        self.inputs, self._model = inputs, model

    @classmethod
    def require_installed(cls) -> None:
        if cls.extra and find_spec(cls.extra[1]) is None:
            raise InputError(
                f"{cls.heading} needs the extra {cls.extra[0]}. In d2tctl's folder, run: "
                f"pip install '.[{cls.extra[0]}]'"
            )

    @property
    @abstractmethod
    def signature(self) -> str:
        """All that must agree for two of its scores to be compared."""

    @property
    def model(self) -> Pretrained:
        assert self._model is not None
        return self._model

    def doubts(self) -> list[str]:
        """About the outputs that it has counted."""
        return []


class OnTreebankWords(StandardMetric, ABC):
    """As in the COCO and E2E challenges. A corpus of tokens keeps its own."""

    def words(self, output: Output) -> Tokens:
        return treebank_words(output.text) if self.inputs.written else output.tokens

    @cached_property
    def references(self) -> list[tuple[Tokens, ...]]:
        if self.inputs.written:
            return [tuple(map(treebank_words, texts)) for texts in self.inputs.written]
        return [case.references for case in self.inputs.cases]

    @property
    def words_signature(self) -> str:
        words = "case:lc|tok:treebank|punct:no" if self.inputs.written else "tok:none"
        return f"{self.inputs.references_signature}|{words}"


def treebank_words(text: str) -> Tokens:
    """Lowercased, split as in the Penn Treebank, and without punctuation.

    >>> treebank_words("It isn't Aromi's: family-friendly, £20-25, 4.5/5!")
    ('it', 'is', "n't", 'aromi', "'s", 'family-friendly', '£', '20-25', '4.5', '/', '5')
    """
    return tuple(_TREEBANK_WORD.findall(text.lower().replace("’", "'")))


def ngram_counts(words: Tokens, orders: Iterable[int]) -> Counter[Tokens]:
    return Counter(words[at : at + n] for n in orders for at in range(len(words) - n + 1))
