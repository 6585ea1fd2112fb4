"""Columns that only number the rows. As fields, they would make each reference its own input."""

import re
from collections.abc import Sequence

from orchestrator.corpora.records.cells import says
from orchestrator.corpora.records.rows import name_key

FEWEST_IDS = 5
"""Among fewer rows, any column may well differ in each."""
ID_VALUE = re.compile(r"(?!-?\d*\.\d+$)\S+")
"""An id is one word, and no decimal number."""

_LAST_WORD = re.compile(r"(.*[\W_])?(id|idx|uid|uuid|guid)|index|__index_level_\d+__", re.I)
_CAMEL_CASE = re.compile(r".*[a-z](Id|ID)")


def is_named_as_a_key(name: str) -> bool:
    """
    >>> [is_named_as_a_key(name) for name in ("example_id", "rowId", "idx", "paid", "UV index")]
    [True, True, True, False, False]
    """
    return bool(_LAST_WORD.fullmatch(name.strip()) or _CAMEL_CASE.fullmatch(name.strip()))


def is_row_key(name: str, values: Sequence[str], texts: Sequence[Sequence[str]]) -> bool:
    """Whether the column's value differs in every row, and the row's texts do not say it."""
    if len(values) < FEWEST_IDS or len(set(values)) < len(values):
        return False
    if not all(map(ID_VALUE.fullmatch, values)):
        return False
    # The level of a price index is a number too, but row numbers start near zero.
    if name_key(name) == "index" and {"0", "1", "2"}.isdisjoint(values):
        return False
    # A text may have its row's number by chance.
    return 2 * sum(map(says, texts, values)) < len(values)
