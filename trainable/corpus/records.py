"""Inputs that are records: fields with values, and the attributes that a text is to have."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trainable.corpus.payload import Payload
from trainable.corpus.prepared import Corpus, Given, InputFormat, Split
from trainable.corpus.record_text import as_sentence, read_sentence, spell_out
from trainable.corpus.record_vocabulary import RecordVocabulary, known_words
from trainable.corpus.vocabulary import Vocabulary
from trainable.files import read_json, write_json
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.rates import fact_rates
from trainable.metrics.obedience import Obedience
from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Tokens, Written
from trainable.settings import ModelSettings, Template


class Records(Payload):
    def fits(self, format: InputFormat) -> bool:
        return bool(format.fields)

    def hashed(self, corpus: Corpus, split: Split) -> bytes:
        return json.dumps([corpus.fields, corpus.controls, split.records]).encode()

    def write(self, folder: Path, name: str, split: Split) -> None:
        write_json(folder / f"{name}.records.json", split.records)

    def read(self, folder: Path, name: str, split: Split) -> Split:
        stored = read_json(folder / f"{name}.records.json")
        records = [Given(tuple(map(tuple, pairs)), controls) for pairs, controls in stored]
        return replace(split, records=records)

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

    def case(self, split: Split, index: int, references: tuple[Tokens, ...]) -> Case:
        return Case(references, np.zeros(0), *split.records[index])

    def text(self, corpus: Corpus, case: Case, tokens: Tokens) -> str:
        return as_sentence(tokens, case.record, corpus.spelling_of)

    def written(self, corpus: Corpus, name: str) -> list[list[str]] | None:
        # An earlier release stored only the tokens.
        return [
            texts or [self.text(corpus, case, each) for each in case.references]
            for texts, case in zip(corpus.written(name), corpus.cases(name), strict=True)
        ]

    def spelt_out(
        self, format: InputFormat, split: Split, index: int, template: Template, controls: bool
    ) -> str:
        given = split.records[index]
        parts = (tuple(given.controls.items()) if controls else (), given.record)
        return template.separator.join(spell_out(part, template) for part in parts if part)

    def tokens(self, text: str) -> Tokens:
        return Written(read_sentence(text, ()), text)

    def metrics(self, corpus: Corpus) -> dict[str, Metric]:
        metrics = fact_rates(lexicon_of(corpus.lexicon))
        if corpus.controls:
            metrics["obedience"] = Obedience(corpus.controls, lambda: corpus.cases("train"))
        return metrics

    def fault_counter(self, lexicon: dict[str, Any] | None) -> Callable[[Split, int, Tokens], int]:
        count = matcher_of(lexicon).count
        return lambda split, index, tokens: count(split.records[index].record, tokens).errors


RECORDS = Records()


def matcher_of(lexicon: dict[str, Any] | None) -> Matcher:
    return Matcher(lexicon_of(lexicon))


def lexicon_of(stored: dict[str, Any] | None) -> Lexicon:
    return Lexicon.from_json(stored) if stored else Lexicon()
