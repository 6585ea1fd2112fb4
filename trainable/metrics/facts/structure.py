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
NO_FACTS = frozenset({"act", "question"})
"""Fields that say what kind of text is wanted. No text is expected to repeat them."""
_TABLE_MARKS = frozenset({"[tablecontext]", "[title]"})
"""What DART puts in place of an entity, to tie a triple to its table."""


class Triple(NamedTuple):
    subject: str
    predicate: str
    object: str


def triples_record(triples: Iterable[Triple]) -> Record:
    pairs: list[Fact] = []
    for triple in triples:
        pairs += zip(Triple._fields, triple, strict=True)
    return tuple(pairs)


def triples_in(record: Record) -> list[Triple]:
    """A record's triples. It has none unless it is made of nothing else."""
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
    triples = triples_in(record)
    if not triples:
        return tuple((field, value) for field, value in record if field not in (OPEN, CLOSE))
    objects = {triple.object for triple in triples}
    subjects = dict.fromkeys(triple.subject for triple in triples if triple.subject not in objects)
    facts = [(SUBJECT, subject) for subject in subjects]
    facts += [(triple.predicate, triple.object) for triple in triples]
    return tuple((field, value) for field, value in facts if value.lower() not in _TABLE_MARKS)
