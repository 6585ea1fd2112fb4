"""A comparison as one HTML file: its table, and the outputs side by side."""

import numpy as np

from orchestrator.render.pages import render_page
from orchestrator.rows.names import heading, score_text
from orchestrator.tools.compare.results import Comparison
from trainable.metrics.resampling import Values


def comparison_page(comparison: Comparison) -> str:
    firsts = [entrant.seeds[0] for entrant in comparison.entrants]
    references = firsts[0].evaluation_set().texts
    scores = {metric: _input_scores(comparison, metric) for metric in comparison.metrics}

    def shown(system: int, place: int) -> str:
        own = ((metric, float(each[system, place])) for metric, each in scores.items())
        return ", ".join(f"{heading(m)} {score_text(m, x)}" for m, x in own if not np.isnan(x))

    examples = [
        {
            "id": firsts[0].inputs[place].id or str(place + 1),
            "charts": firsts[0].inputs[place].charts,
            "references": references[place],
            "outputs": [
                [texts.outputs[place].text, shown(system, place)]
                for system, texts in enumerate(firsts)
            ],
        }
        for place in most_different_first(list(scores.values()))
    ]
    return render_page(
        "compare.html",
        table=comparison.section().table,
        has_seeds=any(len(entrant.seeds) > 1 for entrant in comparison.entrants),
        browser={"systems": [each.name for each in comparison.entrants], "examples": examples},
    )


def most_different_first(scores: list[Values]) -> list[int]:
    """By the range of the systems' scores, with every metric's mean range counting the same.

    scores: for each metric, (systems, inputs).

    >>> most_different_first([np.array([[10, 10, 10], [10, 50, 30]]), np.eye(2, 3, k=2)])
    [2, 1, 0]
    """
    ranges = [np.nan_to_num(np.fmax.reduce(each) - np.fmin.reduce(each)) for each in scores]
    total = np.sum([each / (each.mean() or 1) for each in ranges], axis=0)
    return list(map(int, np.argsort(-total, kind="stable")))


def _input_scores(comparison: Comparison, metric: str) -> Values:
    """(systems, inputs), of each system's first seed. Null is NaN."""
    score = comparison.panel.metric(metric).score
    return np.array(
        [list(map(score, own[metric][0].T.tolist())) for own in comparison.counts], float
    )
