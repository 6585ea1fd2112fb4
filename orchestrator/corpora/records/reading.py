"""A corpus of records from its folder, and a trained model's inputs from a file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.corpora.records.columns import RECORD_COLUMNS, TRIPLE_COLUMNS, text_columns
from orchestrator.corpora.records.formats import read_file
from orchestrator.corpora.records.formats.folders import (
    E2E_FILES,
    SUFFIXES,
    SplitFiles,
    split_files,
)
from orchestrator.corpora.records.formats.request import Contents, Request
from orchestrator.corpora.records.inputs import Described as Described
from orchestrator.corpora.records.inputs import Entry, RecordReader, identity
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.lexicon import check_values, packaged_lexicon, read_lexicon
from orchestrator.corpora.records.rows import name_key
from trainable.errors import InputError, unknown
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.structure import CLOSE, OPEN, PREDICATE, facts_of
from trainable.metrics.obedience import LENGTH
from trainable.metrics.text import Record

LEXICON_FILE = "facts.toml"
BLEU_PROTOCOLS = {"webnlg": "webnlg"}
"""By the corpus's name."""

_EXPECTED = 'fields and "text". Call the column of texts "text".'


@dataclass(frozen=True)
class RecordCorpus:
    name: str
    """Its format's, or e2e under E2E's own file names. It is part of the fingerprint."""
    splits: dict[str, list[Described]]
    lexicon: Lexicon
    ids: dict[str, list[list[str]]]
    """For each of a split's records, the `id` of each reference's row, or ""."""
    labels: dict[str, list[list[Record]]]
    """Likewise, what else each row says."""
    notes: list[str]
    """What the user should know of how the files were read."""
    bleu_protocol: str | None = None


def corpus_files(folder: Path) -> list[Path] | None:
    """Those of its files that `read_records` would read. None if it is no such corpus."""
    if not (found := split_files(folder)):
        return None
    own_lexicon = filter(Path.exists, [found.folder / LEXICON_FILE, folder / LEXICON_FILE])
    return [*(path for own in found.paths.values() for path in own), *dict.fromkeys(own_lexicon)]


def read_records(
    folder: Path, controls: Collection[str] = (), encoding: str | None = None
) -> RecordCorpus:
    """controls: the columns that describe the sentence, and so are no part of the record."""
    if not (found := split_files(folder)):
        raise InputError(
            f"{folder}: no records here. Give a folder with train, valid and test files "
            f"({', '.join(SUFFIXES)}), or run `d2tctl data fetch e2e`."
        )
    request = Request(controls, encoding, _is_header, _EXPECTED, needs_texts=True)
    lexicon_folder = folder if (folder / LEXICON_FILE).exists() else found.folder
    return records_from(_splits(found, request), lexicon_folder, controls, found.notes)


def records_from(
    splits: Iterable[tuple[str, Path, Contents]],
    folder: Path,
    controls: Collection[str],
    notes: Sequence[str] = (),
) -> RecordCorpus:
    """folder: where its lexicon may be. Each split comes with the file that errors are to name."""
    reader, notes, name = RecordReader(controls), list(notes), ""
    inputs, ids, labels, paths = {}, {}, {}, {}
    for split, path, contents in splits:
        inputs[split], ids[split], labels[split], mergers = reader.group(path, contents.entries)
        name, paths[split] = name or contents.format, path
        notes += [*contents.notes, *mergers]
    # The length needs no column, since it can be counted.
    for control in (each for each in controls if each != LENGTH):
        if not any(each[control] for entry in inputs["train"] for each in entry.columns):
            known = {*reader.fields, *(n for own in labels["train"] for n, _ in own[0])}
            raise InputError(f"{paths['train']}: {unknown('control', control, sorted(known))}")

    train: dict[Record, list[str]] = {}
    for record, references, _ in inputs["train"]:
        train.setdefault(record, []).extend(references)
    lexicon = learn_lexicon(_written_lexicon(folder, inputs.values(), reader.fields), train)
    return RecordCorpus(name, inputs, lexicon, ids, labels, _once(notes), BLEU_PROTOCOLS.get(name))


def read_unlabelled(
    path: Path,
    controls: Collection[str] = (),
    fields: Collection[str] = (),
    encoding: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> dict[str, Described]:
    """An entry for each row, with no references and one `columns`. Rows with texts count once.

    They are under the rows' ids if each has its own, and otherwise numbered from 1.
    fields: a trained model's, in order. They tell a table's header, and how to spell its names.
    """
    reader, names = RecordReader(controls, fields), {*RECORD_COLUMNS, *map(name_key, fields)}
    if PREDICATE in fields:
        names.update(TRIPLE_COLUMNS, ["input"])

    def is_header(cells: list[str]) -> bool:
        return not names.isdisjoint(map(name_key, cells)) if fields else any(cells)

    columns = ", ".join(field for field in fields if field not in (OPEN, CLOSE))
    expected = f"{columns or 'fields'} or mr. Name the columns as in the corpus."
    contents = read_file(path, Request(controls, encoding, is_header, expected, needs_texts=False))
    for note in contents.notes:
        notice(note)
    inputs: dict[object, Described] = {}
    ids: dict[object, str] = {}
    for entry in contents.entries:
        record, attributes = reader.read(entry)
        has_text = "".join(entry.texts).strip()
        key = (identity(record), entry.group, *attributes.values()) if has_text else entry.place
        inputs.setdefault(key, Described(record, [], [attributes]))
        ids.setdefault(key, entry.id)
    if not inputs:
        raise InputError(f"{path}: no records. Give one on each line.")
    if len(set(ids.values()) - {""}) == len(ids):
        return {ids[key]: each for key, each in inputs.items()}
    if any(ids.values()):
        notice(f"{path}: not every row has an id of its own, so the inputs are numbered.")
    return {str(number): each for number, each in enumerate(inputs.values(), start=1)}


def _splits(found: SplitFiles, request: Request) -> Iterator[tuple[str, Path, Contents]]:
    """One at a time, so that only one split's rows are in memory."""
    for split, paths in found.paths.items():
        files = [read_file(path, request) for path in paths]
        entries: list[Entry] = [entry for each in files for entry in each.entries]
        name = "e2e" if paths[0].name.lower() == E2E_FILES[split] else files[0].format
        yield split, paths[0], Contents(name, entries, [n for each in files for n in each.notes])


def _once(notes: Iterable[str]) -> list[str]:
    """
    >>> _once(["a/train.csv: no ids.", "a/test.csv: no ids.", "Other."])
    ['a/train.csv: no ids. The same holds for test.csv.', 'Other.']
    """
    places: dict[str, list[str]] = {}
    for note in notes:
        place, _, said = note.partition(": ")
        places.setdefault(said or note, []).append(place if said else "")
    merged = []
    for said, (first, *others) in places.items():
        names = dict.fromkeys(Path(each).name for each in others if each != first)
        too = f" The same holds for {', '.join(names)}." if names else ""
        merged.append(f"{first}: {said}{too}" if first else said)
    return merged


def _is_header(names: list[str]) -> bool:
    return len(set(filter(None, names))) > 1 and bool(text_columns(names))


def _written_lexicon(
    folder: Path, splits: Iterable[list[Described]], columns: Collection[str]
) -> Lexicon:
    """The user's, or else the packaged one for these fields."""
    records = [each.record for split in splits for each in split]
    facts = dict.fromkeys(fact for record in records for fact in facts_of(record))
    fields = list(dict.fromkeys(field for field, _ in facts))
    if (path := folder / LEXICON_FILE).exists():
        # A column that is empty throughout may be described too.
        filled = {field for record in records for field, _ in record}
        lexicon = read_lexicon(path, [*fields, *(name for name in columns if name not in filled)])
        check_values(lexicon, facts, path)
        return lexicon
    packaged = packaged_lexicon(fields)
    return read_lexicon(packaged) if packaged else Lexicon()
