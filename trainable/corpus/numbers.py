"""Inputs that are a fixed number of numbers, such as windows of prices."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.corpus.record_text import spell_out
from trainable.corpus.vocabulary import Vocabulary
from trainable.metrics.batched import as_text
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Tokens
from trainable.settings import ModelSettings, Template

_TOKEN = re.compile(r"<[^<>]+>|\S+")
"""A number's tag has a space in it."""


class Numbers:
    """The `Payload` of a corpus without records."""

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

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        return as_text(tokens)

    def written(self, corpus: Corpus, name: str) -> list[list[str]] | None:
        return None

    def background(self, corpus: Corpus) -> None:
        return None

    def linearised(
        self, format: InputFormat, split: Split, index: int, template: Template, controls: bool
    ) -> str:
        values = split.prices[index] if split.prices[index].any() else split.features[index]
        facts = []
        if format.has_hours:
            facts.append(("hour", str(split.hours[index])))
        facts.append(("values", " ".join(f"{value:.7g}" for value in values)))
        return spell_out(tuple(facts), template)

    def tokens(self, text: str) -> Tokens:
        return tuple(_TOKEN.findall(text))

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        return {}

    def error_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        return lambda split, index, tokens: 0


NUMBERS = Numbers()
