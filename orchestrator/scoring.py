"""Scoring any system's outputs with the metrics that need no model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from orchestrator.catalog import find_rule_table
from trainable.corpus.prepared import checked_sentence
from trainable.errors import InputError
from trainable.files import read_json_lines
from trainable.metrics import OUTPUT_COUNTS, Scores, Tokens, bleu_signature, count_output, score
from trainable.rules import merge

Text = str | list[str]


@dataclass(frozen=True)
class FileScores:
    scores: Scores
    """BLEU and the term metrics. Accuracy needs a model, so it is not among them."""
    reference_terms: int
    generated_terms: int
    bleu_signature: str


def score_file(path: Path | str, rules: str | Path) -> FileScores:
    """Score JSON Lines of `output` and `reference` or `references`, by a rule table's name or file.

    A file of strings alone is running text: it is lowercased and split by sacrebleu's 13a.
    Otherwise tokens are scored as they are, and a string is split at its ASCII spaces.
    """
    table = find_rule_table(str(rules)).rules
    lines = [(place, _texts(row, place)) for place, row in read_json_lines(Path(path))]
    if not lines:
        raise InputError(f'{path}: no rows. Write lines like {{"output": ..., "reference": ...}}.')
    running_text = all(isinstance(text, str) for _, texts in lines for text in texts)
    if running_text:
        if term := min((term for term in table if " " in term), default=None):
            raise InputError(f'{rules}: "{term}" can match no word of {path}. Use single words.')
        table = merge({term.lower(): tuple(map(str.lower, table[term]))} for term in table)

    split = _splitter(running_text)
    counts, matched = [], False
    for place, texts in lines:
        output, *references = (checked_sentence(split(text), place) for text in texts)
        counts.append(count_output(output, tuple(references), table))
        matched = matched or any(table.keys() & set(text) for text in (output, *references))
    if not matched:
        raise InputError(
            f"{path}: no sentence has a term of the rule table {rules}. Give --rules a table for "
            "these texts, and write a language without spaces as lists of tokens."
        )
    totals = dict(zip(OUTPUT_COUNTS, np.sum(counts, axis=0).tolist(), strict=True))
    return FileScores(
        {metric: value for metric, value in score(totals).items() if metric != "accuracy"},
        totals["reference_terms"],
        totals["generated_terms"],
        bleu_signature((len(texts) - 1 for _, texts in lines), running_text=running_text),
    )


def _splitter(running_text: bool) -> Callable[[Text], Tokens]:
    tokenizer = Tokenizer13a()

    def split(text: Text) -> Tokens:
        if isinstance(text, list):
            return tuple(text)
        if running_text:
            return tuple(tokenizer(text.lower().rstrip()).split())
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
