"""A comparison as one HTML file: its table, and the outputs side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from orchestrator.corpora.shown import as_written
from orchestrator.render.layout import Span
from orchestrator.render.pages import render_page
from orchestrator.report.marking import as_spans, faults_in, listed_errors, with_faults
from orchestrator.rows.names import heading, score_text
from orchestrator.tools.compare.results import Comparison
from orchestrator.tools.score.scoring import ScoredSystem
from orchestrator.tools.score.texts import PairedTexts
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.resampling import Values
from trainable.metrics.terms import FactTerms, Truth


def comparison_page(comparison: Comparison) -> str:
    systems = comparison.systems
    first_seeds = [system.outputs.seeds[0] for system in systems]
    inputs = first_seeds[0].inputs
    references = first_seeds[0].evaluation_set().texts
    scores = {metric: _scores_by_input(systems, metric) for metric in comparison.metrics}

    ids = first_seeds[0].ids
    matcher = first_seeds[0].matcher if comparison.shows_findings else None

    examples = []
    for place in most_different_first(list(scores.values())):
        outputs = []
        for number, seed in enumerate(first_seeds):
            spans, errors = _marked(seed, place, matcher)
            outputs.append([spans, _caption(scores, number, place), errors])
        example = {
            "id": ids[place],
            "charts": inputs[place].charts,
            "references": references[place],
            "outputs": outputs,
        }
        examples.append(example)
    return render_page(
        "compare.html",
        table=comparison.table(),
        has_findings=matcher is not None,
        has_seeds=any(len(system.outputs.seeds) > 1 for system in systems),
        browser={"systems": [system.name for system in systems], "examples": examples},
    )


def _marked(
    texts: PairedTexts, place: int, matcher: Matcher | None
) -> tuple[tuple[Span, ...], list[tuple[str, str, str]]]:
    """An output with its facts marked, and its errors, as a report's page has them."""
    _, tokens, text = texts.outputs[place]
    if matcher is None:
        return (Span(text),), []
    record = texts.inputs[place].record
    terms = [
        term for term in FactTerms(matcher).marks(tokens, Truth((), record)) if not term.is_wrong
    ]
    marks = with_faults(terms, faults_in(matcher, record, tokens))
    spans = as_spans(as_written(tokens, text), marks, {})
    return spans, listed_errors(matcher.check(record, tokens))


def most_different_first(scores: list[Values]) -> list[int]:
    """Order the inputs by the range of the systems' scores, with all metrics counting alike.

    scores: for each metric, (systems, inputs).

    >>> most_different_first([np.array([[10, 10, 10], [10, 50, 30]]), np.eye(2, 3, k=2)])
    [2, 1, 0]
    """
    total = np.zeros(scores[0].shape[1])
    for of_metric in scores:
        ranges = np.nan_to_num(np.fmax.reduce(of_metric) - np.fmin.reduce(of_metric))
        total += ranges / (ranges.mean() or 1)
    return [int(place) for place in np.argsort(-total, kind="stable")]


def _scores_by_input(systems: Sequence[ScoredSystem], metric: str) -> Values:
    """The scores of each system's first seed, as (systems, inputs). Null is NaN."""
    scores = []
    for system in systems:
        statistics = system.statistics[metric][0]
        scores.append([system.metrics[metric].score(own) for own in statistics.T.tolist()])
    return np.array(scores, float)


def _caption(scores: Mapping[str, Values], system: int, place: int) -> str:
    """One output's scores, as in "BLEU 41.20, chrF++ 63.05"."""
    parts = []
    for metric, of_metric in scores.items():
        score = float(of_metric[system, place])
        if not np.isnan(score):
            parts.append(f"{heading(metric)} {score_text(metric, score)}")
    return ", ".join(parts)
