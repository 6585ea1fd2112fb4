"""Triples and trees, which are records whose pairs come in a pattern, and the facts that they hold.

A model reads the pairs in order, so it sees the structure. The matcher sees only the facts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from trainable.metrics.text import Fact, Record

SUBJECT = "subject"
PREDICATE = "predicate"
OBJECT = "object"
OPEN = "["
CLOSE = "]"
"""The fields of the pairs that start and end a tree's inner node."""
_TABLE_MARKS = frozenset({"[tablecontext]", "[title]"})
"""What DART puts in place of an entity, to tie a triple to its table."""


class Triple(NamedTuple):
    subject: str
    predicate: str
    object: str


def triples_record(triples: Iterable[Triple]) -> Record:
    return tuple(pair for triple in triples for pair in zip(Triple._fields, triple, strict=True))


def triples_in(record: Record) -> list[Triple]:
    """None, unless the whole record is made of them."""
    if tuple(field for field, _ in record) != Triple._fields * (len(record) // 3):
        return []
    values = [value for _, value in record]
    return [Triple(*values[at : at + 3]) for at in range(0, len(values), 3)]


def node(label: str, children: Iterable[Fact]) -> Record:
    """A tree's inner node. A leaf is a plain pair."""
    return ((OPEN, label), *children, (CLOSE, CLOSE))


def is_tree(record: Record) -> bool:
    return any(field == OPEN for field, _ in record)


def facts_of(record: Record) -> Record:
    """A triple's fact is its object, under its predicate. A subject is one unless it is an object.

    >>> facts_of(triples_record([Triple("Ada", "born", "Bath"), Triple("Bath", "in", "England")]))
    (('subject', 'Ada'), ('born', 'Bath'), ('in', 'England'))
    >>> facts_of(node("inform", node("place", [("city", "Oslo")])))
    (('city', 'Oslo'),)
    """
    if triples := triples_in(record):
        objects = {triple.object for triple in triples}
        subjects = dict.fromkeys(each.subject for each in triples if each.subject not in objects)
        facts = (*((SUBJECT, name) for name in subjects), *(triple[1:] for triple in triples))
        return tuple(fact for fact in facts if fact[1].lower() not in _TABLE_MARKS)
    return tuple(pair for pair in record if pair[0] not in (OPEN, CLOSE))
