"""A record's facts as plain English sentences, made from its own words alone."""

import re

from trainable.metrics.facts.structure import facts_of, triples_in
from trainable.metrics.text import Record

NAME = "name"
NO_FACTS = ("act", "slot")
"""The fields in which a dialogue act says what kind of text is wanted."""
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
NO_VALUES = ("", "none", "dontcare", "dont_care")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.\s]+")


def statements(record: Record) -> list[str]:
    """
    >>> statements((("name", "Aromi"), ("priceRange", "cheap"), ("familyFriendly", "no")))
    ['The price range of Aromi is cheap.', 'Aromi is not family friendly.']
    >>> statements((("act", "inform"), ("has_multiplayer", "yes"), ("genres", "sport")))
    ['It has multiplayer.', 'The genres is sport.']
    >>> statements((("subject", "Ada"), ("predicate", "birthPlace"), ("object", "Bath")))
    ['The birth place of Ada is Bath.']
    """
    if triples := triples_in(record):
        return [_statement(*triple) for triple in triples]
    facts = [
        (field, value)
        for field, value in dict.fromkeys(facts_of(record))
        if field not in NO_FACTS and value.lower() not in NO_VALUES
    ]
    names = [value for field, value in facts if field.lower() == NAME]
    # With several names, nothing says which of them a fact is about.
    if len(names) != 1 or len(facts) == 1:
        return [_statement(None, field, value) for field, value in facts]
    return [_statement(names[0], field, value) for field, value in facts if field.lower() != NAME]


def _statement(subject: str | None, field: str, value: str) -> str:
    words = _BETWEEN_WORDS.sub(" ", field).lower().strip()
    holds = TRUTHS.get(value.lower())
    if holds is None:
        return f"The {words} of {subject} is {value}." if subject else f"The {words} is {value}."
    if words.startswith("has "):
        verb = "has" if holds else "does not have"
        words = words.removeprefix("has ")
    else:
        verb = "is" if holds else "is not"
        words = words.removeprefix("is ")
    return f"{subject or 'It'} {verb} {words}."
