"""What a corpus's inputs are to a worker: numbers, or records. Only a payload knows which."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from trainable.corpus.prepared import Corpus, InputFormat, Split
    from trainable.corpus.vocabulary import Vocabulary
    from trainable.metrics.protocol import Case, Metric
    from trainable.metrics.text import Tokens
    from trainable.settings import ModelSettings, Template


class Payload(Protocol):
    def fits(self, format: InputFormat) -> bool:
        """Whether a stored corpus, or an exported model, is of this payload."""

    def hashed(self, corpus: Corpus, split: Split) -> bytes:
        """What a fingerprint must cover beside the split's arrays."""

    def write(self, folder: Path, name: str, split: Split) -> None:
        """Store what the split has beside its arrays."""

    def read(self, folder: Path, name: str, split: Split) -> Split:
        """The split, with what `write` stored."""

    def known_words(
        self, corpus: Corpus, rule_words: Collection[str], settings: ModelSettings
    ) -> list[str]:
        """The training split's words, and the rule tables'."""

    def vocabulary(
        self,
        known: Iterable[str],
        format: InputFormat,
        rule_words: Collection[str],
        settings: ModelSettings,
    ) -> Vocabulary:
        """It turns inputs and sentences into ids, and names the built-in model that reads them."""

    def case(self, split: Split, index: int, references: tuple[Tokens, ...]) -> Case: ...

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        """An output, as a metric of running text is to read it."""

    def written(self, corpus: Corpus, name: str) -> list[list[str]] | None:
        """Likewise a split's references. None if its tokens are all there is to go by."""

    def spelt_out(
        self, format: InputFormat, split: Split, index: int, template: Template, controls: bool
    ) -> str:
        """An input, as a text for a pretrained model."""

    def tokens(self, text: str) -> Tokens:
        """What such a model wrote, split as the references are."""

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        """Those that every study on it gets, beside the paper's."""

    def fault_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        """What a beam reranks an input's sentences by."""
