"""Outputs whose rows have their own references, in JSON Lines or Parquet."""

from json import JSONDecodeError
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.corpora.gold import GoldInput
from orchestrator.corpora.records.cells import is_structure, structure
from orchestrator.corpora.records.columns import quoted, text_columns
from orchestrator.corpora.records.rows import JSON_SUFFIXES, FileTable, RawRow, json_table, name_key
from orchestrator.tools.score.outputs import output_column, read_output_table
from orchestrator.tools.score.own_files import one_checkpoint
from orchestrator.tools.score.texts import PairedTexts, as_outputs, table_notes
from trainable.corpus.prepared import checked_sentence
from trainable.errors import InputError
from trainable.metrics.text import Tokens, tokenise

TextOrTokens = str | list[str]
REFERENCES = "references"

_WHAT_TO_GIVE = 'give "output", and either "reference" or "references"; or a corpus with --data.'


class _RowTexts(NamedTuple):
    place: str
    output: TextOrTokens
    references: list[TextOrTokens]

    @property
    def has_only_strings(self) -> bool:
        return all(isinstance(text, str) for text in (self.output, *self.references))


def read_with_references(path: Path, column: str | None, encoding: str | None) -> PairedTexts:
    table = _read_table(path, column, encoding)
    reference_columns = _reference_columns(table)
    output_name, warnings = output_column(table, column)
    rows = [_texts_of(row, output_name, reference_columns) for row in table.rows]
    is_running_text = all(row.has_only_strings for row in rows)

    tokens = []
    inputs = []
    padding = 0
    for number, row in enumerate(rows, start=1):
        tokens.append(_tokens(row.output, row.place, is_running_text))
        given = _input_of(row, number, is_running_text)
        inputs.append(given)
        padding += len(row.references) - len(given.references)
    outputs = as_outputs(inputs, tokens, [str(row.output) for row in rows])

    against = f"{quoted(reference_columns)} of the same row"
    form = "running text" if is_running_text else "tokens"
    notes = [f'Scored "{output_name}" against {against}, as {form}.']
    if padding:
        notes.append(f"Empty references that were left out: {padding:,}.")
    notes += table_notes(table, [output_name, *reference_columns])
    return PairedTexts(outputs, inputs, is_running_text, notes, warnings, table.rows)


def _read_table(path: Path, column: str | None, encoding: str | None) -> FileTable:
    suffix = path.suffix.lower()
    if suffix in (".tsv", ".csv", ".xlsx"):
        raise InputError(f"{path}: a table needs a corpus. Give its folder with --data.")
    if suffix in (".parquet", ".pq"):
        return read_output_table(path, [1], column, encoding)
    try:
        table = json_table(path, encoding)
    except InputError as error:
        if suffix in JSON_SUFFIXES or not isinstance(error.__cause__, JSONDecodeError):
            raise
        raise InputError(
            f"{path}: outputs alone need a corpus. Give its folder with --data, or JSON Lines "
            "with references."
        ) from error
    if not table.rows:
        raise InputError(f'{path}: no rows. Write lines like {{"output": ..., "reference": ...}}.')
    return one_checkpoint(table)


def _reference_columns(table: FileTable) -> list[str]:
    """Such as reference and reference2, or else ref1 and ref2."""
    for stem in ("reference", "ref"):
        names = [name for name in table.names if name_key(name).startswith(stem)]
        if columns := text_columns(names):
            return columns
    raise InputError(f"{table.rows[0].place}: {_WHAT_TO_GIVE}")


def _input_of(row: _RowTexts, number: int, is_running_text: bool) -> GoldInput:
    references = []
    written = []
    for text in row.references:
        tokens = _tokens(text, row.place, is_running_text)
        # An empty reference only pads the list. Its length would lift BLEU's brevity penalty.
        if tokens:
            references.append(tokens)
            if is_running_text:
                written.append(str(text))
    if not references:
        raise InputError(f"{row.place}: it has no reference. Give one, or remove the row.")
    return GoldInput(str(number), tuple(references), written=tuple(written))


def _tokens(text: TextOrTokens, place: str, is_running_text: bool) -> Tokens:
    if isinstance(text, list):
        return checked_sentence(text, place)
    if is_running_text:
        return checked_sentence(tokenise(text), place)
    return checked_sentence([word for word in text.split(" ") if word], place)


def _texts_of(row: RawRow, output_name: str, reference_columns: list[str]) -> _RowTexts:
    cells = {name_key(name): structure(cell) for name, cell in row.cells}
    keys = [key for key in dict.fromkeys(map(name_key, reference_columns)) if key in cells]
    has_both_forms = "reference" in keys and REFERENCES in keys
    if name_key(output_name) not in cells or not keys or has_both_forms:
        raise InputError(f"{row.place}: {_WHAT_TO_GIVE}")
    output = cells[name_key(output_name)]
    references: list[Any] = []
    for key in keys:
        if key != REFERENCES:
            references.append(cells[key])
        elif isinstance(cells[key], list) and cells[key]:
            references += cells[key]
        else:
            raise InputError(f'{row.place}: "references" must be a list of one or more texts.')
    references = ["" if _is_missing(text) else structure(text) for text in references]

    for text in (output, *references):
        _check_text(text, row.place)
    filled = [text for text in references if text]
    are_words = all(isinstance(text, str) and " " not in text for text in references)
    if isinstance(output, list) and len(filled) > 1 and are_words:
        raise InputError(
            f'{row.place}: "references" looks like one text\'s tokens. Call it "reference", '
            "or give each reference as a list."
        )
    # An empty list says nothing of how the file is tokenised, so it becomes an empty string.
    return _RowTexts(row.place, output or "", [text or "" for text in references])


def _is_missing(cell: object) -> bool:
    """pandas writes a missing reference as NaN."""
    return cell is None or (isinstance(cell, float) and isnan(cell))


def _check_text(text: object, place: str) -> None:
    if isinstance(text, list) and all(isinstance(token, str) for token in text):
        tokens = [token for token in text if token]
        if tokens and all(token.count(" ") > 1 for token in tokens):
            raise InputError(
                f"{place}: {text!r:.40} holds sentences, but is read as one text's tokens. "
                'Give the output as a string, and several references as "references".'
            )
    elif not isinstance(text, str) or is_structure(text):
        raise InputError(f"{place}: {text!r:.40} is no text. Give a string or a list of strings.")
