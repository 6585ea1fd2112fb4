"""Dividing scored outputs by what the corpus, or their own file, says of each input."""

from collections import defaultdict
from pathlib import Path

from orchestrator.corpora.gold import GoldInput
from orchestrator.corpora.records.rows import name_key, tidy
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError, unknown
from trainable.metrics.facts.structure import facts_of

SEEN, UNSEEN, CATEGORY = "seen", "unseen", "category"
SHOWN_COLUMNS = 30


def groups_by(column: str, texts: PairedTexts, path: Path) -> dict[str, list[int]]:
    """The outputs that have each value. Those that have none are under ""."""
    values = _values(column, texts)
    if values is None and name_key(column) == SEEN:
        values = _seen(texts, path)
    if values is None:
        known = [name for each in texts.inputs for name, _ in _attributes(each)]
        known += [name for row in texts.rows for name, _ in row.cells]
        choices = list(dict.fromkeys([SEEN, *known]))[:SHOWN_COLUMNS]
        raise InputError(f"{path}, --by: {unknown('column', column, choices)}")
    groups = defaultdict(list)
    for index, value in enumerate(values):
        groups[value].append(index)
    return dict(sorted(groups.items(), key=lambda item: _order(item[0])))


def _values(column: str, texts: PairedTexts) -> list[str] | None:
    """The corpus is asked first, and then the file. None if neither has the column."""
    key = name_key(column)
    found = [[v for name, v in _attributes(each) if name_key(name) == key] for each in texts.inputs]
    if not any(found):
        found = [
            row.texts(*(name for name, _ in row.cells if name_key(name) == key))
            for row in texts.rows
        ]
    return [", ".join(map(tidy, own)) for own in found] if any(found) else None


def _seen(texts: PairedTexts, path: Path) -> list[str]:
    categories = _values(CATEGORY, texts)
    if not (categories and texts.gold and texts.gold.seen_categories):
        raise InputError(
            f"{path}: --by seen asks whether an input's category occurs in train. Give --data a "
            f'corpus with a column "{CATEGORY}", or give --by another column.'
        )
    return [SEEN if each in texts.gold.seen_categories else UNSEEN for each in categories]


def _attributes(each: GoldInput) -> tuple[tuple[str, str], ...]:
    return (*each.labels, *each.controls, *facts_of(each.record))


def _order(value: str) -> tuple[bool, int, str]:
    """Whole numbers by size, and the group without a value last."""
    return not value, len(value) if value.isdecimal() else 0, value
