"""What depends on the form of a corpus's inputs, which are either numbers or records."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Protocol

from trainable.corpus.numbers import NUMBERS
from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.corpus.records import RECORDS
from trainable.corpus.vocabulary import Vocabulary
from trainable.metrics.batched import Background
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Tokens
from trainable.rules import tokens_of
from trainable.settings import ModelSettings, Template


class Payload(Protocol):
    def known_words(
        self, corpus: Corpus, rule_words: Collection[str], settings: ModelSettings
    ) -> list[str]:
        """The words of a model's vocabulary: the training split's, and the rule tables'."""

    def vocabulary(
        self,
        known: Iterable[str],
        format: InputFormat,
        rule_words: Collection[str],
        settings: ModelSettings,
    ) -> Vocabulary:
        """A vocabulary of the known words, which encodes inputs of this form."""

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        """An output as running text, for the metrics that do their own tokenising."""

    def written(self, corpus: Corpus, name: str) -> list[list[str]] | None:
        """Each input's references as running text. None if the corpus has only tokens."""

    def background(self, corpus: Corpus) -> Background | None:
        """Its lexicon and training texts, for the metrics that check facts."""

    def linearised(
        self, format: InputFormat, split: Split, index: int, template: Template, controls: bool
    ) -> str:
        """One input as text for a pretrained model, with its control attributes if `controls`."""

    def tokens(self, text: str) -> Tokens:
        """A pretrained model's output, split into tokens as the references are."""

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        """The metrics that every study on the corpus gets, beside the paper's."""

    def error_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        """A function that counts an output's fact errors, by which a beam is reranked."""


def payload_of(source: Corpus | InputFormat) -> Payload:
    if source.fields:
        return RECORDS
    return NUMBERS


def learn_vocabulary(
    corpus: Corpus, rule_words: Collection[str], settings: ModelSettings
) -> Vocabulary:
    """The vocabulary of a built-in or a user's model. rule_words: terms that it must know."""
    payload = payload_of(corpus)
    rule_tokens = tokens_of(rule_words)
    known = payload.known_words(corpus, rule_tokens, settings)
    return payload.vocabulary(known, corpus.format, rule_tokens, settings)
