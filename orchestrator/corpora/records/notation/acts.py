"""Dialogue acts: RNNLG's inform(name='x';area=y), and ViGGO's inform(name[x], genres[y, z])."""

import re
from collections.abc import Iterator

from orchestrator.corpora.records.cells import tidy
from orchestrator.corpora.records.notation.pairs import parse_pairs
from trainable.metrics.text import Fact, Record

ACT = "act"
"""The field that holds the act's type."""
SLOT = "slot"
"""The field that holds the name of a slot without a value, which the act asks about."""
LIST_FIELDS = ("genres", "platforms", "player_perspective")
"""ViGGO's. In any other field a comma is part of the value, as in a name or a date."""

_ACT = re.compile(r"(\??\w+)\((.*)\)", re.DOTALL)
_RNNLG_SLOT = re.compile(r"(?:='[^']*+'(?=;|\Z)|[^;])++")
_QUOTED = re.compile(r"'(.*)'")


def parse_act(text: str) -> Record | None:
    """
    >>> parse_act("?confirm(near='the bay';area)")
    (('act', '?confirm'), ('near', 'the bay'), ('slot', 'area'))
    >>> parse_act("request(genres[puzzle, indie], esrb[])")
    (('act', 'request'), ('genres', 'puzzle'), ('genres', 'indie'), ('slot', 'esrb'))
    """
    if not (act := _ACT.fullmatch(text)):
        return None
    pairs = parse_pairs(act[2].strip())
    if pairs and "=" not in pairs[0][0]:
        return ((ACT, act[1]), *_viggo_slots(pairs))
    return ((ACT, act[1]), *_rnnlg_slots(act[2]))


def _viggo_slots(pairs: Record) -> Iterator[Fact]:
    for field, value in pairs:
        if not value:
            yield SLOT, field
        elif field in LIST_FIELDS:
            yield from ((field, item.strip()) for item in value.split(","))
        else:
            yield field, value


def _rnnlg_slots(text: str) -> Iterator[Fact]:
    for slot in _RNNLG_SLOT.findall(text):
        field, equals, value = map(tidy, slot.partition("="))
        if equals:
            quoted = _QUOTED.fullmatch(value)
            yield field, quoted[1].strip() if quoted else value
        elif field:
            yield SLOT, field
