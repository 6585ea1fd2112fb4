"""What either way of reading a file of outputs gives."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from orchestrator.corpora.gold import Gold, GoldInput
from orchestrator.corpora.records.columns import quoted
from orchestrator.corpora.records.rows import FileTable, RawRow
from orchestrator.tools.score.own_files import CHECKPOINT, is_export
from trainable.metrics.batched import EvaluationSet, OutputToScore, as_text
from trainable.metrics.protocol import Case
from trainable.metrics.resampling import Values
from trainable.metrics.text import Tokens, composed

FEWEST_TO_JUDGE = 10


class PairedTexts(NamedTuple):
    """One system's outputs, each with its input."""

    outputs: list[OutputToScore]
    inputs: Sequence[GoldInput]
    running_text: bool
    """Whether they were lowercased and split by 13a."""
    notes: list[str]
    warnings: list[str]
    rows: Sequence[RawRow] = ()
    """The file's, for each output."""
    gold: Gold | None = None

    @property
    def references(self) -> list[tuple[Tokens, ...]]:
        return [each.references for each in self.inputs]

    @property
    def every_text(self) -> Iterator[Tokens]:
        return chain((each.tokens for each in self.outputs), *self.references)

    def evaluation_set(self) -> EvaluationSet:
        cases = [
            Case(each.references, np.array(each.prices, float), each.record, dict(each.controls))
            for each in self.inputs
        ]
        written = [each.written for each in self.inputs]
        return EvaluationSet(cases, written if all(written) else None)

    def doubts(self, source: object) -> list[str]:
        outputs = [each.tokens for each in self.outputs]
        found = list(self.warnings)
        if all(map(tuple.__contains__, self.references, outputs)):
            found.append(
                f"{source}: every output is one of its references. Is --column the right one?"
            )
        if empty := outputs.count(()):
            found.append(f"{source}: {empty:,} of {len(outputs):,} outputs are empty.")
        if shift := slip(outputs, self.references):
            neighbour = "next" if shift > 0 else "previous"
            found.append(
                f"{source}: its outputs fit the {neighbour} input's references better than their "
                "own. Look for a line that is missing, or a header that is read as an output."
            )
        return found


def slip(outputs: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> int:
    """1 or -1 if the outputs, or their last quarter, clearly describe their inputs' neighbours."""
    said = list(map(set, outputs))
    right = [set(chain(*own)) for own in references]

    def overlaps(shift: int) -> Values:
        pairs = zip(said, right[shift:] + right[:shift], strict=True)
        return np.array([len(ours & theirs) / (len(ours | theirs) or 1) for ours, theirs in pairs])

    for shift in (1, -1):
        every = overlaps(shift) - overlaps(0)
        for gains in (every, every[len(every) * 3 // 4 :]):
            if len(gains) >= FEWEST_TO_JUDGE and gains.mean() > 4 * gains.std() / len(gains) ** 0.5:
                return shift
    return 0


def as_outputs(
    inputs: Sequence[GoldInput], tokens: Iterable[Tokens], texts: Iterable[str]
) -> list[OutputToScore]:
    """An output is read as it was written only if its references are."""
    every = enumerate(zip(inputs, tokens, texts, strict=True))
    return [
        OutputToScore(place, own, composed(text) if given.written else as_text(own))
        for place, (given, own, text) in every
    ]


def table_notes(table: FileTable, used: Collection[str]) -> list[str]:
    """Its encoding, its checkpoint if it is a study's export, and the columns that were left."""
    notes = list(table.notes)
    if is_export(table):
        trial, epoch = ("".join(table.rows[0].texts(name)) for name in CHECKPOINT)
        notes.append(f"A study's export, of trial {trial} at epoch {epoch}.")
    if unused := [name for name in table.filled if name not in used]:
        notes.append(f"Not used: {quoted(unused)}.")
    return notes
