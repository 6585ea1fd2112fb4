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
    negated = index.negation.covered(words, _negatable(index, phrases)) if index.opposite else ()
    matches: list[Match] = []
    for start, end, positive in phrases:
        meanings = positive
        is_negated = start in negated
        hinted = index.hints.get(words[start:end], ()) if index.hints else ()
        if is_negated:
            hinted = set(map(index.negated, hinted))
            meanings = [index.negated(meaning) for meaning in meanings if meaning]
        own = expected.supported.keys() & meanings
        if own:
            key = own.pop() if len(own) == 1 else _least_said(meanings, own, matches)
            matches.append(Match(start, end, key, is_negated, key in hinted))
        elif spaced(words[start:end]) not in expected.triple_words:
            claims = [meaning for meaning in meanings if meaning and meaning not in hinted]
            if claim := _likeliest_claim(index, claims, expected):
                matches.append(Match(start, end, claim, is_negated))
    return _without_spare_hints(matches) if index.hints else matches, phrases


def _least_said(meanings: list[FactKey | None], own: set[FactKey], matches: list[Match]) -> FactKey:
    said = [match.key for match in matches]
    return min((key for key in meanings if key and key in own), key=said.count)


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
