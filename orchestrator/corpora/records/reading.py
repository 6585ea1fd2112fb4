"""A corpus of records from its folder, and a trained model's inputs from a file."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from orchestrator.corpora.records.cells import tidy
from orchestrator.corpora.records.columns import RECORD_COLUMNS, TRIPLE_COLUMNS, text_columns
from orchestrator.corpora.records.formats import read_file
from orchestrator.corpora.records.formats.folders import (
    E2E_FILES,
    SUFFIXES,
    SplitFiles,
    both_one_split,
    split_files,
)
from orchestrator.corpora.records.formats.request import Contents, Request
from orchestrator.corpora.records.inputs import Described as Described
from orchestrator.corpora.records.inputs import RawInput, RecordReader, identity
from orchestrator.corpora.records.languages import in_one_language
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.lexicon import check_values, packaged_lexicon, read_lexicon
from orchestrator.corpora.records.rows import name_key
from trainable.errors import InputError, unknown
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.structure import CLOSE, OPEN, PREDICATE, facts_of
from trainable.metrics.obedience import LENGTH
from trainable.metrics.text import Record

LEXICON_FILE = "facts.toml"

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
    return list(chain(*found.paths.values(), *found.copies.values(), dict.fromkeys(own_lexicon)))


def read_records(
    folder: Path,
    controls: Collection[str] = (),
    encoding: str | None = None,
    language: str | None = None,
) -> RecordCorpus:
    """controls: the columns that describe the sentence, and so are no part of the record."""
    if not (found := split_files(folder)):
        raise InputError(
            f"{folder}: no records here. Give a folder with train, valid and test files "
            f"({', '.join(SUFFIXES)}), or run `d2tctl data fetch e2e`."
        )
    request = Request(controls, encoding, _is_header, _EXPECTED, needs_texts=True)
    lexicon_folder = folder if (folder / LEXICON_FILE).exists() else found.folder
    return records_from(_splits(found, request), lexicon_folder, controls, language, found.notes)


def records_from(
    splits: Mapping[str, tuple[Path, Contents]],
    folder: Path,
    controls: Collection[str],
    language: str | None,
    notes: Sequence[str] = (),
) -> RecordCorpus:
    """folder: where its lexicon may be. Each split comes with the file that errors are to name."""
    every = {split: contents.entries for split, (_, contents) in splits.items()}
    entries, on_languages = in_one_language(every, language, folder)
    notes = [*notes, *on_languages]
    reader = RecordReader(controls)
    inputs = {}
    ids = {}
    labels = {}
    for split, (path, contents) in splits.items():
        inputs[split], ids[split], labels[split], mergers = reader.group(path, entries[split])
        notes += [*contents.notes, *mergers]
    train_path, train_contents = splits["train"]
    # The length needs no column, since it can be counted.
    for control in (each for each in controls if each != LENGTH):
        if not any(each[control] for entry in inputs["train"] for each in entry.columns):
            known = {*reader.fields, *(n for own in labels["train"] for n, _ in own[0])}
            raise InputError(f"{train_path}: {unknown('control', control, sorted(known))}")

    train: dict[Record, list[str]] = {}
    for record, references, _ in inputs["train"]:
        train.setdefault(record, []).extend(references)
    lexicon = learn_lexicon(_written_lexicon(folder, inputs.values(), reader.fields), train)
    protocol = splits["test"][1].bleu_protocol
    return RecordCorpus(train_contents.format, inputs, lexicon, ids, labels, _once(notes), protocol)


def read_unlabelled(
    path: Path,
    controls: Collection[str] = (),
    fields: Collection[str] = (),
    encoding: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
    language: str | None = None,
) -> dict[str, Described]:
    """An entry for each row, with no references and one `columns`. Rows with texts count once.

    They are under the rows' ids if each has its own, and otherwise numbered from 1.
    fields: a trained model's, in order. They tell a table's header, and how to spell its names.
    """
    reader = RecordReader(controls, fields)
    names = {*RECORD_COLUMNS, *map(name_key, fields)}
    if PREDICATE in fields:
        names.update(TRIPLE_COLUMNS, ["input"])

    def is_header(cells: list[str]) -> bool:
        return not names.isdisjoint(map(name_key, cells)) if fields else any(cells)

    columns = ", ".join(field for field in fields if field not in (OPEN, CLOSE))
    expected = f"{columns or 'fields'} or mr. Name the columns as in the corpus."
    request = Request(controls, encoding, is_header, expected, needs_texts=False, kept=names)
    contents = read_file(path, request)
    entries, on_languages = in_one_language({path.name: contents.entries}, language, path)
    for note in (*contents.notes, *on_languages):
        notice(note)
    inputs: dict[object, Described] = {}
    ids: dict[object, str] = {}
    for entry in entries[path.name]:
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


def _splits(found: SplitFiles, request: Request) -> dict[str, tuple[Path, Contents]]:
    """Each split's first file, and the contents of all its files."""
    leading, *others = chain(*found.paths.values())
    files = {leading: read_file(leading, request)}
    # In a small split any column may differ in every row, so the training rows tell the ids.
    request = request._replace(row_keys=files[leading].row_keys)
    files.update({path: read_file(path, request) for path in others})
    # A column that gives the texts away in one file is an input in none.
    giveaways = frozenset().union(*(each.giveaways for each in files.values()))
    request = request._replace(left_out=giveaways)
    for path, contents in files.items():
        if contents.giveaways != giveaways:
            files[path] = read_file(path, request)

    splits = {}
    for split, paths in found.paths.items():
        first = files[paths[0]]
        entries = [entry for path in paths for entry in files[path].entries]
        notes = [note for path in paths for note in files[path].notes]
        for copy in found.copies[split]:
            if _examples(read_file(copy, request).entries) != _examples(entries):
                raise both_one_split(found.folder, split, paths[0], copy)
        name = "e2e" if paths[0].name.lower() == E2E_FILES[split] else first.format
        splits[split] = paths[0], first._replace(format=name, entries=entries, notes=notes)
    return splits


def _examples(entries: Iterable[RawInput]) -> list[tuple[Record, list[str]]]:
    """What two formats of one file must agree in. Only a table has empty cells."""
    examples = []
    for entry in entries:
        record = tuple(sorted((field, value) for field, value in entry.pairs if value))
        examples.append((record, [tidy(text) for text in entry.texts]))
    return examples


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
