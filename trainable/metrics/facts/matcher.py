"""Which of a record's facts a text leaves out, makes up or says again: docs/facts.md.

The text is reduced to plain words, the lexicon's phrases are found in it, and each is read as a
fact of the record if it can be one.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from trainable.metrics.facts.entities import names_of, short_name
from trainable.metrics.facts.lexicon import VALUE, FieldWording, Lexicon
from trainable.metrics.facts.negation import Negatable, Negation
from trainable.metrics.facts.phrases import Trie, Wording, expand, find_phrases, plain_words
from trainable.metrics.facts.structure import SUBJECT, facts_of, is_tree, triples_in
from trainable.metrics.paper import Scores
from trainable.metrics.text import UNSPOKEN, Fact, Record, Tokens, placeholder_field

FACT_METRICS = ("missing", "unsupported", "repeated", "fact_errors")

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
    """Whether it takes a negation outside them to say so."""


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
    is_hint: bool


class _Expected(NamedTuple):
    facts: dict[_Key, Fact]
    times: Counter[_Key]
    supported: dict[_Key, list[_Key]]
    """For each value that the record supports, the facts that saying it conveys."""
    repeatable: Collection[_Key]
    fields: set[str]
    open_fields: set[str]
    """Those with a value that cannot be checked, of which a text may say anything."""
    wording: str
    """Of its triples, whose words a text may use: "Texas", given "Abilene, Texas"."""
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
        self._negation = Negation(
            self._wording.of_text(" ".join(lexicon.negations)),
            self._phrases(*lexicon.negations_after),
            lexicon.negation_reach,
        )
        self._entities = lexicon.entities
        self._usual = {_key(field, entity) for entity, field in lexicon.entities.items()}
        self._hints: set[tuple[Tokens, _Key]] = set()
        self._same: dict[_Key, list[_Key]] = {}
        self._opposite: dict[_Key, _Key] = {}
        self._generic: set[_Key] = set()
        self._spelling: dict[_Key, Fact] = {}
        self._checkable: set[_Key] = set()

        entries: list[tuple[Tokens, _Key | None]] = []
        for field in {**lexicon.fields, **lexicon.known}:
            entries += self._add_field(field, lexicon.known.get(field, []))
        entries += [(words, None) for words in self._phrases(*lexicon.neutral)]
        self._trie = Trie(entries)
        self._expected = lru_cache(maxsize=20_000)(self._expect)

    def count(self, record: Record, tokens: Tokens) -> FactCounts:
        return FactCounts(*map(len, self.check(record, tokens)))

    def check(self, record: Record, tokens: Tokens) -> Findings:
        """tokens: relexicalised. A wrong value is one missing and one unsupported fact."""
        expected = self._expected(record)
        said: dict[_Key, int] = {}
        unsupported: dict[_Key, Fact] = {}
        for _, _, key, _, _ in self._readings(self._wording.of(tokens), expected):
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
            if times > max(1, expected.times[key]) and key not in expected.repeatable
        }
        return Findings(
            tuple(expected.facts.values()),
            tuple(fact for key, fact in expected.facts.items() if key not in conveyed),
            tuple(unsupported.values()),
            tuple(fact for key, fact in expected.facts.items() if key in repeated),
        )

    def mentions(self, record: Record, tokens: Tokens) -> list[Mention]:
        """Where the text says a fact, whether of the record or not, in order."""
        expected = self._expected(record)
        places = self._wording.places(tokens)
        found = []
        for start, end, key, is_negated, _ in self._readings(self._wording.of(tokens), expected):
            conveyed = [expected.facts[each] for each in expected.supported.get(key, ())]
            found += [
                Mention(places[start], places[end - 1] + 1, fact, bool(conveyed), is_negated)
                for fact in conveyed or [self._spelling[key]]
            ]
        return found

    def _readings(self, words: Tokens, expected: _Expected) -> list[_Reading]:
        """A hint counts only once, and only for a fact that no other phrase says."""
        readings = list(self._every_reading(words, expected))
        if not self._hints:
            return readings
        said = {each.key for each in readings if not each.is_hint}
        kept = []
        for reading in readings:
            if not reading.is_hint or reading.key not in said:
                kept.append(reading)
                said.add(reading.key)
        return kept

    def _every_reading(self, words: Tokens, expected: _Expected) -> Iterator[_Reading]:
        """Each phrase as a fact of the record if it can be one, and the least said of those."""
        phrases = list(find_phrases(words, (self._trie, expected.new_phrases)))
        negated = self._negation.covered(words, self._negatable(phrases))
        said: defaultdict[_Key, int] = defaultdict(int)
        for start, end, found in phrases:
            phrase = words[start:end]
            is_negated = start in negated
            is_hint = {
                self._opposite.get(key, key) if is_negated else key: (phrase, key) in self._hints
                for key in found
                if key
            }
            if fitting := [key for key in is_hint if key in expected.supported]:
                key = min(fitting, key=said.__getitem__)
                said[key] += 1
                yield _Reading(start, end, key, is_negated, is_hint[key])
            elif _spaced(phrase) not in expected.wording:
                claims = [key for key in is_hint if not is_hint[key]]
                if claim := self._unsupported(claims, expected):
                    yield _Reading(start, end, claim, is_negated, is_hint=False)

    def _negatable(
        self, phrases: Sequence[tuple[int, int, list[_Key | None]]]
    ) -> Iterator[Negatable]:
        previous_end = 0
        for start, end, meanings in phrases:
            if fields := [key[0] for key in meanings if key and key in self._opposite]:
                yield Negatable(start, end, fields[0], previous_end)
            previous_end = end

    def _unsupported(self, claims: list[_Key], expected: _Expected) -> _Key | None:
        """The likeliest meaning of a phrase that the record lacks: a wrong value, if it can be."""
        if any(key in self._generic or key[0] in expected.open_fields for key in claims):
            return None
        return max(
            claims, key=lambda key: (key[0] in expected.fields, key in self._usual), default=None
        )

    def _expect(self, record: Record) -> _Expected:
        stated = facts_of(record)
        has_triples = bool(triples_in(record))
        entities = {value for _, value in stated} if has_triples else set()
        keys = [_key(*fact) for fact in stated]
        facts: dict[_Key, Fact] = {}
        open_fields = set()
        entries = list[tuple[Tokens, _Key | None]]()
        for key, (field, value) in zip(keys, stated, strict=True):
            if has_triples:
                phrases = self._forms(field, value, names_of(value, field, entities))
            else:
                phrases = [] if key in self._checkable else self._forms(field, value, [value])
            entries += [(words, key) for words in phrases]
            if phrases or key in self._checkable:
                facts.setdefault(key, (field, value))
            else:
                open_fields.add(field)
            if self._fields.get(field, _VERBATIM).asks:
                open_fields.add(value)

        times = Counter(key for key in keys if key in facts)
        supported = self._supported(
            [key for key in keys if key in facts], has_triples or is_tree(record)
        )
        repeatable = {key for key in supported if has_triples or self._may_repeat(key)}
        if is_tree(record):
            repeatable.update(key for key in facts if len(supported[key]) > 1 or times[key] > 1)
        # Every set of triples has a subject, so that says nothing of an entity's role.
        fields = {field for field, _ in facts} - {SUBJECT}
        parts = [self._wording.of_text(part) for _, part in record] if has_triples else []
        wording = "|".join(map(_spaced, parts))
        return _Expected(
            facts, times, supported, repeatable, fields, open_fields, wording, Trie(entries)
        )

    def _supported(self, keys: list[_Key], shares_values: bool) -> dict[_Key, list[_Key]]:
        """keys: the record's, in order."""
        facts = dict.fromkeys(keys)
        supported = _by_shared_value(facts) if shares_values else {key: [key] for key in facts}
        # Opposites side by side offer a choice, which "do you want parking?" puts in full.
        for one, other in pairwise(keys):
            if self._opposite.get(one) == other:
                supported |= {one: [one, other], other: [other, one]}
        for key in facts:
            for other in self._same.get(key, ()):
                if other not in facts:
                    supported.setdefault(other, []).append(key)
        return supported

    def _may_repeat(self, key: _Key) -> bool:
        return key in self._generic or self._fields.get(key[0], _VERBATIM).repeatable

    def _add_field(self, field: str, known: list[str]) -> list[tuple[Tokens, _Key]]:
        """Take in how the field's values relate, and give their phrases."""
        wording = self._fields.get(field, _VERBATIM)
        if not wording.checked:
            return []
        related = [value for group in (*wording.same, *wording.opposites) for value in group]
        entries = []
        for value in dict.fromkeys([*known, *wording.phrases, *wording.hints, *related]):
            key = _key(field, value)
            self._spelling.setdefault(key, (field, value))
            name = short_name(value) if value in self._entities else value
            forms = self._forms(field, value, [name])
            phrases = list(self._phrases(*wording.phrases.get(value, ())))
            hints = list(self._phrases(*wording.hints.get(value, ())))
            (hints if wording.ordinary else phrases).extend(forms)
            self._hints.update((words, key) for words in set(hints).difference(phrases))
            entries += [(words, key) for words in (*phrases, *hints)]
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

    def _forms(self, field: str, value: str, names: list[str]) -> list[Tokens]:
        """names: the value's, each of which may stand in a form."""
        wording = self._fields.get(field, _VERBATIM)
        if not wording.checked or _is_unspoken(value) or not self._wording.of_text(value):
            return []
        forms = [text for form in wording.forms for text in expand(form)]
        texts = (form.replace(VALUE, name) for form in forms for name in names)
        return list(filter(None, map(self._wording.of_text, texts)))

    def _phrases(self, *patterns: str) -> Iterator[Tokens]:
        texts = (text for pattern in patterns for text in expand(pattern))
        return filter(None, map(self._wording.of_text, texts))


def _key(field: str, value: str) -> _Key:
    return field, plain_words(value)


def _spaced(words: Tokens) -> str:
    """So that one is found in another only as whole words."""
    return f" {' '.join(words)} "


def _is_unspoken(value: str) -> bool:
    # RNNLG writes both dontcare and dont_care.
    return value.lower().replace("_", "") in UNSPOKEN


def _by_shared_value(keys: Collection[_Key]) -> dict[_Key, list[_Key]]:
    """For each, all that have its value."""
    sharing: dict[Tokens, list[_Key]] = {}
    for key in keys:
        sharing.setdefault(key[1], []).append(key)
    return {key: sharing[key[1]] for key in keys}
