"""Dividing the inputs into groups, by a column of the corpus or of the file of outputs."""

from collections import defaultdict
from typing import NamedTuple

from orchestrator.corpora.gold import CATEGORY
from orchestrator.corpora.records.cells import tidy
from orchestrator.corpora.records.rows import name_key
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError, unknown
from trainable.metrics.facts.structure import facts_of
from trainable.metrics.text import Record

SEEN = "seen"
UNSEEN = "unseen"
SHOWN_COLUMNS = 30


class Group(NamedTuple):
    """The inputs that have one value of a column."""

    value: str | None
    """It is "" for those that have no value, and None for the group of all inputs."""
    inputs: list[int]


def groups_by(column: str, texts: PairedTexts, system_name: str) -> list[Group]:
    values = _values(column, texts)
    if values is None and name_key(column) == SEEN:
        values = _seen_or_unseen(texts, system_name)
    if values is None:
        choices = _column_names(texts)[:SHOWN_COLUMNS]
        raise InputError(f"{system_name}, --by: {unknown('column', column, choices)}")
    inputs = defaultdict(list)
    for place, value in enumerate(values):
        inputs[value].append(place)
    return [Group(value, inputs[value]) for value in sorted(inputs, key=_order)]


def _values(column: str, texts: PairedTexts) -> list[str] | None:
    """Each input's value, or None if there is no such column.

    Only the first source that has the column counts, since a predicate may have a label's name.
    """
    key = name_key(column)
    for source in _corpus_sources(texts):
        found = [_values_under(key, pairs) for pairs in source]
        if any(found):
            return [", ".join(own) for own in found]
    found = []
    for row in texts.rows:
        names = [name for name, _ in row.cells if name_key(name) == key]
        found.append([tidy(text) for text in row.texts(*names)])
    return [", ".join(own) for own in found] if any(found) else None


def _values_under(key: str, pairs: Record) -> list[str]:
    return [value for name, value in pairs if name_key(name) == key]


def _seen_or_unseen(texts: PairedTexts, system_name: str) -> list[str]:
    categories = _values(CATEGORY, texts)
    if not (categories and texts.gold and texts.gold.seen_categories):
        raise InputError(
            f"{system_name}: --by seen asks whether an input's category occurs in train. Give "
            f'--data a corpus with a column "{CATEGORY}", or give --by another column.'
        )
    return [SEEN if each in texts.gold.seen_categories else UNSEEN for each in categories]


def _corpus_sources(texts: PairedTexts) -> list[list[Record]]:
    """Each input's labels, its control attributes and its facts, as (name, value) pairs."""
    return [
        [each.labels for each in texts.inputs],
        [each.controls for each in texts.inputs],
        [facts_of(each.record) for each in texts.inputs],
    ]


def _column_names(texts: PairedTexts) -> list[str]:
    names = [SEEN]
    for source in _corpus_sources(texts):
        for pairs in source:
            names += [name for name, _ in pairs]
    for row in texts.rows:
        names += [name for name, _ in row.cells]
    return list(dict.fromkeys(names))


def _order(value: str) -> tuple[bool, int, str]:
    """Sorts whole numbers by size, and the group without a value last."""
    digits = len(value) if value.isdecimal() else 0
    return not value, digits, value
