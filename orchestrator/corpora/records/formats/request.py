"""What the reader of a format is asked, and what it answers."""

from collections.abc import Collection
from typing import NamedTuple

from orchestrator.corpora.records.inputs import Entry
from orchestrator.corpora.sheets import IsHeader

PLAIN = "records"
"""The format of a table that is no published corpus's own."""


class Request(NamedTuple):
    controls: Collection[str]
    encoding: str | None
    is_header: IsHeader
    expected: str
    """As for `read_table`."""
    needs_texts: bool


class Contents(NamedTuple):
    format: str
    entries: list[Entry]
    notes: list[str]
    """What the user should know of how it was read."""
