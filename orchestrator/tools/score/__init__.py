"""Scoring any system's outputs with the metrics that need no model."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from orchestrator.corpora.market.importing.words import SPLIT_WORD
from orchestrator.corpora.rules import NO_TABLE, RuleTable, find_rule_table
from orchestrator.report.tables.facts import by_field
from orchestrator.tools.score.against_corpus import read_against_corpus
from orchestrator.tools.score.groups import groups_by
from orchestrator.tools.score.texts import PairedTexts
from orchestrator.tools.score.with_references import read_with_references
from trainable.errors import InputError
from trainable.metrics.bleu import bleu_signature
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import FactCounts, Matcher, score_facts
from trainable.metrics.paper import OUTPUT_COUNTS, Scores, score
from trainable.metrics.terms import Truth, count_output
from trainable.metrics.text import Tokens, tokenise

TERM_METRICS = ("recall", "precision", "f1", "error_rate")


@dataclass(frozen=True)
class FileScores:
    scores: Scores
    """BLEU, the term metrics if there are rules, and the fact metrics if there are records."""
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


def score_file(
    path: Path | str,
    rules: str | Path | None = None,
    *,
    data: Path | str | None = None,
    split: str | None = None,
    controls: Collection[str] = (),
    column: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
) -> FileScores:
    """Score a file of `output` and `reference` or `references`, by a rule table's name or file.

    A file of strings alone is running text: it is lowercased and split by sacrebleu's 13a.
    Otherwise tokens are scored as they are, and a string is split at its ASCII spaces.

    With `data`, a corpus, the file has an output for each input of `split` (test by default), and
    records have their facts scored too. `controls` are the corpus's columns that are no facts.
    `column` names the outputs' column. `encoding` is that of the text files and tables.
    `rules` default to the corpus's own. `by` is a column to split the scores by, or "seen".
    """
    path, given = Path(path), None if rules is None else find_rule_table(str(rules))
    if data is None:
        if split or controls:
            raise InputError(
                f"{path}: --split and --control need a corpus. Give its folder with --data."
            )
        texts = read_with_references(path, column, encoding)
    else:
        texts = read_against_corpus(path, str(data), split or "test", controls, column, encoding)
    table, notes = _table(given, texts, path)
    matcher = texts.gold.matcher if texts.gold else None
    terms = table.terms(matcher or Matcher(Lexicon()))
    protocol = texts.gold.bleu_protocol if texts.gold else None
    records = [each.record for each in texts.inputs] or [()] * len(texts.outputs)
    pairs = list(zip(texts.outputs, map(Truth, texts.references, records), strict=True))
    if data is None and given and not any(terms.marks(each, Truth(())) for each in _all(texts)):
        raise InputError(
            f"{path}: no sentence has a term of the rule table {rules}. Give --rules a table for "
            "these texts, and write a language without spaces as lists of tokens."
        )
    counts = [count_output(*pair, terms, protocol) for pair in pairs]
    findings = list(map(matcher.check, records, texts.outputs)) if matcher else []
    metrics = ("bleu", *TERM_METRICS) if table.rules or table.is_facts else ("bleu",)

    def scores_of(inputs: Collection[int]) -> Scores:
        every = score(_totals(OUTPUT_COUNTS, [counts[at] for at in inputs]))
        own = {metric: every[metric] for metric in metrics}
        if not findings:
            return own
        facts = [tuple(map(len, findings[at])) for at in inputs]
        return own | score_facts(_totals(FactCounts._fields, facts))

    totals, groups = _totals(OUTPUT_COUNTS, counts), groups_by(by, texts, path) if by else {}
    references = map(len, texts.references)
    return FileScores(
        scores_of(range(len(pairs))),
        totals["reference_terms"],
        totals["generated_terms"],
        bleu_signature(references, running_text=texts.running_text, protocol=protocol),
        sum(len(each.facts) for each in findings) if findings else None,
        (*texts.warnings, *_doubts(texts, path)),
        (*texts.notes, *notes),
        {value: scores_of(inputs) for value, inputs in groups.items()},
        {value: len(inputs) for value, inputs in groups.items()},
        by_field(findings),
    )


def _table(given: RuleTable | None, texts: PairedTexts, path: Path) -> tuple[RuleTable, list[str]]:
    """In the texts' own tokens, and what to say of it."""
    own = texts.gold.rule_table if texts.gold else None
    if given:
        table, notes = given, []
    elif own:
        table, notes = find_rule_table(own), [f"The term metrics use the corpus's rules: {own}."]
    else:
        table, notes = NO_TABLE, ["The term metrics are left out: they need --rules."]
    if table.is_facts and not (texts.gold and texts.gold.matcher):
        raise InputError(f"{path}: --rules facts needs a corpus of records. Give one with --data.")
    words = set(chain.from_iterable(_all(texts)))
    return table.fitted(words, tokenise if texts.running_text else _at_spaces), notes


def _at_spaces(term: str) -> Tokens:
    return tuple(re.findall(SPLIT_WORD, term))


def _all(texts: PairedTexts) -> Iterable[Tokens]:
    return chain(texts.outputs, *texts.references)


def _totals(names: tuple[str, ...], counts: Collection[tuple[int, ...]]) -> dict[str, int]:
    return dict(zip(names, np.sum(list(counts), axis=0).tolist(), strict=True))


def _doubts(texts: PairedTexts, path: Path) -> list[str]:
    found = []
    if all(map(tuple.__contains__, texts.references, texts.outputs)):
        found.append(f"{path}: every output is one of its references. Is --column the right one?")
    if empty := texts.outputs.count(()):
        found.append(f"{path}: {empty:,} of {len(texts.outputs):,} outputs are empty.")
    return found
