"""What the reader of a format is asked, and what it answers."""

from collections.abc import Collection
from typing import NamedTuple

from orchestrator.corpora.records.inputs import RawInput
from orchestrator.corpora.sheets import IsHeader

PLAIN = "records"
"""The format of a table that is no published corpus's own."""


class Request(NamedTuple):
    controls: Collection[str]
    encoding: str | None
    is_header: IsHeader
    expected: str
    """What an error is to say that the header lacks. See `read_table`."""
    needs_texts: bool
    left_out: Collection[str] = ()
    """The keys of the columns that give the texts away in another file of the corpus."""
    row_keys: Collection[str] | None = None
    """The keys of the columns that only number the rows. None: the file itself is to tell."""
    kept: Collection[str] = ()
    """The keys of the columns that a trained model reads, which are never left out."""


class Contents(NamedTuple):
    format: str
    entries: list[RawInput]
    notes: list[str]
    """What the user should know of how it was read."""
    giveaways: frozenset[str] = frozenset()
    """The keys of the columns that were left out because they give the texts away."""
    row_keys: frozenset[str] = frozenset()
    """The keys of the columns that were left out because they only number the rows."""
    bleu_protocol: str | None = None
    """How the published scores of its corpus are counted, if that is not the usual way."""
