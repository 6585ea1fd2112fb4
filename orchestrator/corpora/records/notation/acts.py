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
"""ViGGO's lists. In any other field a comma is part of the value, as in a name or a date."""

_ACT = re.compile(r"(\??\w+)\((.*)\)", re.DOTALL)
_NEXT_ACT = re.compile(r"(?<=\))\s*&\s*(?=\??\w+\()")
_IN_QUOTES = r"""\s*+(?:'[^']*+'|"[^"]*+")(?=\s*+(?:[,;]|\Z))"""
# A comma ends such a value only before another slot's name and its =.
_BARE = r"""(?:[^,;]|,(?![^,;='"]*+=))*+"""
_SLOT = re.compile(rf"[^=,;]*+(?:=(?:{_IN_QUOTES}|{_BARE}))?")
_QUOTED = re.compile(r"'(.*)'" r'|"([^"]*)"')


def parse_act(text: str) -> Record | None:
    """Slots are divided by semicolons or by commas, and several acts by &.

    >>> parse_act("?confirm(near='the bay';area)")
    (('act', '?confirm'), ('near', 'the bay'), ('slot', 'area'))
    >>> parse_act("inform(price=1,200,name='Eat, Drink')")
    (('act', 'inform'), ('price', '1,200'), ('name', 'Eat, Drink'))
    >>> parse_act("request(genres[puzzle, indie], esrb[])")
    (('act', 'request'), ('genres', 'puzzle'), ('genres', 'indie'), ('slot', 'esrb'))
    """
    record: list[Fact] = []
    previous = None
    for item in _NEXT_ACT.split(text):
        found = _ACT.fullmatch(item)
        if not found:
            return None
        act, slots = found.groups()
        if act != previous:
            record.append((ACT, act))
        previous = act
        pairs = parse_pairs(slots.strip())
        if pairs and "=" not in pairs[0][0]:
            record += _viggo_slots(pairs)
        else:
            record += _assigned_slots(slots)
    return tuple(record)


def _viggo_slots(pairs: Record) -> Iterator[Fact]:
    for field, value in pairs:
        if not value:
            yield SLOT, field
        elif field in LIST_FIELDS:
            for item in value.split(","):
                yield field, item.strip()
        else:
            yield field, value


def _assigned_slots(text: str) -> Iterator[Fact]:
    for slot in _SLOT.findall(text):
        field, equals, value = map(tidy, slot.partition("="))
        if equals:
            if quoted := _QUOTED.fullmatch(value):
                value = "".join(quoted.groups("")).strip()
            yield field, value
        elif field:
            yield SLOT, field
