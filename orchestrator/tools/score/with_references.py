"""Outputs whose rows have their own references, in JSON Lines or Parquet."""

from json import JSONDecodeError
from pathlib import Path
from typing import Any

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

Written = str | list[str]
REFERENCES = "references"

_GIVE = 'give "output", and either "reference" or "references"; or a corpus with --data.'


def read_with_references(path: Path, column: str | None, encoding: str | None) -> PairedTexts:
    if path.suffix.lower() in (".tsv", ".csv", ".xlsx"):
        raise InputError(f"{path}: a table needs a corpus. Give its folder with --data.")
    if path.suffix.lower() in (".parquet", ".pq"):
        table = read_output_table(path, [1], column, encoding)
    else:
        table = one_checkpoint(_json_lines(path, encoding))
    if not table.rows:
        raise InputError(f'{path}: no rows. Write lines like {{"output": ..., "reference": ...}}.')
    names = _columns(table.names, "reference") or _columns(table.names, "ref")
    if not names:
        raise InputError(f"{table.rows[0].place}: {_GIVE}")
    output, warnings = output_column(table, column)
    rows = [_texts(row, output, names) for row in table.rows]
    running_text = all(isinstance(text, str) for texts in rows for text in texts)

    def tokens(text: Written, row: RawRow) -> Tokens:
        if isinstance(text, str):
            text = list(tokenise(text) if running_text else filter(None, text.split(" ")))
        return checked_sentence(text, row.place)

    outputs = []
    inputs = []
    for row, (written, *given) in zip(table.rows, rows, strict=True):
        outputs.append(tokens(written, row))
        # An empty reference only pads the list. Its length would lift BLEU's brevity penalty.
        kept = [(text, own) for text in given if (own := tokens(text, row))]
        texts = tuple(str(text) for text, _ in kept if running_text)
        inputs.append(GoldInput(str(len(outputs)), tuple(own for _, own in kept), written=texts))
        if not kept:
            raise InputError(f"{row.place}: it has no reference. Give one, or remove the row.")
    form = "running text" if running_text else "tokens"
    notes = [f'Scored "{output}" against {quoted(names)} of the same row, as {form}.']
    if padding := sum(map(len, rows)) - len(rows) - sum(len(each.references) for each in inputs):
        notes.append(f"Empty references that were left out: {padding:,}.")
    notes += table_notes(table, [output, *names])
    paired = as_outputs(inputs, outputs, (str(written) for written, *_ in rows))
    return PairedTexts(paired, inputs, running_text, notes, warnings, table.rows)


def _json_lines(path: Path, encoding: str | None) -> FileTable:
    try:
        return json_table(path, encoding)
    except InputError as error:
        if path.suffix.lower() in JSON_SUFFIXES or not isinstance(error.__cause__, JSONDecodeError):
            raise
        raise InputError(
            f"{path}: outputs alone need a corpus. Give its folder with --data, or JSON Lines "
            "with references."
        ) from error


def _columns(names: list[str], stem: str) -> list[str]:
    """Such as reference and reference2."""
    return text_columns([name for name in names if name_key(name).startswith(stem)])


def _texts(row: RawRow, output: str, names: list[str]) -> list[Written]:
    """The output, and then the references."""
    cells = {name_key(name): structure(cell) for name, cell in row.cells}
    keys = [key for key in dict.fromkeys(map(name_key, names)) if key in cells]
    if name_key(output) not in cells or not keys or {"reference", REFERENCES} <= set(keys):
        raise InputError(f"{row.place}: {_GIVE}")
    references: list[Any] = []
    for key in keys:
        if key == REFERENCES and not (isinstance(cells[key], list) and cells[key]):
            raise InputError(f'{row.place}: "references" must be a list of one or more texts.')
        references += cells[key] if key == REFERENCES else [cells[key]]
    # pandas writes a missing reference as NaN.
    references = ["" if text is None or text != text else structure(text) for text in references]
    texts = [cells[name_key(output)], *references]
    for text in texts:
        _check_text(text, row.place)
    are_words = all(isinstance(text, str) and " " not in text for text in references)
    if isinstance(texts[0], list) and len(list(filter(None, references))) > 1 and are_words:
        raise InputError(
            f'{row.place}: "references" looks like one text\'s tokens. Call it "reference", '
            "or give each reference as a list."
        )
    # An empty list says nothing of how the file is tokenised.
    return [text or "" for text in texts]


def _check_text(text: object, place: str) -> None:
    if isinstance(text, list) and all(isinstance(token, str) for token in text):
        if any(text) and all(token.count(" ") > 1 for token in filter(None, text)):
            raise InputError(
                f"{place}: {text!r:.40} holds sentences, but is read as one text's tokens. "
                'Give the output as a string, and several references as "references".'
            )
    elif not isinstance(text, str) or is_structure(text):
        raise InputError(f"{place}: {text!r:.40} is no text. Give a string or a list of strings.")
