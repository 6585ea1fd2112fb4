"""Inputs that are a fixed number of numbers, such as windows of prices."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from trainable.corpus.payload import Payload
from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.corpus.vocabulary import Vocabulary
from trainable.metrics.batched import as_text
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Tokens
from trainable.settings import ModelSettings


class Numbers(Payload):
    def fits(self, format: InputFormat) -> bool:
        return not format.fields

    def hashed(self, corpus: Corpus, split: Split) -> bytes:
        return b""

    def write(self, folder: Path, name: str, split: Split) -> None:
        """The arrays are all there is."""

    def read(self, folder: Path, name: str, split: Split) -> Split:
        return split

    def known_words(
        self, corpus: Corpus, rule_words: Collection[str], settings: ModelSettings
    ) -> list[str]:
        return sorted(corpus.frequent_words(settings.min_word_count).union(rule_words))

    def vocabulary(
        self,
        known: Iterable[str],
        format: InputFormat,
        rule_words: Collection[str],
        settings: ModelSettings,
    ) -> Vocabulary:
        return Vocabulary(known, format.inputs, has_hours=format.has_hours)

    def case(self, split: Split, index: int, references: tuple[Tokens, ...]) -> Case:
        return Case(references, split.prices[index].copy(), (), {})

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        return as_text(tokens)

    def written(self, corpus: Corpus, name: str) -> list[list[str]] | None:
        return None

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        return {}

    def fault_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        return lambda split, index, tokens: 0


NUMBERS = Numbers()
