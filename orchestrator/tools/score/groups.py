"""Dividing scored outputs by what the corpus, or their own file, says of each input."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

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


def groups_by(column: str, texts: PairedTexts, path: Path | str) -> dict[str, list[int]]:
    """The outputs that have each value. Those that have none are under ""."""
    values = _values(column, texts)
    if values is None and name_key(column) == SEEN:
        values = _seen(texts, path)
    if values is None:
        known = [name for source in _sources(texts) for own in source for name, _ in own]
        known += [name for row in texts.rows for name, _ in row.cells]
        choices = list(dict.fromkeys([SEEN, *known]))[:SHOWN_COLUMNS]
        raise InputError(f"{path}, --by: {unknown('column', column, choices)}")
    groups = defaultdict(list)
    for index, value in enumerate(values):
        groups[value].append(index)
    return dict(sorted(groups.items(), key=lambda item: _order(item[0])))


def _values(column: str, texts: PairedTexts) -> list[str] | None:
    """From the first source that has the column, since a predicate may have a label's name."""
    key = name_key(column)
    for source in _sources(texts):
        found = [[value for name, value in own if name_key(name) == key] for own in source]
        if any(found):
            return [", ".join(own) for own in found]
    cells = [row.texts(*(n for n, _ in row.cells if name_key(n) == key)) for row in texts.rows]
    return [", ".join(map(tidy, own)) for own in cells] if any(cells) else None


def _seen(texts: PairedTexts, path: Path | str) -> list[str]:
    categories = _values(CATEGORY, texts)
    if not (categories and texts.gold and texts.gold.seen_categories):
        raise InputError(
            f"{path}: --by seen asks whether an input's category occurs in train. Give --data a "
            f'corpus with a column "{CATEGORY}", or give --by another column.'
        )
    return [SEEN if each in texts.gold.seen_categories else UNSEEN for each in categories]


def _sources(texts: PairedTexts) -> Iterator[list[Record]]:
    """What the corpus says of each input."""
    yield [each.labels for each in texts.inputs]
    yield [each.controls for each in texts.inputs]
    yield [facts_of(each.record) for each in texts.inputs]


def _order(value: str) -> tuple[bool, int, str]:
    """Whole numbers by size, and the group without a value last."""
    return not value, len(value) if value.isdecimal() else 0, value
