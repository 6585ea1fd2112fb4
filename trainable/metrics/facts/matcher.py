"""Which of a record's facts a text leaves out, makes up or says again: docs/facts.md.

The text is reduced to plain words, the lexicon's phrases are found in it, and each is read as a
fact of the record if it can be one.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from trainable.metrics.facts.lexicon import VALUE, FieldWording, Lexicon
from trainable.metrics.facts.phrases import Trie, Wording, expand, find_phrases, plain_words
from trainable.metrics.facts.structure import facts_of
from trainable.metrics.paper import Scores
from trainable.metrics.text import UNSPOKEN, Fact, Record, Tokens, placeholder_field

FACT_METRICS = ("missing", "unsupported", "repeated", "fact_errors")
NEGATION_REACH = 3
"""How many words before a phrase a negation may stand, not counting the ignored ones."""

_CLAUSE_ENDS = frozenset(".,;:!?")
_VERBATIM = FieldWording()


class FactCounts(NamedTuple):
    facts: int
    """The record's distinct facts that can be checked."""
    missing: int
    unsupported: int
    repeated: int

    @property
    def errors(self) -> int:
        return self.missing + self.unsupported + self.repeated


class Findings(NamedTuple):
    """The facts behind each of the counts."""

    facts: Record
    missing: Record
    unsupported: Record
    repeated: Record


class Mention(NamedTuple):
    """The tokens from `start` up to `end` say a fact."""

    start: int
    end: int
    fact: Fact
    """As the record spells it, if the record supports it."""
    is_supported: bool
    is_negated: bool
    """Whether it takes a negation before them to say so."""


def score_facts(totals: Mapping[str, int]) -> Scores:
    """FACT_METRICS from summed FactCounts, in percent of the facts."""
    errors = {kind: totals[kind] for kind in FactCounts._fields[1:]}
    errors["fact_errors"] = sum(errors.values())
    facts = totals["facts"]
    return {metric: 100 * count / facts if facts else None for metric, count in errors.items()}


_Key = tuple[str, Tokens]
"""A fact, however its value is spelt."""


class _Reading(NamedTuple):
    """A phrase of the text, between these places in its plain words, and what it is taken for."""

    start: int
    end: int
    key: _Key
    is_negated: bool


class _Expected(NamedTuple):
    facts: dict[_Key, Fact]
    times: Counter[_Key]
    supported: dict[_Key, list[_Key]]
    """For each value that the record supports, the facts that saying it conveys."""
    open_fields: set[str]
    """Those with a value that cannot be checked, of which a text may say anything."""
    new_phrases: Trie[_Key | None]
    """For the values that the lexicon does not know."""


class Matcher:
    """
    >>> matcher = Matcher(Lexicon(known={"food": ["French", "Thai"]}))
    >>> matcher.count((("name", "Aromi"), ("food", "Thai")), ("aromi", "is", "french"))
    FactCounts(facts=2, missing=1, unsupported=1, repeated=0)
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._fields = lexicon.fields
        self._field_names = {*lexicon.fields, *lexicon.known}
        self._wording = Wording(lexicon.ignore, lexicon.synonyms)
        self._negations = set(self._wording.of_text(" ".join(lexicon.negations)))
        self._same: dict[_Key, list[_Key]] = {}
        self._opposite: dict[_Key, _Key] = {}
        self._generic: set[_Key] = set()
        self._spelling: dict[_Key, Fact] = {}
        self._checkable: set[_Key] = set()

        entries: list[tuple[Tokens, _Key | None]] = []
        for field in {**lexicon.fields, **lexicon.known}:
            entries += self._add_field(field, lexicon.known.get(field, []))
        entries += [(words, None) for each in lexicon.neutral for words in self._phrases(each)]
        self._trie = Trie(entries)
        self._expected = lru_cache(maxsize=20_000)(self._expect)

    def count(self, record: Record, tokens: Tokens) -> FactCounts:
        return FactCounts(*map(len, self.check(record, tokens)))

    def check(self, record: Record, tokens: Tokens) -> Findings:
        """tokens: relexicalised. A wrong value is one missing and one unsupported fact."""
        expected = self._expected(record)
        said: dict[_Key, int] = {}
        unsupported: dict[_Key, Fact] = {}
        for _, _, key, _ in self._readings(self._wording.of(tokens), expected):
            if key in expected.supported:
                said[key] = said.get(key, 0) + 1
            else:
                unsupported.setdefault(self._same.get(key, [key])[0], self._spelling[key])
        for token in tokens:
            if token[:1] == "<" and (field := placeholder_field(token)) in self._field_names:
                unsupported[field, (token,)] = (field, token)

        conveyed = {fact for key in said for fact in expected.supported[key]}
        repeated = {
            expected.supported[key][0]
            for key, times in said.items()
            if times > max(1, expected.times[key]) and not self._may_repeat(key)
        }
        return Findings(
            tuple(expected.facts.values()),
            tuple(fact for key, fact in expected.facts.items() if key not in conveyed),
            tuple(unsupported.values()),
            tuple(fact for key, fact in expected.facts.items() if key in repeated),
        )

    def mentions(self, record: Record, tokens: Tokens) -> list[Mention]:
        """Where the text says a fact, whether of the record or not, in order."""
        expected, places, found = self._expected(record), self._wording.places(tokens), []
        for start, end, key, is_negated in self._readings(self._wording.of(tokens), expected):
            conveyed = [expected.facts[each] for each in expected.supported.get(key, ())]
            found += [
                Mention(places[start], places[end - 1] + 1, fact, bool(conveyed), is_negated)
                for fact in conveyed or [self._spelling[key]]
            ]
        return found

    def _readings(self, words: Tokens, expected: _Expected) -> Iterator[_Reading]:
        """Each phrase as a fact of the record if it can be one, and the least said of those."""
        said, previous_end = Counter[_Key](), 0
        for start, end, found in find_phrases(words, (self._trie, expected.new_phrases)):
            meanings = [key for key in found if key]
            is_negated = any(key in self._opposite for key in meanings) and self._is_negated(
                words[max(previous_end, start - NEGATION_REACH) : start]
            )
            if is_negated:
                meanings = [self._opposite.get(key, key) for key in meanings]
            previous_end = end
            if fitting := [key for key in meanings if key in expected.supported]:
                key = min(fitting, key=said.__getitem__)
                said[key] += 1
                yield _Reading(start, end, key, is_negated)
            elif meanings and not any(
                key in self._generic or key[0] in expected.open_fields for key in meanings
            ):
                yield _Reading(start, end, meanings[0], is_negated)

    def _is_negated(self, words_before: Tokens) -> bool:
        for word in reversed(words_before):
            if word in self._negations or word in _CLAUSE_ENDS:
                return word in self._negations
        return False

    def _may_repeat(self, key: _Key) -> bool:
        return key in self._generic or self._fields.get(key[0], _VERBATIM).repeatable

    def _expect(self, record: Record) -> _Expected:
        facts: dict[_Key, Fact] = {}
        times: Counter[_Key] = Counter()
        open_fields, entries = set(), list[tuple[Tokens, _Key | None]]()
        for field, value in facts_of(record):
            key = _key(field, value)
            phrases = [] if key in self._checkable else self._forms(field, value)
            entries += [(words, key) for words in phrases]
            if phrases or key in self._checkable:
                facts.setdefault(key, (field, value))
                times[key] += 1
            else:
                open_fields.add(field)
        supported = {key: [key] for key in facts}
        for key in facts:
            for other in self._same.get(key, ()):
                if other not in facts:
                    supported.setdefault(other, []).append(key)
        return _Expected(facts, times, supported, open_fields, Trie(entries))

    def _add_field(self, field: str, known: list[str]) -> list[tuple[Tokens, _Key]]:
        """Take in how the field's values relate, and give their phrases."""
        wording = self._fields.get(field, _VERBATIM)
        if not wording.checked:
            return []
        related = [value for group in (*wording.same, *wording.opposites) for value in group]
        entries = []
        for value in dict.fromkeys([*known, *wording.phrases, *related]):
            key = _key(field, value)
            self._spelling.setdefault(key, (field, value))
            entries += [(words, key) for words in self._forms(field, value)]
            for pattern in wording.phrases.get(value, ()):
                entries += [(words, key) for words in self._phrases(pattern)]
        self._checkable.update(key for _, key in entries)
        self._generic.update(_key(field, value) for value in wording.generic)
        for pair in wording.opposites:
            one, other = (_key(field, value) for value in pair)
            self._opposite |= {one: other, other: one}
            if not self._checkable.isdisjoint((one, other)):
                self._checkable |= {one, other}
        for group in wording.same:
            keys = [_key(field, value) for value in group]
            self._same |= dict.fromkeys(keys, keys)
            if not self._checkable.isdisjoint(keys):
                self._checkable.update(keys)
        return entries

    def _forms(self, field: str, value: str) -> list[Tokens]:
        wording = self._fields.get(field, _VERBATIM)
        if not wording.checked or value.lower() in UNSPOKEN or not self._wording.of_text(value):
            return []
        texts = (text.replace(VALUE, value) for form in wording.forms for text in expand(form))
        return list(filter(None, map(self._wording.of_text, texts)))

    def _phrases(self, pattern: str) -> Iterator[Tokens]:
        return filter(None, map(self._wording.of_text, expand(pattern)))


def _key(field: str, value: str) -> _Key:
    return field, plain_words(value)
