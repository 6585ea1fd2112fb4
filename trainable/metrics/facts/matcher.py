"""Which of a record's facts a text leaves out, makes up or says again: docs/facts.md.

The text is reduced to plain words, the lexicon's phrases are found in it, and each is read as a
fact of the record if it can be one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from trainable.metrics.facts.expected import Expected, expected_of, spaced
from trainable.metrics.facts.index import FactKey, LexiconIndex
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.negation import Negatable
from trainable.metrics.facts.phrases import find_phrases
from trainable.metrics.paper import Scores
from trainable.metrics.text import Fact, Record, Tokens, placeholder_field

FACT_METRICS = ("missing", "unsupported", "repeated", "fact_errors")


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
    """It is spelt as in the record, if the record supports it."""
    is_supported: bool
    is_negated: bool
    """Whether the tokens say the fact only together with a negation outside them."""


def score_facts(totals: Mapping[str, int]) -> Scores:
    """FACT_METRICS from summed FactCounts, in percent of the facts."""
    errors = {kind: totals[kind] for kind in ("missing", "unsupported", "repeated")}
    errors["fact_errors"] = sum(errors.values())
    facts = totals["facts"]
    return {metric: 100 * count / facts if facts else None for metric, count in errors.items()}


class _Match(NamedTuple):
    """A phrase of the text, between these places in its plain words, and what it is taken for."""

    start: int
    end: int
    key: FactKey
    is_negated: bool
    is_hint: bool


class Matcher:
    """
    >>> matcher = Matcher(Lexicon(known={"food": ["French", "Thai"]}))
    >>> matcher.count((("name", "Aromi"), ("food", "Thai")), ("aromi", "is", "french"))
    FactCounts(facts=2, missing=1, unsupported=1, repeated=0)
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._index = LexiconIndex(lexicon)
        self._expected = lru_cache(maxsize=20_000)(partial(expected_of, self._index))

    def count(self, record: Record, tokens: Tokens) -> FactCounts:
        return FactCounts(*map(len, self.check(record, tokens)))

    def check(self, record: Record, tokens: Tokens) -> Findings:
        """tokens: relexicalised. A wrong value is one missing and one unsupported fact."""
        index = self._index
        expected = self._expected(record)
        times_said: dict[FactKey, int] = {}
        unsupported: dict[FactKey, Fact] = {}
        for match in self._matches(tokens, expected):
            key = match.key
            if key in expected.supported:
                times_said[key] = times_said.get(key, 0) + 1
            else:
                # Values that mean the same are one error.
                meaning = index.same[key][0] if key in index.same else key
                unsupported.setdefault(meaning, index.spelling[key])
        # A placeholder is left in a text only if the record has no value for it.
        for token in tokens:
            if token[:1] == "<" and (field := placeholder_field(token)) in index.field_names:
                unsupported[field, (token,)] = (field, token)

        conveyed = set()
        repeated = set()
        for key, times in times_said.items():
            conveyed.update(expected.supported[key])
            if times > max(1, expected.times[key]) and key not in expected.repeatable:
                repeated.add(expected.supported[key][0])
        return Findings(
            facts=tuple(expected.facts.values()),
            missing=tuple(fact for key, fact in expected.facts.items() if key not in conveyed),
            unsupported=tuple(unsupported.values()),
            repeated=tuple(fact for key, fact in expected.facts.items() if key in repeated),
        )

    def mentions(self, record: Record, tokens: Tokens) -> list[Mention]:
        """Where the text says a fact, whether of the record or not, in order."""
        expected = self._expected(record)
        token_of_word = self._index.normaliser.places(tokens)
        mentions = []
        for match in self._matches(tokens, expected):
            start = token_of_word[match.start]
            end = token_of_word[match.end - 1] + 1
            is_supported = match.key in expected.supported
            if is_supported:
                facts = [expected.facts[key] for key in expected.supported[match.key]]
            else:
                facts = [self._index.spelling[match.key]]
            for fact in facts:
                mentions.append(Mention(start, end, fact, is_supported, match.is_negated))
        return mentions

    def _matches(self, tokens: Tokens, expected: Expected) -> list[_Match]:
        """A hint counts only once, and only for a fact that no other phrase says."""
        matches = list(self._every_match(self._index.normaliser.words_of(tokens), expected))
        if not self._index.hints:
            return matches
        said = {match.key for match in matches if not match.is_hint}
        kept = []
        for match in matches:
            if not match.is_hint or match.key not in said:
                kept.append(match)
                said.add(match.key)
        return kept

    def _every_match(self, words: Tokens, expected: Expected) -> Iterator[_Match]:
        """Take each phrase for a fact of the record if it can be one: the least said of those."""
        index = self._index
        phrases = list(find_phrases(words, (index.trie, expected.new_phrases)))
        negated = index.negation.covered(words, self._negatable(phrases))
        times_said: defaultdict[FactKey, int] = defaultdict(int)
        for start, end, meanings in phrases:
            phrase = words[start:end]
            is_negated = start in negated
            is_hint_of = {}
            for meaning in filter(None, meanings):
                key = index.opposite.get(meaning, meaning) if is_negated else meaning
                is_hint_of[key] = (phrase, meaning) in index.hints

            supported = [key for key in is_hint_of if key in expected.supported]
            if supported:
                key = min(supported, key=times_said.__getitem__)
                times_said[key] += 1
                yield _Match(start, end, key, is_negated, is_hint_of[key])
            elif spaced(phrase) not in expected.triple_words:
                claims = [key for key, is_hint in is_hint_of.items() if not is_hint]
                if claim := self._likeliest_claim(claims, expected):
                    yield _Match(start, end, claim, is_negated, is_hint=False)

    def _negatable(
        self, phrases: Sequence[tuple[int, int, list[FactKey | None]]]
    ) -> Iterator[Negatable]:
        previous_end = 0
        for start, end, meanings in phrases:
            with_opposite = [key for key in meanings if key and key in self._index.opposite]
            if with_opposite:
                field, _ = with_opposite[0]
                yield Negatable(start, end, field, previous_end)
            previous_end = end

    def _likeliest_claim(self, claims: list[FactKey], expected: Expected) -> FactKey | None:
        """What a phrase that the record lacks is taken for: a wrong value, if it can be one."""
        for claim in claims:
            field, _ = claim
            if claim in self._index.generic or field in expected.open_fields:
                return None

        def likelihood(claim: FactKey) -> tuple[bool, bool]:
            field, _ = claim
            return field in expected.fields, claim in self._index.usual_roles

        return max(claims, key=likelihood, default=None)
