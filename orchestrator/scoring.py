"""Scoring any system's outputs with the metrics that need no model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.catalog import find_rule_table
from trainable.corpus.prepared import checked_sentence
from trainable.corpus.records.doubts import doubts
from trainable.corpus.records.facts import FactCounts, Matcher, score_facts
from trainable.corpus.records.outputs import read_outputs
from trainable.corpus.records.reading import read_records
from trainable.corpus.records.text import tokenise
from trainable.errors import InputError, unknown
from trainable.files import read_json_lines
from trainable.metrics import OUTPUT_COUNTS, Scores, Tokens, bleu_signature, count_output, score
from trainable.rules import Rules, merge

Text = str | list[str]
TEXT_METRICS = ("bleu", "recall", "precision", "f1", "error_rate")
SCORED_SPLITS = ("valid", "test")


@dataclass(frozen=True)
class FileScores:
    scores: Scores
    """BLEU, the term metrics and, with a corpus, the fact metrics. Accuracy needs a model."""
    reference_terms: int
    generated_terms: int
    bleu_signature: str
    facts: int | None = None
    """How many of the inputs' facts were checked. None without a corpus."""
    warnings: tuple[str, ...] = ()
    """Of the corpus, such as the fields whose facts cannot be checked."""


def score_file(
    path: Path | str,
    rules: str | Path,
    *,
    data: Path | str | None = None,
    split: str | None = None,
    controls: Collection[str] = (),
) -> FileScores:
    """Score JSON Lines of `output` and `reference` or `references`, by a rule table's name or file.

    A file of strings alone is running text: it is lowercased and split by sacrebleu's 13a.
    Otherwise tokens are scored as they are, and a string is split at its ASCII spaces.

    With `data`, a corpus of records, the file has an output for each input of `split` (test by
    default), and its facts are scored too. `controls` are the corpus's columns that are no facts.
    """
    path, table = Path(path), find_rule_table(str(rules)).rules
    if data is not None:
        table = _lowercased(table, rules, path)
        return _score_against_corpus(path, table, Path(data), split or "test", controls)
    if split or controls or path.suffix.lower() in (".tsv", ".csv", ".xlsx"):
        raise InputError(
            f"{path}: a table, --split and --control need a corpus. Give its folder with --data."
        )
    lines = [(place, _texts(row, place)) for place, row in read_json_lines(path)]
    if not lines:
        raise InputError(f'{path}: no rows. Write lines like {{"output": ..., "reference": ...}}.')
    running_text = all(isinstance(text, str) for _, texts in lines for text in texts)
    if running_text:
        table = _lowercased(table, rules, path)

    tokens = _splitter(running_text)
    rows = [[checked_sentence(tokens(text), place) for text in texts] for place, texts in lines]
    if all(table.keys().isdisjoint(text) for texts in rows for text in texts):
        raise InputError(
            f"{path}: no sentence has a term of the rule table {rules}. Give --rules a table for "
            "these texts, and write a language without spaces as lists of tokens."
        )
    return _score_texts(rows, table, running_text)


def _score_against_corpus(
    path: Path, table: Rules, folder: Path, split: str, controls: Collection[str]
) -> FileScores:
    if split not in SCORED_SPLITS:
        raise InputError(f"--split: {unknown('split', split, SCORED_SPLITS)}")
    corpus = read_records(folder, controls)
    matcher, rows, counts = Matcher(corpus.lexicon), [], []
    outputs = map(tokenise, read_outputs(path, corpus, split))
    for entry, output in zip(corpus.splits[split], outputs, strict=True):
        rows.append([output, *map(tokenise, entry.references)])
        counts.append(matcher.count(entry.record, output))
    totals = dict(zip(FactCounts._fields, np.sum(counts, axis=0).tolist(), strict=True))
    result = _score_texts(rows, table, running_text=True)
    records = {name: [entry.record for entry in own] for name, own in corpus.splits.items()}
    return replace(
        result,
        scores=result.scores | score_facts(totals),
        facts=totals["facts"],
        warnings=tuple(doubts(records, corpus.lexicon)),
    )


def _score_texts(rows: list[list[Tokens]], table: Rules, running_text: bool) -> FileScores:
    """rows: each input's output, and then its references."""
    counts = [count_output(output, tuple(references), table) for output, *references in rows]
    totals = dict(zip(OUTPUT_COUNTS, np.sum(counts, axis=0).tolist(), strict=True))
    scores = score(totals)
    return FileScores(
        {metric: scores[metric] for metric in TEXT_METRICS},
        totals["reference_terms"],
        totals["generated_terms"],
        bleu_signature((len(texts) - 1 for texts in rows), running_text=running_text),
    )


def _lowercased(table: Rules, name: str | Path, path: Path) -> Rules:
    if term := min((term for term in table if " " in term), default=None):
        raise InputError(f'{name}: "{term}" can match no word of {path}. Use single words.')
    return merge({term.lower(): tuple(map(str.lower, table[term]))} for term in table)


def _splitter(running_text: bool) -> Callable[[Text], Tokens]:
    def split(text: Text) -> Tokens:
        if isinstance(text, list):
            return tuple(text)
        if running_text:
            return tokenise(text)
        return tuple(filter(None, text.split(" ")))

    return split


def _texts(row: dict[str, Any], place: str) -> list[Text]:
    """The output, and then the references."""
    row = {key.strip().lower(): value for key, value in row.items()}
    if "output" not in row or ("reference" in row) == ("references" in row):
        raise InputError(f'{place}: give "output", and either "reference" or "references".')
    references = row["references"] if "references" in row else [row["reference"]]
    if not isinstance(references, list) or not references:
        raise InputError(f'{place}: "references" must be a list of one or more texts.')
    texts = [row["output"], *references]
    for text in texts:
        is_tokens = isinstance(text, list) and all(isinstance(token, str) for token in text)
        if not is_tokens and not isinstance(text, str):
            raise InputError(
                f"{place}: {text!r:.40} is no text. Give a string or a list of strings."
            )
        if is_tokens and text and all(token.count(" ") > 1 for token in text):
            raise InputError(
                f"{place}: {text!r:.40} holds sentences, but is read as one text's tokens. "
                'Give the output as a string, and several references as "references".'
            )
    are_words = all(isinstance(text, str) and " " not in text for text in references)
    if isinstance(texts[0], list) and len(references) > 1 and are_words:
        raise InputError(
            f'{place}: "references" looks like one text\'s tokens. Call it "reference", '
            "or give each reference as a list."
        )
    # An empty list says nothing of how the file is tokenised.
    return [text or "" for text in texts]
