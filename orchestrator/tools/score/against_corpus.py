"""Outputs whose references, and records if it has any, come from a corpus of any kind."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from orchestrator.corpora.gold import Gold
from orchestrator.corpora.kinds import kind_for
from orchestrator.corpora.records.cells import structure
from orchestrator.corpora.records.columns import TEXT, quoted
from orchestrator.corpora.records.rows import FileTable, RawRow, name_key
from orchestrator.corpora.settings import DataSettings
from orchestrator.tools.score.outputs import (
    OUTPUT_COLUMNS,
    Outputs,
    find_outputs,
    read_output_table,
)
from orchestrator.tools.score.own_files import (
    INPUT_ID,
    OUTPUT_TEXT,
    exported_text,
    is_export,
    is_generated,
)
from orchestrator.tools.score.pairing import Pairer, Pairing
from orchestrator.tools.score.texts import PairedTexts, as_outputs, table_notes
from trainable.corpus.prepared import checked_sentence
from trainable.errors import InputError, unknown
from trainable.metrics.facts.structure import facts_of
from trainable.metrics.text import Tokens
from trainable.store.schemas import SCORED_SPLITS


def read_gold(
    data: Path | str | None,
    controls: Collection[str],
    encoding: str | None,
    language: str | None = None,
) -> Gold | None:
    """None without a corpus."""
    if data is None:
        if language:
            raise InputError(
                "--language chooses among a corpus's texts. Give --data, or omit --language."
            )
        return None
    settings = DataSettings(
        str(data), controls=tuple(controls), encoding=encoding, language=language
    )
    return kind_for(settings).gold(settings)


def read_against_corpus(
    path: Path,
    gold: Gold,
    split: str,
    controls: Collection[str],
    column: str | None,
    encoding: str | None,
) -> PairedTexts:
    if split not in SCORED_SPLITS:
        raise InputError(f"--split: {unknown('split', split, SCORED_SPLITS)}")
    others = {name: inputs for name, inputs in gold.inputs.items() if name != split}
    pairer = Pairer(gold.inputs[split], split, gold.split_reference, controls, others)
    pooled = replace(pairer, inputs=gold.pooled[split])
    table = read_output_table(path, [len(pairer.inputs), len(pooled.inputs)], column, encoding)
    found = find_outputs(table, column, _reference_test(pairer), gold.fields)
    outputs = _tokens(found, gold.split_output)
    pairer, pairing, notes = _pair_either(pairer, pooled, found, outputs)
    if gold.matcher and all(facts_of(each.record) == each.record for each in pairer.inputs):
        facts = f"The facts are {', '.join(sorted(pairer.fields))}."
        notes.append(facts if controls else f"{facts} Name a study's data.controls with --control.")
    texts = _paired(pairer, pairing, found, outputs, [*gold.notes, *notes], list(gold.warnings))
    return texts._replace(running_text=gold.is_running_text, gold=gold)


def _pair_either(
    pairer: Pairer, pooled: Pairer, found: Outputs, outputs: list[Tokens]
) -> tuple[Pairer, Pairing, list[str]]:
    """With the study's inputs or, failing that, with one for each record. Returns notes too."""
    has_styles = len(pairer.inputs) > len(pooled.inputs)
    try:
        pairing = _pair(pairer, found, outputs)
    except InputError as error:
        if not has_styles:
            raise
        note = "Each record has one output, so its texts of every style are its references."
        try:
            return pooled, _pair(pooled, found, outputs), [note]
        except InputError:
            raise error from None
    note = "A record's styles were taken to follow one another, as in `generate --data DIR`."
    return pairer, pairing, [note] if pairing.by_position and has_styles else []


def _reference_test(pairer: Pairer) -> Callable[[str], bool]:
    references = {text for each in pairer.inputs for text in each.references}
    return lambda text: pairer.tokens(text) in references


def _tokens(found: Outputs, split: Callable[[str], Tokens] | None) -> list[Tokens]:
    """A study's own tokens stay as they are. Another system's are split as the references were."""
    if split is None and any(text and isinstance(text, str) for text in found.texts):
        raise InputError(
            f'{found.table.path}: "{found.column}" is text, but comments on prices are scored as '
            "tokens, with a tag for each number. Give lists of tokens, as `study export --outputs` "
            "writes to .parquet and `generate` to .jsonl."
        )
    outputs = []
    for row, text in zip(found.table.rows, found.texts, strict=True):
        if split is None or (found.is_ours and isinstance(text, list)):
            tokens = tuple(text)
        else:
            tokens = split(text if isinstance(text, str) else " ".join(text))
        outputs.append(checked_sentence(tokens, row.place))
    return outputs


def _pair(pairer: Pairer, found: Outputs, outputs: list[Tokens]) -> Pairing:
    if not is_export(found.table):
        return pairer.pair(found.table, found.other_columns, outputs)
    # Its other columns describe the trial, even if a field has the same name.
    pairing = pairer.pair(found.table, [INPUT_ID], outputs)
    rows = [found.table.rows[at] for at in pairing.rows]
    # The text of a comment on prices has numbers in place of its tags, and cannot be compared.
    split = pairer.tokens if pairer.fields or found.column == OUTPUT_TEXT else None
    # An id such as test-3 is only a place in a split, which another corpus has too.
    pairs = zip(rows, pairer.inputs, strict=True)
    if strays := [
        row for row, each in pairs if _references(row, split) not in (None, each.references)
    ]:
        raise InputError(
            f"{strays[0].place}: its references are not those of the corpus's input. Give the "
            "study's own --data, and each of its data.controls with --control. A .parquet export "
            "can be scored without --data, but for its facts."
        )
    return pairing


def _references(row: RawRow, split: Callable[[str], Tokens] | None) -> tuple[Tokens, ...] | None:
    """Those of an export's row, if it still has them."""
    cells = dict(row.cells)
    references = structure(cells.get("references"))
    if isinstance(references, list) and all(isinstance(each, list) for each in references):
        return tuple(map(tuple, references))
    if split and (text := cells.get("reference_text")):
        return tuple(map(split, exported_text(str(text)).split("\n")))
    return None


def _paired(
    pairer: Pairer,
    pairing: Pairing,
    found: Outputs,
    outputs: list[Tokens],
    notes: list[str],
    warnings: list[str],
) -> PairedTexts:
    table = found.table
    inputs = f"the {len(pairer.inputs):,} inputs of the {pairer.split} split"
    means = [quoted(pairing.columns)] if pairing.columns else []
    if pairing.by_position:
        means.append("position")
    scored = f'"{found.column}"' if len(table.names) > 1 else "the one text of each row"
    own = [f"Scored {scored}. Rows were paired with {inputs} by {' and '.join(means)}."]
    if repeats := len(outputs) - len(pairing.rows):
        own.append(f"Rows that only repeat an input's output, and count once: {repeats:,}.")
    own += table_notes(table, [found.column, *pairing.columns])
    unused = [name for name in found.other_columns if _may_identify(table, name)]
    if unused and not pairing.columns:
        doubt = (
            f"{table.path}: its rows were paired by position, since {quoted(unused)} names no "
            'input. If they may be in another order, add the record or its "id".'
        )
        warnings = [doubt, *warnings]
    tokens = (outputs[row] for row in pairing.rows)
    texts = _as_written(found)
    return PairedTexts(
        as_outputs(pairer.inputs, tokens, (texts[row] for row in pairing.rows)),
        pairer.inputs,
        running_text=False,
        notes=own + notes,
        warnings=found.warnings + warnings,
        rows=[table.rows[row] for row in pairing.rows],
    )


def _as_written(found: Outputs) -> list[str]:
    """Our own files have each output's text beside its tokens."""
    texts = []
    for row, output in zip(found.table.rows, found.texts, strict=True):
        if not isinstance(output, str):
            spelt = row.texts(OUTPUT_TEXT, TEXT) if found.is_ours else []
            output = exported_text(spelt[0]) if spelt else " ".join(output)
        texts.append(output)
    return texts


def _may_identify(table: FileTable, name: str) -> bool:
    """Whether each row has its own value, other than its number."""
    if is_generated(table) or name_key(name) in OUTPUT_COLUMNS:
        return False
    cells = list(map(str, table.column(name)))
    is_numbering = any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
    return not is_numbering and len(set(cells)) == len(table.rows) > 1
