"""A comparison as one HTML file: its table, and the outputs side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from orchestrator.render.pages import render_page
from orchestrator.rows.names import heading, score_text
from orchestrator.tools.compare.results import Comparison
from orchestrator.tools.score.scoring import ScoredSystem
from trainable.metrics.resampling import Values


def comparison_page(comparison: Comparison) -> str:
    systems = comparison.systems
    first_seeds = [system.outputs.seeds[0] for system in systems]
    inputs = first_seeds[0].inputs
    references = first_seeds[0].evaluation_set().texts
    scores = {metric: _scores_by_input(systems, metric) for metric in comparison.metrics}

    examples = []
    for place in most_different_first(list(scores.values())):
        outputs = []
        for number, seed in enumerate(first_seeds):
            outputs.append([seed.outputs[place].text, _caption(scores, number, place)])
        example = {
            "id": inputs[place].id or str(place + 1),
            "charts": inputs[place].charts,
            "references": references[place],
            "outputs": outputs,
        }
        examples.append(example)
    return render_page(
        "compare.html",
        table=comparison.table(),
        has_seeds=any(len(system.outputs.seeds) > 1 for system in systems),
        browser={"systems": [system.name for system in systems], "examples": examples},
    )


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
