"""python -m benchmarks.entailment DIR [MODEL]...   How well does inference find fact errors?

DIR holds the folders e2e, viggo and webnlg. benchmarks/results.md explains the table.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.facts import editable_facts, edited
from benchmarks.measure import print_table
from orchestrator.corpora.records.reading import RecordCorpus, read_records
from orchestrator.models.finding import find_model
from trainable.metrics.batched import EvaluationSet, MemoisedMetric, OutputToScore
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.protocol import Case
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import DEFAULT_MODELS, Pretrained
from trainable.metrics.standard.inference.statements import NAME
from trainable.metrics.text import Fact, Record, tokenise

CORPORA = ("e2e", "viggo", "webnlg")
DAMAGE_COLUMNS = [
    "Model",
    "Corpus",
    "Right: omitted",
    "Right: unsupported",
    "Dropped: omitted",
    "Swapped: omitted",
    "Swapped: unsupported",
    "Added: unsupported",
]
RecordAndText = tuple[Record, str]
VERSIONS = 4
"""Each reference is scored as it is, and with a fact dropped, swapped and added."""


class Inferred(NamedTuple):
    """What the model finds, with an entry for each text."""

    omitted: NDArray[np.float64]
    facts: NDArray[np.float64]
    is_unsupported: NDArray[np.bool_]


def infer(model: Pretrained, corpus: RecordCorpus, texts: Sequence[RecordAndText]) -> Inferred:
    cases = [Case((), np.zeros(0), record, {}) for record, _ in texts]
    inputs = EvaluationSet(cases, background=corpus.background)
    outputs = [OutputToScore(at, tokenise(text), text) for at, (_, text) in enumerate(texts)]
    omitted, facts = MemoisedMetric(STANDARD["nli_omitted"](inputs, model)).statistics(outputs)
    unsupported, _ = MemoisedMetric(STANDARD["nli_unsupported"](inputs, model)).statistics(outputs)
    return Inferred(omitted, facts, unsupported > 0)


def damaged(corpus: RecordCorpus, count: int) -> list[RecordAndText]:
    """Validation references in which the matcher finds no error, each with four records.

    The first is its own. Beside the others, the text has dropped, swapped and added a fact.
    """
    matcher = Matcher(corpus.lexicon)
    draws = Random(0)

    def editable(record: Record) -> list[Fact]:
        return [(field, value) for field, value in editable_facts(matcher, record) if field != NAME]

    in_training: set[Fact] = set()
    for entry in corpus.splits["train"]:
        in_training.update(editable(entry.record))
    known = sorted(in_training)
    texts: list[RecordAndText] = []
    for entry in draws.sample(corpus.splits["valid"], len(corpus.splits["valid"])):
        record = entry.record
        text = entry.references[0]
        own = editable(record)
        if len(own) < 2 or matcher.count(record, tokenise(text)).errors:
            continue
        old = draws.choice(own)
        fields = {field for field, _ in own}
        other_values = [fact for fact in known if fact[0] == old[0] and fact not in own]
        other_fields = [fact for fact in known if fact[0] not in fields]
        if other_values and other_fields:
            texts.append((record, text))
            texts.append((edited(record, None, draws.choice(other_fields)), text))
            texts.append((edited(record, old, draws.choice(other_values)), text))
            texts.append((edited(record, old, None), text))
    return texts[: VERSIONS * count]


def damage_lines(
    model: Pretrained, corpora: dict[str, RecordCorpus], count: int
) -> Iterator[list[str]]:
    for name, corpus in corpora.items():
        right, dropped, swapped, added = _by_version(infer(model, corpus, damaged(corpus, count)))
        shares = (
            right.omitted.sum() / right.facts.sum(),
            right.is_unsupported.mean(),
            (dropped.omitted > right.omitted).mean(),
            (swapped.omitted > right.omitted).mean(),
            swapped.is_unsupported.mean(),
            added.is_unsupported.mean(),
        )
        yield [model.name, name, *(f"{100 * share:.0f}" for share in shares)]


def _by_version(found: Inferred) -> Iterator[Inferred]:
    for version in range(VERSIONS):
        own = slice(version, None, VERSIONS)
        yield Inferred(found.omitted[own], found.facts[own], found.is_unsupported[own])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("models", nargs="*", metavar="MODEL", default=[DEFAULT_MODELS["nli_model"]])
    parser.add_argument("--count", type=int, default=50, help="texts of each corpus")
    arguments = parser.parse_args()
    corpora = {name: read_records(arguments.data / name) for name in CORPORA}
    for model in map(find_model, arguments.models):
        print_table(DAMAGE_COLUMNS, damage_lines(model, corpora, arguments.count))


if __name__ == "__main__":
    main()
