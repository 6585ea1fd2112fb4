"""The files of outputs that d2tctl itself writes, and knows again by their columns."""

import re
from dataclasses import replace

from orchestrator.corpora.records.columns import TEXT
from orchestrator.corpora.records.rows import FileTable, RawRow
from trainable.errors import InputError

INPUT_ID = "input_id"
OUTPUT_TEXT = "output_text"
TOKENS = "tokens"


def is_export(table: FileTable) -> bool:
    """Whether `study export --outputs` wrote the table."""
    return {INPUT_ID, "trial_id", "epoch"} <= set(table.names)


def is_generated(table: FileTable) -> bool:
    """Whether `generate --json` wrote the table."""
    return {INPUT_ID, TEXT, TOKENS} <= set(table.names)


def checkpoint_of(row: RawRow) -> tuple[str, str]:
    """The trial and the epoch that a row of an export is from."""
    return "".join(row.texts("trial_id")), "".join(row.texts("epoch"))


def one_checkpoint(table: FileTable) -> FileTable:
    """Keep each of an export's rows once: it repeats them for each target that selected them."""
    if not is_export(table):
        return table
    checkpoints = list(dict.fromkeys(map(checkpoint_of, table.rows)))
    if len(checkpoints) > 1:
        shown = "; ".join(f"{trial}, epoch {epoch}" for trial, epoch in checkpoints[:2])
        raise InputError(
            f"{table.path}: it has the outputs of {len(checkpoints):,} checkpoints, such as "
            f'{shown}. Keep the rows of one "trial_id" and "epoch": see docs/evaluating.md.'
        )
    target = table.rows[0].texts("target")
    return replace(table, rows=[row for row in table.rows if row.texts("target") == target])


def exported_text(cell: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from taking a text for a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell)
