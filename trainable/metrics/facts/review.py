"""A second reading of a text, for all that a lexicon's phrases cannot show.

It finds facts in other spellings, takes away those that are denied, and adds the names, numbers
and dates that are made up.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from trainable.metrics.facts.dates import MONTH_WORDS, Date
from trainable.metrics.facts.denial import CUES, NEGATIONS, Denial, denials, in_denied_sentences
from trainable.metrics.facts.expected import Expected
from trainable.metrics.facts.index import FactKey, LexiconIndex
from trainable.metrics.facts.lexicon import Usage
from trainable.metrics.facts.names import Names
from trainable.metrics.facts.numbers import Number
from trainable.metrics.facts.phrases import plain_words
from trainable.metrics.facts.qualifiers import FALSIFIERS, MINUS, signed_words
from trainable.metrics.facts.quantities import (
    QUANTITY_WORDS,
    Quantity,
    RecordQuantities,
    as_quantity,
    is_claim,
    may_start_quantity,
    quantities,
    says,
)
from trainable.metrics.facts.reading import Match
from trainable.metrics.facts.structure import NO_FACTS, SUBJECT, facts_of
from trainable.metrics.facts.wording import RecordWords, content_words, find_reworded
from trainable.metrics.text import Record, Tokens, written_text

NAME = "(name)"
NUMBER = "(number)"
DATE = "(date)"
"""These stand in for the field of something that is made up."""
_NO_NAMES = QUANTITY_WORDS | CUES
_MARKS = ".,;:!?'\"()/&%$£+"


class Support:
    """All that a record lets a text mention. Most texts need none of it, so it is found late."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.own_words: set[str] = set()
        """The words of its values that are right wherever a text has them. No month is."""
        for _, value in record:
            self.own_words.update(plain_words(value))
        self.own_words.difference_update(MONTH_WORDS.keys() & self.own_words, CUES & self.own_words)
        self.own_words.discard(MINUS)

    @cached_property
    def words(self) -> RecordWords:
        return RecordWords(self.record)

    @cached_property
    def quantities(self) -> RecordQuantities:
        return RecordQuantities(facts_of(self.record))

    @cached_property
    def has_amount(self) -> bool:
        return any(isinstance(as_quantity(value), Number) for _, value in facts_of(self.record))

    def has_number(self, number: Number) -> bool:
        return self.quantities.has_number(number)

    def may_be_falsified(self, words: Tokens) -> bool:
        """Whether a text may spell one of its numbers and yet be wrong, as "minus 5" is for 5."""
        return not FALSIFIERS.isdisjoint(words) and self.has_amount


class Text:
    """A text under review, and what it is so far taken to say."""

    def __init__(self, words: Tokens, written: str, matches: list[Match], free: set[int]) -> None:
        """written: "" if only its tokens are known. free: the places outside every phrase."""
        self.words = words
        self.written = written
        self.matches = matches
        self.free = free

    def add(self, start: int, end: int, key: FactKey) -> None:
        self.matches.append(Match(start, end, key))
        self.matches.sort()
        self.free.difference_update(range(start, end))

    def add_made_up(self, start: int, end: int, kind: str) -> None:
        self.add(start, end, (kind, self.words[start:end]))

    def overlapping(self, start: int, end: int) -> list[Match]:
        return [match for match in self.matches if match.start < end and start < match.end]

    def remove(self, matches: list[Match]) -> None:
        self.matches = [match for match in self.matches if match not in matches]


class Reviewer:
    def __init__(self, index: LexiconIndex, usage: Usage) -> None:
        self._index = index
        self._names = Names(usage, [words for _, words in index.spelling])
        self._plain = set(self._names.ordinary)
        """The words that need no second look."""
        self._plain.update(_MARKS)
        self._plain.difference_update(QUANTITY_WORDS, CUES)
        self._is_english = usage.is_english
        self._idioms = frozenset(usage.idioms)
        self._negating_facts = frozenset((field, value) for field, value in usage.negating_facts)
        self._support = lru_cache(maxsize=20_000)(Support)

    def is_plain(
        self, tokens: Tokens, said: list[FactKey], record: Record, expected: Expected
    ) -> bool:
        """A quick test that a review would change nothing. said: the facts that its phrases say."""
        support = self._support(record)
        if support.may_be_falsified(tokens):
            return False
        own_words = support.own_words
        for key in expected.keys.symmetric_difference(said):
            if key in expected.keys and not set(said).isdisjoint(expected.supported[key]):
                continue
            if not self._is_described(key) or as_quantity(" ".join(key[1])):
                return False
        odd = set(tokens) - self._plain - own_words
        if odd and set(signed_words(tuple(odd))) - self._plain - own_words:
            return False
        capitals = self._names.capitals(written_text(tokens))
        return not capitals - own_words - self._names.titles

    def review(self, text: Text, record: Record, expected: Expected) -> None:
        """Correct the text's matches."""
        support = self._support(record)
        words = text.words
        odd = self._odd_places(text)
        said = {match.key for match in text.matches}
        is_doubted = not said <= expected.supported.keys()
        has_odd_quantity = any(may_start_quantity(words[at]) for at in odd)
        if is_doubted or has_odd_quantity or support.may_be_falsified(words):
            self._read_quantities(text, support, expected)
        if is_doubted:
            self._excuse_known_values(text, support, expected)
        if not said >= expected.keys:
            self._find_reworded(text, expected)
        odd = [at for at in sorted(odd) if at in text.free and words[at] not in _NO_NAMES]
        strange = {words[at] for at in odd} - support.own_words
        if strange and self._names.may_be_among(strange, text.written):
            for start, end in self._names.unsupported(words, odd, text.written, support.words):
                text.add_made_up(start, end, NAME)
        if not CUES.isdisjoint(words):
            self._remove_denied(text, record, expected)

    def _odd_places(self, text: Text) -> list[int]:
        """Those of the words outside every phrase that are not plain, or have a capital."""
        words = text.words
        capitals = self._names.capitals(text.written)
        return [at for at in text.free if words[at] not in self._plain or words[at] in capitals]

    def _read_quantities(self, text: Text, support: Support, expected: Expected) -> None:
        words = text.words
        unusual = [at for at, word in enumerate(words) if word not in self._plain]
        starts = [at for at in unusual if may_start_quantity(words[at])]
        for quantity in quantities(words, starts, support.has_number, is_english=self._is_english):
            if isinstance(quantity, Number) and support.may_be_falsified(words):
                self._remove_falsified(quantity, text, expected)
            self._read_quantity(quantity, text, support, expected)

    def _remove_falsified(self, number: Number, text: Text, expected: Expected) -> None:
        """A phrase does not say its number if a sign or a bound makes another of it."""
        for match in text.overlapping(number.start, number.end):
            if match.key not in expected.facts or self._is_described(match.key):
                continue
            value = as_quantity(expected.facts[match.key][1])
            if isinstance(value, Number) and not says(number, value):
                text.remove([match])
                text.free.update(range(match.start, match.end))

    def _read_quantity(
        self, quantity: Quantity, text: Text, support: Support, expected: Expected
    ) -> None:
        """Take it for a fact that it says, or else for made up unless the record has it."""
        start, end = quantity.start, quantity.end
        inside = text.overlapping(start, end)
        if any(match.start < start or end < match.end for match in inside):
            return
        if not inside and start not in text.free:
            return
        whole = [match for match in inside if (match.start, match.end) == (start, end)]
        if whole and (whole[0].key in expected.supported or self._is_described(whole[0].key)):
            return
        if support.quantities.has(quantity, text.words):
            text.remove([match for match in inside if match.key not in expected.supported])
            for key in self._missing(text, expected):
                value = as_quantity(expected.facts[key][1])
                if value and says(quantity, value):
                    text.add(start, end, key)
                    break
            text.free.difference_update(range(start, end))
        elif not whole and is_claim(quantity, text.words):
            # The record's year is said by a fuller date, but its 4 is not by "4 million".
            is_date = isinstance(quantity, Date)
            text.remove([each for each in inside if not is_date or each.key not in expected.facts])
            text.add_made_up(start, end, DATE if is_date else NUMBER)

    def _excuse_known_values(self, text: Text, support: Support, expected: Expected) -> None:
        """A value of training may be another name for the record's, as "American" is."""
        excused = []
        for match in text.matches:
            field, value = match.key
            if match.key in expected.supported or field in (NUMBER, DATE):
                continue
            # A place called Thai Palace does not make "Thai" right for its food.
            is_rival = field in expected.fields and support.own_words.issuperset(value)
            if self._is_described(match.key) or (is_rival and not expected.triple_words):
                continue
            words = content_words(" ".join(value))
            if words and all(len(word) > 1 and support.words.has(word) for word in words):
                excused.append(match)
                text.free.update(range(match.start, match.end))
        text.remove(excused)

    def _find_reworded(self, text: Text, expected: Expected) -> None:
        for key in self._missing(text, expected):
            _, value = expected.facts[key]
            if self._is_described(key) or as_quantity(value):
                continue
            if span := find_reworded(value, text.words, text.free, self._names.spelt_right):
                text.add(*span, key)

    def _remove_denied(self, text: Text, record: Record, expected: Expected) -> None:
        """A denied fact is not said, even if the text names its value again."""
        denied = in_denied_sentences(text.words, text.matches)
        denied = [match for match in denied if match.key in expected.supported]
        if not self._is_negating(record):
            for match, wording, subject in self.denials(text):
                # "Not French" is true of a record with another food.
                is_judged = match.key in expected.supported or match.key[0] in expected.fields
                if is_judged and wording not in self._idioms:
                    denied.append(match)
                    if subject and match.key[0] == SUBJECT:
                        denied.append(subject)
        keys = {match.key for match in denied if not self._is_topic(match.key)}
        text.remove([match for match in text.matches if match in denied or match.key in keys])

    def _is_negating(self, record: Record) -> bool:
        """Whether its texts are meant to negate its facts, as those of inform_no_match are."""
        for field, value in record:
            if field in NO_FACTS and not NEGATIONS.isdisjoint(value.split("_")):
                return True
        return not self._negating_facts.isdisjoint(record)

    def denials(self, text: Text) -> Iterator[Denial]:
        for denial in denials(text.words, text.matches, text.free):
            if not denial.match.is_hint:
                yield denial

    def _missing(self, text: Text, expected: Expected) -> list[FactKey]:
        """The facts that are not yet said, and whose field lets any wording say them."""
        said: set[FactKey] = set()
        for match in text.matches:
            said.update(expected.supported.get(match.key, ()))
        return [key for key in expected.facts if key not in said and self._index.is_bare(key[0])]

    def _is_described(self, key: FactKey) -> bool:
        """Whether a written lexicon says how the field is worded, and so has the last word."""
        return self._index.is_described(key[0])

    def _is_topic(self, key: FactKey) -> bool:
        """Whether it is what the text is about, which a denial of something else may name."""
        field, _ = key
        return field == SUBJECT or self._index.wording_of(field).repeatable
