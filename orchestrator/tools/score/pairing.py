"""Which input each row of a file of outputs describes.

Every column that says something of the input narrows down the candidates: the record, its fields,
its control attributes, an id, a reference. A row's position counts only where they leave a choice.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.corpora.gold import GoldInput
from orchestrator.corpora.records.cells import tidy
from orchestrator.corpora.records.columns import ROW_IDS, quoted, record_columns, written_record
from orchestrator.corpora.records.inputs import RawInput, RecordReader, identity
from orchestrator.corpora.records.rows import FileTable, RawRow, name_key
from orchestrator.tools.score.own_files import INPUT_ID, is_generated
from trainable.corpus.record_text import show
from trainable.errors import InputError
from trainable.metrics.facts.structure import OPEN
from trainable.metrics.text import Record, Tokens

INDEX_COLUMNS = ("idx", "index")
ID_COLUMNS = (name_key(INPUT_ID), *ROW_IDS, "eid", "articleid", "exampleid", *INDEX_COLUMNS)


class Pairing(NamedTuple):
    rows: list[int]
    """The row of each input."""
    columns: list[str]
    """Those that identified it."""
    by_position: bool
    """Whether the rows' order had to decide."""


class _Clue(NamedTuple):
    columns: list[str]
    candidates: list[set[int]]
    """For each row, the inputs that fit."""


@dataclass(frozen=True)
class Pairer:
    inputs: Sequence[GoldInput]
    split: str
    tokens: Callable[[str], Tokens]
    """Splits a text as the references were."""
    controls: Collection[str] = ()
    other_splits: Mapping[str, Sequence[GoldInput]] | None = None

    @property
    def fields(self) -> set[str]:
        return {field for each in self.inputs for field, _ in each.record}

    def pair(self, table: FileTable, names: Sequence[str], outputs: Sequence[Tokens]) -> Pairing:
        """names: the columns that may identify an input. Rows that repeat an output count once."""
        columns: list[str] = []
        candidates: list[set[int]] = []
        for clue in self._clues(table, names):
            if not clue:
                continue
            columns += clue.columns
            earlier = candidates or clue.candidates
            candidates = [a & b for a, b in zip(earlier, clue.candidates, strict=True)]
            if set() in candidates:
                raise InputError(
                    f"{table.rows[candidates.index(set())].place}: no input of the {self.split} "
                    f"split fits all of {quoted(columns)}. Correct the row, or check --control."
                )
            if all(len(own) == 1 for own in candidates):
                chosen = [min(own) for own in candidates]
                return Pairing(self._row_of_each(table, chosen, outputs), columns, False)
        if len(outputs) != len(self.inputs):
            raise InputError(
                f"{table.path}: {len(outputs):,} outputs for the {len(self.inputs):,} inputs of "
                f"the {self.split} split. Give one on each line, or a table with the record and "
                '"output" (or its --column); or choose a --split.'
            )
        if strays := [at for at, own in enumerate(candidates) if at not in own]:
            if rows := self._twins_in_turn(candidates):
                return Pairing(rows, columns, True)
            raise InputError(
                f"{table.rows[strays[0]].place}: the rows are not in the inputs' order, and "
                f"{quoted(columns)} cannot tell all inputs apart. Add the whole record, or sort."
            )
        return Pairing(list(range(len(outputs))), columns, True)

    def _twins_in_turn(self, candidates: list[set[int]]) -> list[int] | None:
        """The row of each input, if the only choice is among inputs that a corpus lists twice."""
        rows: dict[int, int] = {}
        for row, own in enumerate(candidates):
            given = {(identity(self.inputs[at].record), self.inputs[at].controls) for at in own}
            free = [at for at in own if at not in rows]
            if len(given) > 1 or not free or not self.fields:
                return None
            rows[min(free)] = row
        return [rows[at] for at in range(len(self.inputs))]

    def _clues(self, table: FileTable, names: Sequence[str]) -> Iterator[_Clue | None]:
        """The surest first. Each is worked out only if those before it leave a choice."""
        written = record_columns(table, names) if self.fields else []
        yield (
            self._by_record(table, written[0], names) if written else self._by_fields(table, names)
        )
        for control in self.controls:
            yield self._by_control(table, names, written[:1], control)
        for key in ID_COLUMNS:
            yield from (self._by_id(table, name) for name in names if name_key(name) == key)
        for name in names:
            yield self._by_reference(table, name)

    def _by_record(self, table: FileTable, name: str, names: Sequence[str]) -> _Clue:
        reader = RecordReader(self.controls)
        columns = self._field_columns(names)
        records = []
        for row in table.rows:
            if written := written_record(row, [name]):
                entry = RawInput(row.place, written)
            else:
                entry = RawInput(row.place, row.facts(columns), is_from_columns=True)
            records.append(reader.read(entry)[0])
        return self._by_facts(table, [name], records, self.fields)

    def _field_columns(self, names: Sequence[str]) -> list[str]:
        """Those that are a field, an object with fields or a list of a tree's nodes."""
        nodes = {label for each in self.inputs for field, label in each.record if field == OPEN}
        keys = set(map(name_key, self.fields | nodes))
        return [
            name
            for name in names
            if name_key(name) in keys or any(key.startswith(f"{name_key(name)}.") for key in keys)
        ]

    def _by_fields(self, table: FileTable, names: Sequence[str]) -> _Clue | None:
        if not (columns := self._field_columns(names)):
            return None
        records = [tuple(fact for fact in row.facts(columns) if fact[1]) for row in table.rows]
        fields = {*columns, *(field for record in records for field, _ in record)}
        return self._by_facts(table, columns, records, fields)

    def _by_facts(
        self, table: FileTable, columns: list[str], records: list[Record], fields: Iterable[str]
    ) -> _Clue:
        keys = set(map(name_key, fields))
        found = self._lookup(
            lambda each: [identity(tuple(f for f in each.record if name_key(f[0]) in keys))]
        )
        if unknown := [at for at, record in enumerate(records) if identity(record) not in found]:
            record = records[unknown[0]]
            raise self._no_input(
                table.rows[unknown[0]],
                show(record),
                lambda each: identity(each.record) == identity(record),
            )
        return _Clue(columns, [found[identity(record)] for record in records])

    def _by_control(
        self, table: FileTable, names: Sequence[str], written: list[str], control: str
    ) -> _Clue | None:
        key = name_key(control)
        candidates = []
        columns = [name for name in names if name_key(name) == key]
        found = self._lookup(lambda each: [dict(each.controls).get(control, "").casefold()])
        for row in table.rows:
            facts = written_record(row, written)
            values = [value for field, value in facts if name_key(field) == key]
            values += row.texts(*columns)
            candidates.append(found.get(tidy(values[-1] if values else "").casefold(), set()))
        return _Clue(columns, candidates) if len(found) > 1 and any(candidates) else None

    def _by_id(self, table: FileTable, name: str) -> _Clue | None:
        ids = ["".join(row.texts(name)).strip() for row in table.rows]
        numbers = [[str(n + first) for n in range(len(self.inputs))] for first in (0, 1)]
        if "" in ids:
            return None
        lookups = [self._lookup(lambda each: [each.id])]
        # An index, like the numbers that `generate` gives rows, is none of the corpus's.
        if name_key(name) not in INDEX_COLUMNS and not (is_generated(table) and ids in numbers):
            lookups.insert(0, self._lookup(lambda each: each.row_ids))
        for found in (each for each in lookups if each.keys() >= set(ids)):
            # Rows that are only numbered can match some of a corpus's ids by chance.
            if ids not in numbers or len({min(found[each]) for each in ids}) == len(ids):
                return _Clue([name], [found[each] for each in ids])
        if ids in numbers:
            return None
        for known in numbers:
            if sorted(ids) == sorted(known):
                return _Clue([name], [{int(each) - int(known[0])} for each in ids])
        found = max(lookups, key=lambda own: sum(each in own for each in ids))
        if name != INPUT_ID and found.keys().isdisjoint(ids):
            return None
        at = next(at for at, each in enumerate(ids) if each not in found)
        raise self._no_input(table.rows[at], f'"{ids[at]}"', lambda each: each.id == ids[at])

    def _by_reference(self, table: FileTable, name: str) -> _Clue | None:
        found = self._lookup(lambda each: each.references)
        try:
            firsts = [next(iter(row.texts(name)), "") for row in table.rows]
        except InputError:  # Such as lists of tokens, which no text would match.
            return None
        candidates = [found.get(self.tokens(text), set()) for text in firsts]
        return _Clue([name], candidates) if all(candidates) else None

    def _lookup(self, keys: Callable[[GoldInput], Iterable[Hashable]]) -> dict[Hashable, set[int]]:
        found: dict[Hashable, set[int]] = {}
        for at, each in enumerate(self.inputs):
            for key in keys(each):
                found.setdefault(key, set()).add(at)
        return found

    def _row_of_each(
        self, table: FileTable, chosen: list[int], outputs: Sequence[Tokens]
    ) -> list[int]:
        rows: dict[int, int] = {}
        for row, at in enumerate(chosen):
            if outputs[rows.setdefault(at, row)] != outputs[row]:
                raise InputError(
                    f"{table.rows[row].place}: a second output for {_shown(self.inputs[at])}. "
                    "Keep one."
                )
        if missing := [each for at, each in enumerate(self.inputs) if at not in rows]:
            raise InputError(
                f"{table.path}: no output for {len(missing):,} of the {self.split} split's "
                f"{len(self.inputs):,} inputs, such as {_shown(missing[0])}. "
                "Give each a row, even if its output is empty."
            )
        return [rows[at] for at in range(len(self.inputs))]

    def _no_input(self, row: RawRow, shown: str, fits: Callable[[GoldInput], bool]) -> InputError:
        way_out = "Remove the row, or check --data and --control."
        for split, inputs in (self.other_splits or {}).items():
            if any(map(fits, inputs)):
                way_out = f"The {split} split has: give --split {split}."
        return InputError(f"{row.place}: the {self.split} split has no input {shown}. {way_out}")


def _shown(each: GoldInput) -> str:
    controls = (control for control in each.controls if control[1])
    return show((*each.record, *controls)) or f'"{each.id}"'
