"""BLEU and the paper's metrics of crucial terms (sections 3.3 to 3.5), in percent.

Each input yields a few counts; the counts are summed, and then scored. The counts are stored,
so a test of significance or a resampling needs no model and no text.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from trainable.metrics.bleu import BLEU_COUNTS, bleu_score
from trainable.metrics.resampling import Formula, Values, percent
from trainable.metrics.text import Tokens
from trainable.rules import Rules

Scores = dict[str, float | None]
Merit = Callable[[str, float], float]
"""A function like `merit`, which may know further metrics."""


class TermCounts(NamedTuple):
    reference_terms: int
    generated_terms: int
    hits: int
    errors: int
    shared_terms: int
    """Generated terms that the reference also has."""


OUTPUT_COUNTS = (*TermCounts._fields, *BLEU_COUNTS)
ACCURACY_COUNTS = ("contests", "wins")
"""References with a crucial term, and those that were likelier than all their substitutions."""


def _bleu(totals: Values) -> Values:
    output_length, reference_length = totals[:2]
    matches, ngrams = np.split(totals[2:], 2)
    # sacrebleu's smoothing: the k-th order without a match counts as 1 / 2^k of one.
    orders_without_a_match = (matches == 0).cumsum(axis=0)
    smoothed = np.where(matches > 0, matches, 0.5**orders_without_a_match)
    brevity = np.minimum(0, 1 - reference_length / output_length)
    bleu = 100 * np.exp(np.log(smoothed / ngrams).mean(axis=0) + brevity)
    bleu = np.where(ngrams.all(axis=0) & matches.any(axis=0), bleu, 0.0)
    return np.where(reference_length > 0, bleu, np.nan)


def _f1(totals: Values) -> Values:
    recall = percent(totals[:2])
    precision = percent(totals[2:])
    return 2 * recall * precision / np.maximum(recall + precision, 1e-300)


FORMULAS: dict[str, tuple[tuple[str, ...], Formula]] = {
    "bleu": (BLEU_COUNTS, _bleu),
    "accuracy": (("wins", "contests"), percent),
    "recall": (("hits", "reference_terms"), percent),
    "precision": (("shared_terms", "generated_terms"), percent),
    "f1": (("hits", "reference_terms", "shared_terms", "generated_terms"), _f1),
    "error_rate": (("errors", "reference_terms"), percent),
}
"""Each metric's statistics, and the function of their sums."""
METRICS = tuple(FORMULAS)


def merit(metric: str, value: float) -> float:
    """The score, signed so that more is better."""
    return -value if metric == "error_rate" else value


def count_terms(output: Tokens, references: Iterable[Tokens], rules: Rules) -> TermCounts:
    """One input's counts, summed over its (reference, output) pairs."""
    said = set(output)
    generated = said & rules.keys()
    reference_terms = 0
    generated_terms = 0
    hits = 0
    errors = 0
    shared = 0
    for terms in _judged_terms(references, rules):
        reference_terms += len(terms)
        generated_terms += len(generated)
        shared += len(generated & terms)
        for term in terms:
            contradicted = not said.isdisjoint(rules[term])
            hits += term in said and not contradicted
            errors += term not in said and contradicted
    return TermCounts(reference_terms, generated_terms, hits, errors, shared)


def confusions(output: Tokens, references: Iterable[Tokens], rules: Rules) -> list[tuple[str, str]]:
    """Each error as (the reference's term, a contrast that the output has instead)."""
    errors = []
    for terms in _judged_terms(references, rules):
        for term in sorted(terms.difference(output)):
            errors += [(term, contrast) for contrast in rules[term] if contrast in output]
    return errors


def score(totals: Mapping[str, int]) -> Scores:
    """Every metric from summed counts. A ratio of nothing is None, as is BLEU of no reference."""
    scores = {}
    for metric, (names, _) in FORMULAS.items():
        scores[metric] = score_of(metric, [totals.get(name, 0) for name in names])
    return scores


def score_of(metric: str, totals: Sequence[float]) -> float | None:
    """One metric, from the sums of the statistics that FORMULAS names for it."""
    if metric == "bleu":
        # The score that is quoted is sacrebleu's own. Our formula is for thousands of resamples.
        _, reference_length, *_ = totals
        return bleu_score(totals) if reference_length else None
    _, formula = FORMULAS[metric]
    value = float(formula(np.array(totals, float)[:, None])[0])
    return None if isnan(value) else value


def _judged_terms(references: Iterable[Tokens], rules: Rules) -> Iterator[set[str]]:
    """Each reference's terms, leaving out the references that hold a term and its contrast."""
    for words in map(set, references):
        terms = words & rules.keys()
        if not any(words.intersection(rules[term]) for term in terms):
            yield terms
