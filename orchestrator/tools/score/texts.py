"""What either way of reading a file of outputs gives."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from orchestrator.corpora.gold import Gold, GoldInput
from orchestrator.corpora.records.columns import quoted
from orchestrator.corpora.records.rows import FileTable, RawRow
from orchestrator.tools.score.own_files import CHECKPOINT, is_export
from trainable.metrics.text import Tokens


class PairedTexts(NamedTuple):
    outputs: list[Tokens]
    references: list[tuple[Tokens, ...]]
    running_text: bool
    """Whether they were lowercased and split by 13a."""
    notes: list[str]
    warnings: list[str]
    rows: list[RawRow]
    """The file's, for each output."""
    inputs: Sequence[GoldInput] = ()
    """The corpus's, for each output."""
    gold: Gold | None = None


def table_notes(table: FileTable, used: Collection[str]) -> list[str]:
    """Its encoding, its checkpoint if it is a study's export, and the columns that were left."""
    notes = list(table.notes)
    if is_export(table):
        trial, epoch = ("".join(table.rows[0].texts(name)) for name in CHECKPOINT)
        notes.append(f"A study's export, of trial {trial} at epoch {epoch}.")
    if unused := [name for name in table.filled if name not in used]:
        notes.append(f"Not used: {quoted(unused)}.")
    return notes
