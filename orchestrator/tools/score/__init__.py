"""Scoring any system's outputs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.corpora.gold import Gold
from orchestrator.report.tables.facts import by_field
from orchestrator.tools.score.against_corpus import read_against_corpus, read_gold
from orchestrator.tools.score.groups import groups_by
from orchestrator.tools.score.panel import TERM_METRICS, Panel, checked_metrics, terms_for
from orchestrator.tools.score.texts import PairedTexts
from orchestrator.tools.score.with_references import read_with_references
from trainable.errors import InputError
from trainable.metrics.facts.matcher import FACT_METRICS, FactCounts
from trainable.metrics.paper import Scores


@dataclass(frozen=True)
class FileScores:
    scores: Scores
    """BLEU, the term metrics if there are rules, the fact metrics on records, and any asked for."""
    reference_terms: int
    generated_terms: int
    bleu_signature: str
    facts: int | None = None
    """How many of the inputs' facts were checked. None without a corpus of records."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt the scores, such as the fields whose facts cannot be checked."""
    notes: tuple[str, ...] = ()
    """Which columns were used, and how the rows were paired with the inputs."""
    groups: dict[str, Scores] = field(default_factory=dict)
    """With `by`, the scores of the inputs that have each value."""
    group_sizes: dict[str, int] = field(default_factory=dict)
    fields: dict[str, FactCounts] = field(default_factory=dict)
    """Each field's facts, and its missing, unsupported and repeated ones."""
    signatures: dict[str, str] = field(default_factory=dict)
    """BLEU's and each standard metric's."""


def score_file(
    path: Path | str,
    rules: str | Path | None = None,
    *,
    data: Path | str | None = None,
    split: str | None = None,
    controls: Collection[str] = (),
    column: str | None = None,
    encoding: str | None = None,
    language: str | None = None,
    by: str | None = None,
    metrics: Iterable[str] | str = (),
    bleu: str | None = None,
    nli_model: str | None = None,
    bertscore_model: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> FileScores:
    """Score a file of `output` and `reference` or `references`, by a rule table's name or file.

    A file of strings alone is running text: it is lowercased and split by sacrebleu's 13a.
    Otherwise tokens are scored as they are, and a string is split at its ASCII spaces.

    With `data`, a corpus, the file has an output for each input of `split` (test by default), and
    records have their facts scored too. `controls` are the corpus's columns that are no facts.
    `column` names the outputs' column. `encoding` is that of the text files and tables.
    `language` chooses among a corpus's texts, if it has them in several.
    `rules` default to the corpus's own. `by` is a column to split the scores by, or "seen".
    `bleu` names a protocol for BLEU in place of the corpus's own, such as "13a".
    `metrics` are further ones, standard or module:name. `notice` is told how far the slow ones are.
    """
    models = {"nli_model": nli_model, "bertscore_model": bertscore_model}
    path = Path(path)
    asked = checked_metrics(metrics, models)
    gold = read_gold(data, controls, encoding, language)
    texts = read_outputs(path, gold, split, controls, column, encoding)
    terms, note = terms_for(rules, [texts])
    matcher = gold and gold.matcher
    groups = groups_by(by, texts, path) if by else {}
    usual = ["bleu", *(TERM_METRICS if terms else ()), *(FACT_METRICS if matcher else ())]
    panel = Panel(texts, dict.fromkeys([*usual, *asked]), terms, models, notice, bleu)
    statistics = {name: panel.statistics(name, texts.outputs) for name in panel.names}

    def scores_of(inputs: Sequence[int]) -> Scores:
        totals = {name: own[:, inputs].sum(axis=1).tolist() for name, own in statistics.items()}
        return {name: panel.metric(name).score(own) for name, own in totals.items()}

    def whole_of(ratio: str) -> int:
        return int(statistics[ratio][1].sum()) if ratio in statistics else 0

    pairs = zip(texts.inputs, texts.outputs, strict=True)
    findings = [matcher.check(given.record, each.tokens) for given, each in pairs if matcher]
    return FileScores(
        scores_of(range(len(texts.outputs))),
        whole_of("recall"),
        whole_of("precision"),
        panel.signatures["bleu"],
        whole_of("missing") if matcher else None,
        (*texts.doubts(path), *panel.doubts),
        tuple(filter(None, (*texts.notes, note))),
        {value: scores_of(inputs) for value, inputs in groups.items()},
        {value: len(inputs) for value, inputs in groups.items()},
        by_field(findings),
        panel.signatures,
    )


def read_outputs(
    path: Path,
    gold: Gold | None,
    split: str | None,
    controls: Collection[str],
    column: str | None,
    encoding: str | None,
) -> PairedTexts:
    if gold:
        return read_against_corpus(path, gold, split or "test", controls, column, encoding)
    if split or controls:
        raise InputError(
            f"{path}: --split and --control need a corpus. Give its folder with --data."
        )
    return read_with_references(path, column, encoding)
