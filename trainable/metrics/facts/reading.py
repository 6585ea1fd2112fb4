"""Reading a text by the lexicon's phrases alone: each is a fact of the record if it can be one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trainable.metrics.facts.expected import Expected, spaced
from trainable.metrics.facts.index import FactKey, LexiconIndex
from trainable.metrics.facts.negation import Negatable
from trainable.metrics.facts.phrases import find_phrases
from trainable.metrics.text import Tokens

FoundPhrase = tuple[int, int, list[FactKey | None]]
"""A phrase's start and end in a text's words, and the facts that it may say."""


class Match(NamedTuple):
    """Some words of a text, from `start` up to `end`, and what they are taken for."""

    start: int
    end: int
    key: FactKey
    is_negated: bool = False
    """Whether they say it only together with a negation outside them."""
    is_hint: bool = False


def read_phrases(
    index: LexiconIndex, words: Tokens, expected: Expected
) -> tuple[list[Match], list[FoundPhrase]]:
    """The phrases that say a fact, and all phrases, with those that say none.

    A phrase that may say several facts of the record is taken for the least said of them.
    """
    phrases = find_phrases(words, (index.trie, expected.new_phrases))
    negated = index.negation.covered(words, _negatable(index, phrases))
    matches: list[Match] = []
    for start, end, meanings in phrases:
        is_negated = start in negated
        phrase = words[start:end]
        hinted = index.hints.get(phrase, ()) if index.hints else ()
        claims = []
        best = None
        for meaning in meanings:
            if meaning is None:
                continue
            key = index.opposite.get(meaning, meaning) if is_negated else meaning
            if key not in expected.supported:
                if meaning not in hinted:
                    claims.append(key)
            elif best is None or _is_less_said(key, best.key, matches):
                best = Match(start, end, key, is_negated, meaning in hinted)
        if best:
            matches.append(best)
        elif claims and spaced(phrase) not in expected.triple_words:
            claim = _likeliest_claim(index, claims, expected)
            if claim:
                matches.append(Match(start, end, claim, is_negated))
    return _without_spare_hints(matches) if index.hints else matches, phrases


def _is_less_said(key: FactKey, other: FactKey, matches: list[Match]) -> bool:
    if key == other:
        return False
    said = [match.key for match in matches]
    return said.count(key) < said.count(other)


def _without_spare_hints(matches: list[Match]) -> list[Match]:
    """A hint counts only once, and only for a fact that no other phrase says."""
    if not any(match.is_hint for match in matches):
        return matches
    said = {match.key for match in matches if not match.is_hint}
    kept = []
    for match in matches:
        if not match.is_hint or match.key not in said:
            kept.append(match)
            said.add(match.key)
    return kept


def _negatable(index: LexiconIndex, phrases: Sequence[FoundPhrase]) -> Iterator[Negatable]:
    previous_end = 0
    for start, end, meanings in phrases:
        for key in meanings:
            if key in index.opposite:
                field, _ = key
                yield Negatable(start, end, field, previous_end)
                break
        previous_end = end


def _likeliest_claim(
    index: LexiconIndex, claims: list[FactKey], expected: Expected
) -> FactKey | None:
    """What a phrase that the record lacks is taken for: a wrong value, if it can be one."""
    for claim in claims:
        field, _ = claim
        if claim in index.generic or field in expected.open_fields:
            return None

    def likelihood(claim: FactKey) -> tuple[bool, bool]:
        field, _ = claim
        return field in expected.fields, claim in index.usual_roles

    return max(claims, key=likelihood, default=None)
