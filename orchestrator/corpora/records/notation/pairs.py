"""Fields with their values in brackets, as E2E writes them, and trees of such pairs."""

import re

from orchestrator.corpora.records.cells import tidy
from trainable.metrics.facts.structure import CLOSE, OPEN
from trainable.metrics.text import Record

_VALUE = r"\[(?P<value>(?:[^\[\]]++|\[[^\[\]]*+\])*+)\]"
_PAIR = re.compile(rf"(?P<field>[^\[\],]++){_VALUE}[\s,;]*+")
_TREE_PART = re.compile(rf"(?:(?P<field>[^\[\]{{}},]++)(?:{_VALUE}|\{{)|\}})[\s,;]*+")


def parse_pairs(text: str) -> Record | None:
    """
    >>> parse_pairs("name[Fez [Deluxe]], genres[puzzle, indie]")
    (('name', 'Fez [Deluxe]'), ('genres', 'puzzle, indie'))
    """
    pairs = []
    at = 0
    while pair := _PAIR.match(text, at):
        pairs.append((tidy(pair["field"]), tidy(pair["value"])))
        at = pair.end()
    return tuple(pairs) if at == len(text) else None


def parse_tree(text: str) -> Record | None:
    """
    >>> parse_tree("place{city[Oslo]}")
    (('[', 'place'), ('city', 'Oslo'), (']', ']'))
    """
    pairs = []
    at = 0
    depth = 0
    while depth >= 0 and (part := _TREE_PART.match(text, at)):
        if part["field"] is None:
            pairs.append((CLOSE, CLOSE))
            depth -= 1
        elif part["value"] is None:
            pairs.append((OPEN, tidy(part["field"])))
            depth += 1
        else:
            pairs.append((tidy(part["field"]), tidy(part["value"])))
        at = part.end()
    return tuple(pairs) if at == len(text) and depth == 0 else None
