"""A record that is written on one line: E2E's pairs, a dialogue act, triples or a tree."""

from functools import lru_cache

from orchestrator.corpora.records.notation.acts import parse_act
from orchestrator.corpora.records.notation.pairs import parse_pairs, parse_tree
from orchestrator.corpora.records.notation.triples import parse_triples
from trainable.errors import InputError
from trainable.metrics.text import Record

NOTATIONS = (parse_act, parse_pairs, parse_triples, parse_tree)


def parse_record(text: str, place: str) -> Record:
    """The record that a line spells in any of the notations. It reads back what `show` prints.

    >>> parse_record("name[The Mill], customer rating[5 out of 5]", "")
    (('name', 'The Mill'), ('customer rating', '5 out of 5'))
    >>> parse_record("?select(family=l1;family=l6)", "")
    (('act', '?select'), ('family', 'l1'), ('family', 'l6'))
    """
    if record := as_record(text):
        return record
    raise InputError(
        f'{place}: cannot read the record "{text:.60}". Write it as name[The Mill], food[Thai] '
        "or as (Ada | born in | Bath)."
    )


@lru_cache(maxsize=1_000)
def as_record(text: str) -> Record | None:
    """The record that a line spells, or None if it is in no notation."""
    for parse in NOTATIONS:
        if record := parse(text.strip()):
            return record
    return None
