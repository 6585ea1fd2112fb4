"""Each fact error of some outputs with its span, as `score --findings` writes it."""

from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.report.marking import Fault, errors_by_kind, faults_in
from orchestrator.tools.score.texts import PairedTexts
from trainable.corpus.spelling import locate
from trainable.metrics.batched import OutputToScore
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.text import Fact, Record


class Finding(NamedTuple):
    input_id: str
    kind: str
    """missing, unsupported or repeated."""
    field: str
    text: str
    """The output's characters from `start` up to `end`, or the value that is missing."""
    start: int | None = None
    end: int | None = None


def findings_in(texts: PairedTexts) -> list[Finding]:
    """One for each error that the fact metrics count."""
    findings: list[Finding] = []
    if texts.matcher:
        for input_id, given, output in zip(texts.ids, texts.inputs, texts.outputs, strict=True):
            findings += _findings(texts.matcher, input_id, given.record, output)
    return findings


def _findings(
    matcher: Matcher, input_id: str, record: Record, output: OutputToScore
) -> Iterator[Finding]:
    first_faults: dict[tuple[str, Fact], Fault] = {}
    for fault in faults_in(matcher, record, output.tokens):
        first_faults.setdefault((fault.kind, fault.fact), fault)
    places = locate(output.tokens, output.text)
    for kind, facts in errors_by_kind(matcher.check(record, output.tokens)).items():
        for field, value in facts:
            if kind == "missing":
                yield Finding(input_id, kind, field, value)
                continue
            fault = first_faults[kind, (field, value)]
            start, _ = places[fault.start]
            _, end = places[fault.end - 1]
            yield Finding(input_id, kind, field, output.text[start:end], start, end)
