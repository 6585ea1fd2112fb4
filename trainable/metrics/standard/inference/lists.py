"""Bare lists of a record's values. They state no relation, though a model will often guess one."""

import re
from collections.abc import Sequence

from trainable.metrics.facts.entities import short_name
from trainable.metrics.facts.structure import facts_of
from trainable.metrics.standard.inference.spelling import respelt
from trainable.metrics.text import Record

_GLUE = re.compile(r"\b(?:and|or|the)\b|[\W_]")


def without_lists(sentences: list[str], record: Record) -> list[str]:
    """
    >>> record = (("name", "Ada"), ("home", "Bath"), ("born", "1815"))
    >>> without_lists(["Ada, Bath and 1815.", "Ada?", "She wrote."], record)
    ['Ada?', 'She wrote.']
    >>> without_lists(["Ada.", "Bath."], record)
    []
    """
    names = set()
    for _, value in facts_of(record):
        names.update([_letters(value), _letters(short_name(value))])
    longest_first = sorted(names - {""}, key=lambda name: (-len(name), name))
    listed = [_values_listed(sentence, longest_first) for sentence in sentences]
    if sum(listed) > 1 and all(listed):
        return []
    return [sentence for sentence, count in zip(sentences, listed, strict=True) if count < 2]


def _values_listed(sentence: str, names: Sequence[str]) -> int:
    """How many values the sentence has, if it has nothing else. Otherwise 0."""
    rest = _letters(sentence)
    for name in names:
        rest = rest.replace(name, " ")
    return 0 if rest.strip() else rest.count(" ")


def _letters(text: str) -> str:
    return _GLUE.sub("", respelt(text.replace("_", " ")).lower())
