"""python -m benchmarks.entailment DIR [MODEL]...   How well does inference find fact errors?

DIR holds the folders e2e, e2e-outputs, viggo and webnlg. docs/metrics.md explains the tables.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.facts import SYSTEMS, edited, read_outputs
from benchmarks.measure import print_table
from orchestrator.corpora.records.reading import RecordCorpus, read_records
from orchestrator.models.finding import find_model
from trainable.metrics.batched import EvaluationSet, MemoisedMetric, OutputToScore
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.statements import NAME
from trainable.metrics.facts.structure import triples_in
from trainable.metrics.protocol import Case
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import DEFAULT_MODELS, Pretrained
from trainable.metrics.text import Fact, Record, tokenise

CORPORA = ("e2e", "viggo", "webnlg")
Described = tuple[Record, str]


class Findings(NamedTuple):
    """For each text."""

    omitted: NDArray[np.float64]
    facts: NDArray[np.float64]
    is_unsupported: NDArray[np.bool_]


def infer(model: Pretrained, texts: Sequence[Described]) -> Findings:
    inputs = EvaluationSet([Case((), np.zeros(0), record, {}) for record, _ in texts])
    outputs = [OutputToScore(at, tokenise(text), text) for at, (_, text) in enumerate(texts)]
    (omitted, facts), (unsupported, _) = (
        MemoisedMetric(STANDARD[name](inputs, model)).statistics(outputs)
        for name in ("nli_omitted", "nli_unsupported")
    )
    return Findings(omitted, facts, unsupported > 0)


def damaged(corpus: RecordCorpus, count: int) -> list[Described]:
    """Validation references that the matcher passes, each four times: with its own record, and
    with records beside which it has dropped, swapped and added a fact.
    """
    matcher = Matcher(corpus.lexicon)
    draws = Random(0)

    def editable(record: Record) -> list[Fact]:
        pairs = [each[1:] for each in triples_in(record)] or record
        return [f for f in matcher.check(record, ()).facts if f in pairs and f[0] != NAME]

    known = sorted({fact for entry in corpus.splits["train"] for fact in editable(entry.record)})
    texts: list[Described] = []
    for entry in draws.sample(corpus.splits["valid"], len(corpus.splits["valid"])):
        record = entry.record
        text = entry.references[0]
        own = editable(entry.record)
        if len(own) < 2 or matcher.count(record, tokenise(text)).errors:
            continue
        old = draws.choice(own)
        fields = {field for field, _ in own}
        rivals = [fact for fact in known if fact[0] == old[0] and fact not in own]
        strangers = [fact for fact in known if fact[0] not in fields]
        if rivals and strangers:
            edits = (None, draws.choice(strangers)), (old, draws.choice(rivals)), (old, None)
            texts += [(record, text), *((edited(record, *edit), text) for edit in edits)]
    return texts[: 4 * count]


def damage_lines(model: Pretrained, texts: dict[str, list[Described]]) -> Iterator[list[str]]:
    for name, own in texts.items():
        omitted, facts, is_unsupported = (each.reshape(-1, 4).T for each in infer(model, own))
        shares = (
            omitted[0].sum() / facts[0].sum(),
            is_unsupported[0].mean(),
            (omitted[1] > omitted[0]).mean(),
            (omitted[2] > omitted[0]).mean(),
            is_unsupported[2].mean(),
            is_unsupported[3].mean(),
        )
        yield [model.name, name, *(f"{100 * share:.0f}" for share in shares)]


def system_lines(
    model: Pretrained, e2e: RecordCorpus, folder: Path, count: int
) -> Iterator[list[str]]:
    matcher = Matcher(e2e.lexicon)
    records = [entry.record for entry in e2e.splits["test"]]
    drawn = Random(0).sample(range(len(records)), count)
    for system in SYSTEMS:
        outputs = read_outputs(folder / f"{system}.tsv", e2e)
        texts = [(records[at], outputs[at]) for at in drawn]
        found = infer(model, texts)
        counts = np.array([matcher.count(record, tokenise(text)) for record, text in texts])
        facts, missing, unsupported, _ = counts.T
        shares = (
            found.omitted.sum() / found.facts.sum(),
            missing.sum() / facts.sum(),
            ((found.omitted > 0) == (missing > 0)).mean(),
            found.is_unsupported.mean(),
            (unsupported > 0).mean(),
        )
        yield [model.name, system, *(f"{100 * share:.0f}" for share in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("models", nargs="*", metavar="MODEL", default=[DEFAULT_MODELS["nli_model"]])
    parser.add_argument("--count", type=int, default=50, help="texts of each corpus and system")
    arguments = parser.parse_args()
    corpora = {name: read_records(arguments.data / name) for name in CORPORA}
    texts = {name: damaged(corpus, arguments.count) for name, corpus in corpora.items()}
    for model in map(find_model, arguments.models):
        right = ["Right: omitted", "Right: unsupported"]
        wrong = [
            "Dropped: omitted",
            "Swapped: omitted",
            "Swapped: unsupported",
            "Added: unsupported",
        ]
        print_table(["Model", "Corpus", *right, *wrong], damage_lines(model, texts))
        omissions = ["NLI omitted", "Matcher's missing", "Same verdict on omission"]
        print_table(
            ["Model", "System", *omissions, "NLI unsupported", "Matcher's texts with unsupported"],
            system_lines(model, corpora["e2e"], arguments.data / "e2e-outputs", arguments.count),
        )


if __name__ == "__main__":
    main()
