"""E2E, RNNLG TV and users' own corpora of records, with references grouped by input."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.records.columns import (
    ID,
    RECORD_COLUMNS,
    TEXT_COLUMNS,
    text_columns,
    understand,
)
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.lexicon import PACKAGED, check_values, read_lexicon
from orchestrator.corpora.records.rows import (
    MR,
    RecordRow,
    cells_named,
    is_rnnlg,
    name_key,
    parse_record,
    read_rows,
    tidy,
)
from trainable.errors import InputError, unknown
from trainable.files import reading
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.obedience import LENGTH
from trainable.metrics.text import Record, tokenise
from trainable.settings import MAX_TOKENS

E2E_FILES = {"train": "trainset.csv", "valid": "devset.csv", "test": "testset_w_refs.csv"}
STEMS = {"train": ("train",), "valid": ("valid", "dev", "val", "validation"), "test": ("test",)}
SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx")
LEXICON_FILE = "facts.toml"
MOST_WORDS_AS_REFERENCES = 3
"""A file whose rows average more texts than this, all of one word, holds lists of tokens."""
NOT_FIELDS = (*TEXT_COLUMNS, ID)

_EXPECTED = 'fields and "text". Call the column of texts "text".'


class Described(NamedTuple):
    record: Record
    references: list[str]
    columns: list[dict[str, str]]
    """Each reference's control attributes: all that were asked for, and "" where it has none."""


@dataclass(frozen=True)
class RecordCorpus:
    name: str
    """e2e, tv or records."""
    splits: dict[str, list[Described]]
    lexicon: Lexicon
    ids: dict[str, list[list[str]]]
    """For each of a split's records, the `id` of each reference's row, or ""."""
    notes: list[str]
    """What the user should know of how the files were read."""
    bleu_protocol: str | None = None


def corpus_files(folder: Path) -> list[Path] | None:
    """All that `read_records` would read, its lexicon included. None if it is no such corpus."""
    paths = _split_files(folder)
    if not paths:
        return None
    return [*paths.values(), *filter(None, [_lexicon_file(folder, _name(paths))])]


def read_records(
    folder: Path, controls: Collection[str] = (), encoding: str | None = None
) -> RecordCorpus:
    """controls: the columns that describe the sentence, and so are no part of the record."""
    paths = _split_files(folder)
    if not paths:
        raise InputError(
            f"{folder}: no records here. Give a folder with train, valid and test files "
            f"({', '.join(SUFFIXES)}), or run `d2tctl data fetch e2e`."
        )
    notes: list[str] = []

    def rows(file: Path) -> list[RecordRow]:
        table = read_rows(file, _is_header, _EXPECTED, encoding)
        understood, own_notes = understand(table, controls)
        notes.extend(own_notes)
        return understood

    splits = ((split, file, rows(file)) for split, file in paths.items())
    return records_from_rows(_name(paths), folder, splits, controls, notes)


def records_from_rows(
    name: str,
    folder: Path,
    rows_by_split: Iterable[tuple[str, Path, list[RecordRow]]],
    controls: Collection[str],
    notes: list[str],
) -> RecordCorpus:
    """folder: where its lexicon may be. Each split comes with the file that errors are to name."""
    reader = RecordReader(controls)
    splits, ids, paths = {}, {}, {}
    for split, file, rows in rows_by_split:
        paths[split], (splits[split], ids[split]) = file, _grouped(file, rows, reader)
    # The length needs no column, since it can be counted.
    for control in (each for each in controls if each != LENGTH):
        if not any(each[control] for entry in splits["train"] for each in entry.columns):
            raise InputError(f"{paths['train']}: {unknown('control', control, reader.fields)}")

    written, path = Lexicon(), _lexicon_file(folder, name)
    if path:
        written = read_lexicon(path, None if path.parent == PACKAGED else reader.fields)
    if path and path.parent != PACKAGED:
        facts = {fact for own in splits.values() for entry in own for fact in entry.record}
        check_values(written, facts, path)
    lexicon = learn_lexicon(written, {entry.record: entry.references for entry in splits["train"]})
    return RecordCorpus(name, splits, lexicon, ids, notes)


def read_unlabelled(
    path: Path,
    controls: Collection[str] = (),
    fields: Collection[str] = (),
    encoding: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> list[Described]:
    """An entry for each row, with no references and one `columns`. Rows with texts count once.

    fields: a trained model's, in order. They tell a table's header, and how to spell its names.
    """
    reader, names = RecordReader(controls, fields), {*RECORD_COLUMNS, *map(name_key, fields)}

    def is_header(cells: list[str]) -> bool:
        return not names.isdisjoint(map(name_key, cells)) if fields else any(cells)

    expected = f"{', '.join(fields) or 'fields'} or mr. Name the columns as in the corpus."
    entries: dict[object, Described] = {}
    rows, notes = understand(read_rows(path, is_header, expected, encoding), controls)
    for note in notes:
        notice(note)
    for row in rows:
        record, columns = reader.read(row)
        has_text = "".join(cells_named(row, TEXT_COLUMNS)).strip()
        key = (identity(record), *columns.values()) if has_text else row.place
        entries.setdefault(key, Described(record, [], [columns]))
    if not entries:
        raise InputError(f"{path}: no records. Give one on each line.")
    return list(entries.values())


@lru_cache(maxsize=1_000)
def identity(record: Record) -> tuple[object, ...]:
    """Equal for two spellings of one input. Order matters only where it pairs repeated fields."""
    pairs = [(name_key(field), tokenise(value.replace("’", "'"))) for field, value in record]
    return tuple(sorted(pairs) if len(dict(pairs)) == len(pairs) else pairs)


class RecordReader:
    """Reads rows as records. Fields keep the spelling and the order in which they first came."""

    def __init__(self, controls: Collection[str] = (), fields: Iterable[str] = ()) -> None:
        self._controls = {name_key(control): control for control in controls}
        self._fields: dict[str, tuple[int, str]] = {}
        for field in fields:
            self._fields.setdefault(name_key(field), (len(self._fields), field))

    @property
    def fields(self) -> list[str]:
        return [field for _, field in self._fields.values()]

    def read(self, row: RecordRow) -> tuple[Record, dict[str, str]]:
        """The record, and the control attributes."""
        if written := cells_named(row, [MR]):
            pairs = [pair for text in written for pair in parse_record(text, row.place)]
        else:
            pairs = [(n, tidy(value)) for n, value in row.cells if name_key(n) not in NOT_FIELDS]
        columns = dict.fromkeys(self._controls.values(), "")
        if columns:
            for name, value in (*pairs, *row.cells):
                if name_key(name) in self._controls:
                    columns[self._controls[name_key(name)]] = tidy(value)

        ranked = [(*self._field(name), value) for name, value in self._without_controls(pairs)]
        if not written and len({rank for rank, _, _ in ranked}) == len(ranked):
            ranked.sort()
        record = tuple((field, value) for _, field, value in ranked if value)
        if not record:
            raise InputError(f"{row.place}: no field has a value. Fill one in, or remove the row.")
        check_length(" ".join(value for _, value in record), "record", row.place)
        return record, columns

    def _without_controls(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        return (pair for pair in pairs if name_key(pair[0]) not in self._controls)

    def _field(self, name: str) -> tuple[int, str]:
        if (key := name_key(name)) not in self._fields:
            self._fields[key] = len(self._fields), tidy(name)
        return self._fields[key]


def check_length(text: str, kind: str, place: str) -> None:
    if len(text) > MAX_TOKENS and (length := len(tokenise(text))) > MAX_TOKENS:
        raise InputError(
            f"{place}: a {kind} of {length:,} tokens; the limit is {MAX_TOKENS:,}. "
            "Shorten or remove it."
        )


def refuse_tokens(texts: Sequence[Sequence[str]], place: str) -> None:
    """texts: each row's. place: the first row's."""
    are_words = all(" " not in text for references in texts for text in references)
    if are_words and sum(map(len, texts)) > MOST_WORDS_AS_REFERENCES * len(texts):
        raise InputError(
            f"{place}: its list of texts looks like one text's tokens. "
            "Give each text as one string, with spaces between its words."
        )


def _is_header(names: list[str]) -> bool:
    return len(set(filter(None, names))) > 1 and bool(text_columns(names))


def _grouped(
    path: Path, rows: list[RecordRow], reader: RecordReader
) -> tuple[list[Described], list[list[str]]]:
    """The records, and the ids of their references' rows."""
    if not rows:
        raise InputError(f'{path}: no rows. Write lines like {{"name": ..., "text": ...}}.')
    entries: dict[object, Described] = {}
    ids: dict[object, list[str]] = {}
    texts = list(map(_references, rows))
    for row, references in zip(rows, texts, strict=True):
        record, columns = reader.read(row)
        entry = entries.setdefault(identity(record), Described(record, [], []))
        entry.references.extend(references)
        entry.columns.extend(columns for _ in references)
        own_id = "".join(cells_named(row, [ID])).strip()
        ids.setdefault(identity(record), []).extend(own_id for _ in references)
    refuse_tokens(texts, rows[0].place)
    return list(entries.values()), list(ids.values())


def _references(row: RecordRow) -> list[str]:
    cells = [(name, tidy(text)) for name, text in row.cells if name_key(name) in TEXT_COLUMNS]
    if len(names := dict.fromkeys(name for name, text in cells if text)) > 1:
        raise InputError(
            f"{row.place}: {' and '.join(names)} could each be the text. Rename or remove one."
        )
    if not names:
        raise InputError(f'{row.place}: no "text". Give the record a text, or remove the row.')
    for _, text in cells:
        check_length(text, "text", row.place)
    return [text for _, text in cells if text]


def _split_files(folder: Path) -> dict[str, Path]:
    with reading(folder):
        files = sorted(folder.iterdir()) if folder.is_dir() else []
    found = {
        split: [
            path
            for path in files
            if path.name.lower() == E2E_FILES[split]
            or (path.stem.lower() in stems and path.suffix.lower() in SUFFIXES)
        ]
        for split, stems in STEMS.items()
    }
    if not (present := [path for paths in found.values() for path in paths]):
        return {}
    for split, paths in found.items():
        if not paths:
            is_e2e = present[0].name in E2E_FILES.values()
            name = E2E_FILES[split] if is_e2e else f"{split}{present[0].suffix}"
            raise InputError(f"{folder}: {name} is missing. A corpus needs all three splits.")
        if len(paths) > 1:
            raise InputError(
                f"{folder}: {paths[0].name} and {paths[1].name} are both the {split} split. "
                "Move one away."
            )
    return {split: paths[0] for split, paths in found.items()}


def _name(paths: dict[str, Path]) -> str:
    if paths["train"].name.lower() == E2E_FILES["train"]:
        return "e2e"
    return "tv" if paths["train"].suffix == ".json" and is_rnnlg(paths["train"]) else "records"


def _lexicon_file(folder: Path, name: str) -> Path | None:
    paths = (folder / LEXICON_FILE, PACKAGED / f"{name}.toml")
    return next((path for path in paths if path.exists()), None)
