"""A record's facts as statements, and a text as sentences: what an inference model compares."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from trainable.metrics.facts.structure import NO_FACTS, facts_of, triples_in
from trainable.metrics.text import Record

NAME = "name"
ACT = "act"
REQUESTS = (*NO_FACTS, "slot")
"""The fields in which a dialogue act says what kind of text is wanted."""
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
NO_VALUES = ("", "none", "dontcare", "dont_care")

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.\s]+")
_PARTICIPLE_AND_PREPOSITION = re.compile(r"\w+(ed|wn) (by|in|for|at|with|to|as|on|after|from)")
_AFTER_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)\s+|(?<=[。！？])")


class Statement(NamedTuple):
    """One fact, with what it is about."""

    subject: str | None
    """None if the record does not name one thing."""
    field: str
    value: str


def statements_of(record: Record) -> list[Statement]:
    """
    >>> statements_of((("act", "inform"), ("name", "Aromi"), ("food", "Thai")))
    [Statement(subject='Aromi', field='food', value='Thai')]
    """
    if triples := triples_in(record):
        return [Statement(*triple) for triple in triples]
    facts = []
    for field, value in dict.fromkeys(facts_of(record)):
        if field not in REQUESTS and value.lower() not in NO_VALUES:
            facts.append((field, value))
    names = [value for field, value in facts if field.lower() == NAME]
    # With several names, nothing says which of them a fact is about.
    if len(names) != 1 or len(facts) == 1:
        return [Statement(None, field, value) for field, value in facts]
    return [Statement(names[0], field, value) for field, value in facts if field.lower() != NAME]


def by_field_name(statement: Statement) -> str:
    """An English sentence that is made from the statement's own words alone.

    >>> by_field_name(Statement("Aromi", "priceRange", "cheap"))
    'The price range of Aromi is cheap.'
    >>> by_field_name(Statement("Aromi", "familyFriendly", "no"))
    'Aromi is not family friendly.'
    >>> by_field_name(Statement(None, "has_multiplayer", "yes"))
    'It has multiplayer.'
    >>> by_field_name(Statement("Ada", "knownFor", "programs"))
    'Ada is known for programs.'
    """
    subject, field, value = statement
    words = _BETWEEN_WORDS.sub(" ", field).lower().strip()
    if value.lower() in TRUTHS:
        return f"{subject or 'It'} {_yes_or_no(words, holds=TRUTHS[value.lower()])}."
    if words.startswith(("is ", "was ", "has ")):
        return f"{subject or 'It'} {words} {value}."
    if _PARTICIPLE_AND_PREPOSITION.fullmatch(words):
        return f"{subject or 'It'} is {words} {value}."
    return f"The {words} of {subject} is {value}." if subject else f"The {words} is {value}."


def _yes_or_no(words: str, *, holds: bool) -> str:
    if words.startswith("has "):
        verb = "has" if holds else "does not have"
        return f"{verb} {words.removeprefix('has ')}"
    verb = "is" if holds else "is not"
    return f"{verb} {words.removeprefix('is ')}"


def sentences_of(text: str, values: Iterable[str] = ()) -> list[str]:
    """values: the record's, within which no sentence ends.

    >>> sentences_of("Dr. A. Roe made Go! Kart. Do you like it?", ["Go! Kart"])
    ['Dr. A. Roe made Go! Kart.', 'Do you like it?']
    """
    within_values: set[int] = set()
    for value in filter(_AFTER_SENTENCE.search, values):
        for found in re.finditer(re.escape(value), text, re.IGNORECASE):
            within_values.update(range(*found.span()))
    sentences = []
    start = 0
    for gap in _AFTER_SENTENCE.finditer(text):
        if gap.start() not in within_values:
            sentences.append(text[start : gap.start()])
            start = gap.end()
    sentences.append(text[start:])
    return [sentence.strip() for sentence in sentences if re.search(r"\w", sentence)]
