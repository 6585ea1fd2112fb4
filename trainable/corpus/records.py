"""Inputs that are records: fields with values, and the attributes that a text is to have."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from trainable.corpus.conversations import CONVERSATIONS
from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.corpus.record_text import as_sentence, read_sentence, spell_out
from trainable.corpus.record_vocabulary import RecordVocabulary, known_words
from trainable.corpus.vocabulary import Vocabulary
from trainable.metrics.batched import Background
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.rates import fact_rates
from trainable.metrics.obedience import Obedience
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Record, Tokens, Written
from trainable.settings import ModelSettings, Template


class Records:
    """The `Payload` of a corpus of records."""

    def known_words(
        self, corpus: Corpus, rule_words: Collection[str], settings: ModelSettings
    ) -> list[str]:
        return known_words(corpus, rule_words, settings)

    def vocabulary(
        self,
        known: Iterable[str],
        format: InputFormat,
        rule_words: Collection[str],
        settings: ModelSettings,
    ) -> Vocabulary:
        return RecordVocabulary(known, format.fields, format.controls, settings, rule_words)

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        return as_sentence(tokens, case.record, corpus.spelling_of)

    def written(self, corpus: Corpus, name: str) -> list[list[str]]:
        every = []
        for texts, case in zip(corpus.written(name), corpus.cases(name), strict=True):
            if not texts:  # An earlier release stored only the tokens.
                texts = [self.text(corpus, case, tokens) for tokens in case.references]
            every.append(texts)
        return every

    def background(self, corpus: Corpus) -> Background:
        def training_inputs() -> Iterable[tuple[Record, list[str]]]:
            records = [given.record for given in corpus.splits["train"].records]
            return zip(records, self.written(corpus, "train"), strict=True)

        return Background(lexicon_of(corpus.lexicon), training_inputs)

    def linearised(
        self, format: InputFormat, split: Split, index: int, template: Template, controls: bool
    ) -> str:
        given = split.records[index]
        parts = []
        if controls and given.controls:
            parts.append(spell_out(tuple(given.controls.items()), template))
        if format.kind == CONVERSATIONS:
            _, last_message = given.record[-1]
            parts.append(last_message)
        elif given.record:
            parts.append(spell_out(given.record, template))
        return template.separator.join(parts)

    def tokens(self, text: str) -> Tokens:
        return Written(read_sentence(text, ()), text)

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        metrics = fact_rates(lexicon_of(corpus.lexicon))
        if corpus.controls:
            metrics["obedience"] = Obedience(corpus.controls, lambda: corpus.cases("train"))
        return metrics

    def error_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        count = matcher_of(lexicon).count
        return lambda split, index, tokens: count(split.records[index].record, tokens).errors


RECORDS = Records()


def matcher_of(lexicon: dict[str, Any] | None) -> Matcher:
    return Matcher(lexicon_of(lexicon))


def lexicon_of(stored: dict[str, Any] | None) -> Lexicon:
    """A corpus without a lexicon has no records, so nothing in its texts counts as made up."""
    return Lexicon.from_json(stored) if stored else Lexicon().phrases_only()
