"""What each column of a file of records is: the text, the record, a field or none of these."""

import re
from collections.abc import Collection, Iterable, Iterator

from orchestrator.corpora.records.cells import (
    facts,
    is_nested,
    is_structure,
    says,
    structure,
    texts,
    tidy,
)
from orchestrator.corpora.records.giveaways import giveaway_columns, sampled
from orchestrator.corpora.records.inputs import RawInput
from orchestrator.corpora.records.notation import as_record, parse_record
from orchestrator.corpora.records.notation.triples import (
    listed_triples,
    parse_triples,
    record_of_triples,
)
from orchestrator.corpora.records.row_keys import is_named_as_a_key, is_row_key
from orchestrator.corpora.records.rows import MR, UNNAMED, FileTable, RawRow, name_key
from trainable.errors import InputError
from trainable.metrics.text import Fact, Record

TEXT = "text"
TEXT_COLUMNS = (TEXT, "ref", "reference", "references", "target")
HUB_TEXT_COLUMN = "humanreference"
"""E2E's on the Hugging Face Hub. Beside another column of texts it is a field."""
RECORD_COLUMNS = (MR, "meaningrepresentation")
TRIPLE_COLUMNS = ("triples", "triple", "tripleset")
ID = "id"
ROW_IDS = (ID, "gemid")
GEM_GROUPS = ("webnlgid", "dartid")
"""They name the published entry that a row of GEM was made from."""
GEM_LABELS = ("gemparentid", *GEM_GROUPS)
EMPTY_CELLS = frozenset({"NaN", "nan", "NULL", "null", "<NA>", "#N/A"})
"""How pandas, databases and spreadsheets write a cell that has no value."""

_NUMBERED_TEXT = re.compile(rf"({'|'.join(TEXT_COLUMNS)})[.-]?\d+")


class Columns:
    """The part that each column of a table plays. left_out: those that are to play none."""

    def __init__(
        self, table: FileTable, controls: Collection[str], left_out: Collection[str] = ()
    ) -> None:
        def named(keys: Collection[str]) -> list[str]:
            return [name for name in table.names if name_key(name) in keys]

        self._table = table
        self._texts = text_columns(table.names)
        self._ids = next(filter(None, (named([key]) for key in ROW_IDS)), [])
        self._controls = named(set(map(name_key, controls)))
        is_gem = bool(named(["gemid"]))
        self._groups = named(GEM_GROUPS) if is_gem else []
        apart = {*self._texts, *self._controls, *named(ROW_IDS + GEM_LABELS if is_gem else [ID])}
        self._left_out = left_out
        apart.update(left_out)
        self._fields = [n for n in table.names if n not in apart and not UNNAMED.fullmatch(n)]
        self._written = record_columns(table, self._fields)
        self._whole = [name for name in self._written if self._is_whole(name)]
        self._used = {*self._texts, *self._controls}
        self._empty_cells: set[str] = set()

    def giveaways(self, kept: Collection[str]) -> list[str]:
        """The columns that would be read into the records, and give their texts away.

        kept: the keys of columns that are inputs, whatever they hold.
        """
        # Where the whole record has one column, that is the user's word on what the input is.
        sole = self._whole if len(self._whole) == 1 else []
        rows = [row for row in self._table.rows if not any(name in sole for name, _ in row.cells)]
        described = [(row, row.texts(*self._texts)) for row in sampled(rows)]
        inputs = [name for name in self._fields if name_key(name) in kept]
        return giveaway_columns(described, self._fields, inputs)

    def row_keys(self, *, is_corpus: bool) -> list[str]:
        """The fields that are named like an id, differ in every row, and are said by no text.

        Of a trained model's inputs, which may be few and have no texts, the name alone tells.
        """
        if self._whole:
            return []
        named = list(filter(is_named_as_a_key, self._fields))
        if is_corpus:
            named = list(filter(self._is_row_key, named))
        return [] if named == self._fields else named

    def entry(self, row: RawRow, needs_texts: bool) -> RawInput:
        whole = [name for name, _ in row.cells if name in self._whole]
        used = whole or self._fields
        self._used.update(used)
        return RawInput(
            row.place,
            written_record(row, whole) if whole else tuple(self._pairs(row)),
            references(row, self._texts) if needs_texts else row.texts(*self._texts),
            "".join(row.texts(*self._ids)).strip(),
            labels(row, {*used, *self._texts, *self._ids, *self._left_out}),
            "".join(row.texts(*self._groups)),
            is_from_columns=not whole,
        )

    def notes(self) -> Iterator[str]:
        """On the entries that it has made."""
        table = self._table
        if any(_NUMBERED_TEXT.fullmatch(name_key(name)) for name in self._texts):
            yield f"each of {quoted(self._texts)} is a text."
        triples = [name for name in self._whole if _holds_triples(table, name)]
        if triples:
            yield f"{quoted(triples)} is read as triples."
        if others := [n for n in self._written if name_key(n) != MR and n not in triples]:
            yield f"{quoted(others)} is read as fields and their values."
        accounted = {*self._used, *self._left_out}
        if unused := [name for name in table.filled if name not in accounted]:
            yield f"left out of the records: {quoted(unused)}."
        if self._empty_cells:
            yield f"{quoted(sorted(self._empty_cells))} is read as an empty cell."
        used = [name for name in table.names if name in self._used and name not in triples]
        if listed := [name for name in used if _has_lists(table, name)]:
            yield f"the lists in the cells of {quoted(listed)} are read as their items."

    def _is_row_key(self, name: str) -> bool:
        values = []
        written = []
        for row in self._table.rows:
            values.append(" ".join(_plain_texts(dict(row.cells).get(name))).strip())
            written.append(row.texts(*self._texts))
        return is_row_key(name, values, written)

    def _is_whole(self, name: str) -> bool:
        """Whether no other column is a field where this one is given."""
        if name_key(name) in RECORD_COLUMNS:
            return True
        if not _holds_triples(self._table, name):
            return self._written == self._fields
        if len(self._written) > 1:
            raise InputError(
                f"{self._table.path}: {quoted(self._written)} could each be the triples. "
                'Call the right one "mr".'
            )
        return True

    def _pairs(self, row: RawRow) -> Iterator[Fact]:
        for name, cell in row.cells:
            place = f'{row.place}, "{name}"'
            if name in self._written:
                for text in texts(cell, place):
                    yield from as_record(text) or ()
            elif name in self._fields:
                for field, value in facts(name, cell, place):
                    if value in EMPTY_CELLS and not says(row.texts(*self._texts), value):
                        self._empty_cells.add(value)
                        yield field, ""
                    else:
                        yield field, value


def text_columns(names: Collection[str]) -> list[str]:
    """
    >>> text_columns(["name", "ref1", "Ref 2"]), text_columns(["text1", "text2", "target"])
    (['ref1', 'Ref 2'], ['target'])
    """
    plain = [name for name in names if name_key(name) in TEXT_COLUMNS]
    numbered = [name for name in names if _NUMBERED_TEXT.fullmatch(name_key(name))]
    if plain:
        return plain + [name for name in numbered if _stem(name) in map(name_key, plain)]
    if len(set(map(_stem, numbered))) == 1:
        return numbered
    return [name for name in names if name_key(name) == HUB_TEXT_COLUMN]


def record_columns(table: FileTable, names: Collection[str]) -> list[str]:
    """Those of these that hold triples, or records in a notation, whatever they are called."""
    for known in RECORD_COLUMNS:
        if found := [name for name in names if name_key(name) == known]:
            return found
    triples = [name for name in names if _holds_triples(table, name)]
    return triples or [name for name in names if _are_records(table.column(name))]


def written_record(row: RawRow, names: Collection[str]) -> Record:
    """What these of the `record_columns` spell."""
    pairs: list[Fact] = []
    for name, cell in row.cells:
        if name not in names:
            continue
        value = structure(cell)
        items = value if isinstance(value, list) else [value]
        # Three facts in a list are no triple.
        is_notation = all(isinstance(item, str) and as_record(item) for item in items)
        if not is_notation and (triples := listed_triples(value, is_expected=True)):
            pairs += record_of_triples(triples, row.place)
        elif is_nested(value):
            pairs += row.facts([name])
        else:
            written = texts(value, f'{row.place}, "{name}"')
            pairs += [pair for text in written for pair in parse_record(text, row.place)]
    return tuple(pairs)


def references(row: RawRow, names: Collection[str]) -> list[str]:
    """The texts in these of the `text_columns`."""
    found: dict[str, list[str]] = {}
    filled = []
    for name, cell in row.cells:
        if name in names and (own := [*filter(str.strip, texts(cell, f'{row.place}, "{name}"'))]):
            found.setdefault(_stem(name), []).extend(own)
            filled.append(name)
    if found.keys() == {"target", "references"}:
        # As in GEM, whose target is one of the references.
        return [t for t in found["target"] if t not in found["references"]] + found["references"]
    if len(found) > 1 and not any(_NUMBERED_TEXT.fullmatch(name_key(name)) for name in names):
        raise InputError(
            f"{row.place}: {' and '.join(dict.fromkeys(filled))} could each be the text. "
            "Rename or remove one."
        )
    return [text for own in found.values() for text in own]


def labels(row: RawRow, taken: Collection[str]) -> Record:
    """The other columns' plain values. An index has none."""
    return tuple(
        (name, tidy(text))
        for name, cell in row.cells
        if name not in taken and not (UNNAMED.fullmatch(name) and str(cell).strip().isdigit())
        for text in _plain_texts(cell)
    )


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _plain_texts(cell: object) -> list[str]:
    try:
        return texts(cell, "")
    except InputError:  # A column that is left out may hold anything.
        return []


def _holds_triples(table: FileTable, name: str) -> bool:
    is_expected = name_key(name) in TRIPLE_COLUMNS

    def are_triples(cell: object) -> bool:
        if isinstance(cell, str) and parse_triples(cell.strip()):
            return True
        return bool(listed_triples(cell, is_expected=is_expected))

    filled = [cell for cell in table.column(name) if cell]
    # Under such a name, one cell is enough: a faulty one is then refused, with its place.
    if is_expected:
        return any(map(are_triples, filled))
    return bool(filled) and all(map(are_triples, filled))


def _are_records(cells: list[object]) -> bool:
    written = [str(cell) for cell in cells if cell]
    # Values such as "Paris [France]" or "sin(x)" have the same form, but never several facts.
    return all(map(as_record, written)) and any(
        len(as_record(text) or ()) > 1 and ("[" in text or "=" in text) for text in written
    )


def _has_lists(table: FileTable, name: str) -> bool:
    cells = filter(is_structure, table.column(name))
    return any(isinstance(structure(cell), list) for cell in cells)


def _stem(name: str) -> str:
    return name_key(name).rstrip("0123456789.-")
