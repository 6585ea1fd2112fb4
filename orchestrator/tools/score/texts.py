"""Outputs that are paired with their inputs, and the signs that a file was misread."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.corpora.gold import Gold, GoldInput
from orchestrator.corpora.records.columns import quoted
from orchestrator.corpora.records.rows import FileTable, RawRow
from orchestrator.tools.score.own_files import checkpoint_of, is_export
from trainable.metrics.batched import EvaluationSet, OutputToScore, as_text
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.reliability import Reliability, reliability_of
from trainable.metrics.protocol import Case
from trainable.metrics.resampling import Values
from trainable.metrics.text import Tokens, Written, composed

FEWEST_TO_SHOW_A_SLIP = 10
STANDARD_ERRORS_OF_A_SLIP = 4


class PairedTexts(NamedTuple):
    """The outputs of one system and seed, in the order of their inputs."""

    outputs: list[OutputToScore]
    inputs: Sequence[GoldInput]
    is_running_text: bool
    """Whether the texts were lowercased and split by 13a."""
    notes: list[str]
    warnings: list[str]
    rows: Sequence[RawRow] = ()
    """Each output's row in its file."""
    gold: Gold | None = None

    @property
    def references(self) -> list[tuple[Tokens, ...]]:
        return [each.references for each in self.inputs]

    @property
    def ids(self) -> list[str]:
        """The ids that a study gives the inputs, or else their numbers."""
        return [each.id or str(number) for number, each in enumerate(self.inputs, start=1)]

    @property
    def matcher(self) -> Matcher | None:
        """What checks the facts, if the inputs are a corpus's records."""
        return self.gold.matcher if self.gold else None

    def reliability(self) -> Reliability | None:
        """How far the fact metrics can be trusted on these inputs, if they are records."""
        if self.matcher is None:
            return None
        described = self.inputs
        if self.gold and not any(self.references):
            described = self.gold.inputs["valid"]
        inputs = [(each.record, each.references, each.written) for each in described]
        return reliability_of(self.matcher, inputs)

    def evaluation_set(self) -> EvaluationSet:
        cases = [
            Case(each.references, np.array(each.prices, float), each.record, dict(each.controls))
            for each in self.inputs
        ]
        written = [each.written for each in self.inputs]
        background = self.gold.background if self.gold else None
        is_written = all(each.written or not each.references for each in self.inputs)
        return EvaluationSet(cases, written if is_written else None, background)


def as_outputs(
    inputs: Sequence[GoldInput], tokens: Iterable[Tokens], texts: Iterable[str]
) -> list[OutputToScore]:
    """An output keeps its text as it was written unless its references are only tokens."""
    outputs = []
    for place, (given, own_tokens, written) in enumerate(zip(inputs, tokens, texts, strict=True)):
        has_only_tokens = given.references and not given.written
        text = as_text(own_tokens) if has_only_tokens else composed(written)
        outputs.append(OutputToScore(place, Written(own_tokens, text), text))
    return outputs


def table_notes(table: FileTable, used_columns: Collection[str]) -> list[str]:
    """Name the table's encoding, its checkpoint if it is an export, and its unused columns."""
    notes = list(table.notes)
    if is_export(table):
        trial, epoch = checkpoint_of(table.rows[0])
        notes.append(f"A study's export, of trial {trial} at epoch {epoch}.")
    unused = [name for name in table.filled if name not in used_columns]
    if unused:
        notes.append(f"Not used: {quoted(unused)}.")
    return notes


def output_warnings(texts: PairedTexts, path: Path) -> list[str]:
    """Warn of outputs that are the references, are empty, or have slipped by a line."""
    outputs = [each.tokens for each in texts.outputs]
    pairs = zip(outputs, texts.references, strict=True)
    warnings = []
    if all(output in references for output, references in pairs):
        warnings.append(
            f"{path}: every output is one of its references. Is --column the right one?"
        )
    if empty := outputs.count(()):
        warnings.append(f"{path}: {empty:,} of {len(outputs):,} outputs are empty.")
    if neighbour := _better_neighbour(outputs, texts.references):
        warnings.append(
            f"{path}: its outputs fit the {neighbour} input's references better than their "
            "own. Look for a line that is missing, or a header that is read as an output."
        )
    return warnings


def _better_neighbour(
    outputs: Sequence[Tokens], references: Sequence[Sequence[Tokens]]
) -> str | None:
    """Which neighbour of its input an output clearly describes, if either: next or previous."""
    output_words = [set(output) for output in outputs]
    reference_words = [set(chain.from_iterable(own)) for own in references]
    in_place = _overlaps(output_words, reference_words)
    for shift, neighbour in ((1, "next"), (-1, "previous")):
        shifted = reference_words[shift:] + reference_words[:shift]
        gains = _overlaps(output_words, shifted) - in_place
        # A line that is missing late in the file shifts only the outputs after it.
        last_quarter = gains[len(gains) * 3 // 4 :]
        if _is_clearly_positive(gains) or _is_clearly_positive(last_quarter):
            return neighbour
    return None


def _overlaps(ours: Sequence[set[str]], theirs: Sequence[set[str]]) -> Values:
    """The Jaccard index of each pair of sets."""
    pairs = zip(ours, theirs, strict=True)
    return np.array([len(one & other) / (len(one | other) or 1) for one, other in pairs])


def _is_clearly_positive(values: Values) -> bool:
    if len(values) < FEWEST_TO_SHOW_A_SLIP:
        return False
    standard_error = values.std() / len(values) ** 0.5
    return bool(values.mean() > STANDARD_ERRORS_OF_A_SLIP * standard_error)
