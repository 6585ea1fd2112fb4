"""The files of outputs that d2tctl itself writes, and knows again by their columns."""

import re
from dataclasses import replace

from orchestrator.corpora.records.columns import TEXT
from orchestrator.corpora.records.rows import FileTable
from trainable.errors import InputError

INPUT_ID = "input_id"
OUTPUT_TEXT = "output_text"
TOKENS = "tokens"
CHECKPOINT = ("trial_id", "epoch")


def is_export(table: FileTable) -> bool:
    """Whether `study export --outputs` wrote it."""
    return {INPUT_ID, *CHECKPOINT} <= set(table.names)


def is_generated(table: FileTable) -> bool:
    """Whether `generate --json` wrote it."""
    return {INPUT_ID, TEXT, TOKENS} <= set(table.names)


def one_checkpoint(table: FileTable) -> FileTable:
    """An export's rows, once: a checkpoint is there for each target that selected it."""
    if not is_export(table):
        return table
    found = [tuple("".join(row.texts(name)) for name in CHECKPOINT) for row in table.rows]
    if len(checkpoints := list(dict.fromkeys(found))) > 1:
        shown = "; ".join(f"{trial}, epoch {epoch}" for trial, epoch in checkpoints[:2])
        raise InputError(
            f"{table.path}: it has the outputs of {len(checkpoints):,} checkpoints, such as "
            f'{shown}. Keep the rows of one "trial_id" and "epoch": see docs/scoring.md.'
        )
    target = table.rows[0].texts("target")
    return replace(table, rows=[row for row in table.rows if row.texts("target") == target])


def exported_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell)
