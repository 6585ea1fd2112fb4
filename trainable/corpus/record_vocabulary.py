"""Records and their texts in a model's ids: delexicalised, and with slots for words to copy."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from random import Random

import numpy as np

from trainable.corpus.prepared import Corpus, Given, Split
from trainable.corpus.record_text import (
    delexicalise,
    delexicalised_places,
    linearise,
    relexicalise,
    show,
)
from trainable.corpus.vocabulary import (
    UNKNOWN,
    Edit,
    Encoded,
    EncodedInputs,
    Sentences,
    Shape,
    Vocabulary,
)
from trainable.metrics.facts.structure import triples_in
from trainable.metrics.text import Tokens, tokenise
from trainable.settings import ModelSettings

COPY_SLOTS = 64
"""An input's unknown words beyond this many cannot be copied."""
DISGUISED_SENTENCES = 0.2
DISGUISED_VALUES = 0.5
DISGUISED_WORDS = 0.8
"""To learn to copy, a model must meet words that it does not know. So in this share of the
training sentences, that share of the values that are said verbatim has that share hidden."""
DISGUISE = " "
"""No token ends in this."""

Value = tuple[str, Tokens]
"""A field, or a control, and its words."""


class RecordVocabulary(Vocabulary):
    """A source token is three numbers: its field (0 is padding), its word, and its value's place.

    The controls come first, a token each.
    """

    built_in_model = "records"

    def __init__(
        self,
        known: Iterable[str],
        fields: Sequence[str],
        controls: Collection[str],
        settings: ModelSettings,
        rule_words: Collection[str] = (),
    ) -> None:
        super().__init__(known, {}, has_hours=False)
        self._controls = list(controls)
        self._settings = settings
        self._rule_words = set(rule_words)
        self._fields = {name: number for number, name in enumerate([*fields, *controls], start=1)}
        slots = COPY_SLOTS if settings.copy else 0
        self.shape = Shape(
            len(self.words) + slots, {}, False, len(self._fields), len(controls), slots
        )

    def encode_inputs(self, split: Split) -> EncodedInputs:
        return self._table(
            [_values(given, self._controls, self._settings) for given in split.records]
        )

    def unwritable(self, split: Split) -> list[str]:
        found = []
        for given in split.records:
            values = linearise(given.record, self._settings.delexicalise)
            slots = self._slots(values)
            facts = tuple(
                fact
                for fact, (_, words) in zip(given.record, values, strict=True)
                if any(word not in self.ids and word not in slots for word in words)
            )
            if facts:
                found.append(show(facts))
        return found

    def unknown_predicates(self, split: Split) -> list[str]:
        used = {each.predicate for given in split.records for each in triples_in(given.record)}
        return sorted(name for name in used if not self.ids.keys() >= set(tokenise(name)))

    def encode(self, corpus: Corpus, name: str) -> Encoded:
        split = corpus.splits[name]
        random = Random(0)
        sources = [_values(given, self._controls, self._settings) for given in split.records]
        owners = split.owners.tolist()
        sentences = _sentences(corpus, name, self._settings)
        if name == "train" and self._settings.copy:
            for index, (owner, sentence) in enumerate(zip(owners, sentences, strict=True)):
                if random.random() < DISGUISED_SENTENCES:
                    source, sentences[index] = self._disguised(sources[owner], sentence, random)
                    owners[index] = len(sources)
                    sources.append(source)
        slots = list(map(self._slots, sources))
        words = [
            self.ids.get(word) or slots[owner].get(word, UNKNOWN)
            for owner, sentence in zip(owners, sentences, strict=True)
            for word in sentence
        ]
        arrays = (np.array(each, np.int64) for each in (words, list(map(len, sentences)), owners))
        encoded = Sentences.of(*arrays)
        fields = self._settings.delexicalise

        @lru_cache(maxsize=1)
        def places(sentence: int) -> list[int]:
            """Of its tokens, and then of its end."""
            tokens = split.tokens[split.offsets[sentence] : split.offsets[sentence + 1]].tolist()
            text = tuple(corpus.words[each] for each in tokens)
            first = encoded.starts[sentence] + 1
            own = delexicalised_places(text, split.records[split.owners[sentence]].record, fields)
            return [int(first) + place for place in (*own, len(sentences[sentence]))]

        def edit(sentence: int, start: int, end: int, words: Tokens) -> Edit:
            if fields:
                words = delexicalise(words, split.records[split.owners[sentence]].record, fields)
            own = slots[owners[sentence]]
            at = places(sentence)
            ids = (own.get(w + DISGUISE) or self.ids.get(w) or own.get(w, UNKNOWN) for w in words)
            return Edit(at[start], at[end - 1] + 1 if end > start else at[start], tuple(ids))

        return Encoded(self._table(sources), encoded, edit)

    def spell(self, ids: Sequence[int], split: Split, index: int) -> Tokens:
        given = split.records[index]
        words = self.words
        if max(ids, default=0) >= len(words):
            words = [*words, *self._slots(_values(given, self._controls, self._settings))]
        # A user's model may pick a slot that this input does not fill.
        tokens = tuple(words[each if each < len(words) else UNKNOWN] for each in ids)
        return relexicalise(tokens, given.record)

    def _slots(self, source: Sequence[Value]) -> dict[str, int]:
        new = dict.fromkeys(w for _, words in source for w in words if w not in self.ids)
        return dict(zip(new, range(len(self.words), len(self)), strict=False))

    def _table(self, sources: Sequence[Sequence[Value]]) -> EncodedInputs:
        rows = []
        for source in sources:
            slots = self._slots(source)
            rows.append(
                [
                    (self._fields[field], self.ids.get(word) or slots.get(word, UNKNOWN), place)
                    for place, (field, words) in enumerate(source, start=1)
                    for word in words
                ]
            )
        table = np.zeros((len(rows), max(map(len, rows)), 3), np.int64)
        for target, row in zip(table, rows, strict=True):
            target[: len(row)] = row
        return EncodedInputs(table, np.zeros(len(rows), np.int64), np.array(list(map(len, rows))))

    def _disguised(
        self, source: Sequence[Value], sentence: Tokens, random: Random
    ) -> tuple[list[Value], Tokens]:
        values = list(source)
        for place, (field, words) in enumerate(values):
            size = len(words)
            starts = [at for at in range(len(sentence)) if sentence[at : at + size] == words]
            if starts and self._rule_words.isdisjoint(words) and random.random() < DISGUISED_VALUES:
                hidden = tuple(
                    w + DISGUISE if random.random() < DISGUISED_WORDS else w for w in words
                )
                values[place] = field, hidden
                for at in starts:
                    sentence = (*sentence[:at], *hidden, *sentence[at + size :])
        return values, sentence


def known_words(corpus: Corpus, rule_words: Iterable[str], settings: ModelSettings) -> list[str]:
    """Those of the training sentences and records, as the model meets them, and the rules'."""
    counts = Counter(chain.from_iterable(_sentences(corpus, "train", settings)))
    for given in corpus.splits["train"].records:
        counts.update(w for _, words in _values(given, corpus.controls, settings) for w in words)
    frequent = {word for word, count in counts.items() if count >= settings.min_word_count}
    asked = (_control_word(name, each) for name, own in corpus.controls.items() for each in own)
    return sorted(frequent.union(rule_words, asked))


def _sentences(corpus: Corpus, name: str, settings: ModelSettings) -> list[Tokens]:
    fields = settings.delexicalise
    pairs = zip(corpus.splits[name].records, corpus.references(name), strict=True)
    return [
        delexicalise(sentence, given.record, fields) if fields else sentence
        for given, references in pairs
        for sentence in references
    ]


def _values(given: Given, controls: Iterable[str], settings: ModelSettings) -> list[Value]:
    values: list[Value] = [
        (name, (_control_word(name, given.controls[name]),)) for name in controls
    ]
    return values + linearise(given.record, settings.delexicalise)


def _control_word(name: str, value: str) -> str:
    return f"[{name}={value}]"
