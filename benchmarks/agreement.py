"""python -m benchmarks agreement   How far does each metric agree with people?

The ratings are WebNLG 2020's. benchmarks/results.md explains the table.
"""

import csv
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import pearsonr, spearmanr

from benchmarks.measure import print_table
from orchestrator.corpora.kinds import kind_for
from orchestrator.corpora.settings import DataSettings
from orchestrator.rows.names import heading
from orchestrator.tools.score.metrics import MetricSuite
from orchestrator.tools.score.request import BUILT_IN_METRICS, ScoringRequest, requested_metrics
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError
from trainable.metrics.batched import OutputToScore, SplitMetric
from trainable.metrics.resampling import Values
from trainable.metrics.terms import FactTerms
from trainable.metrics.text import Written, composed, tokenise

SMALL_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
CRITERIA = ("correctness", "coverage", "relevance")
COLUMNS = ["Metric", "r", "ρ", "r, odd", "ρ, odd", "r, even", "ρ, even"]


class Ratings(NamedTuple):
    """Each has an element for each rated text."""

    outputs: list[OutputToScore]
    systems: NDArray[np.str_]
    entries: NDArray[np.int64]
    """The number of its input, from 1."""
    ratings: Values
    """The mean of the CRITERIA."""


def read_ratings(path: Path) -> Ratings:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    outputs = []
    ratings = []
    for row in rows:
        text = composed(row["output"])
        outputs.append(OutputToScore(int(row["entry"]) - 1, Written(tokenise(text), text), text))
        ratings.append(fmean(float(row[criterion]) for criterion in CRITERIA))
    systems = np.array([row["system"] for row in rows])
    entries = np.array([int(row["entry"]) for row in rows])
    return Ratings(outputs, systems, entries, np.array(ratings))


def correlations(
    metric: SplitMetric, statistics: Values, rated: Ratings, chosen: NDArray[np.bool_]
) -> tuple[float, float]:
    """Pearson's r over the chosen texts, and Spearman's rho over their systems.

    Each is signed so that agreement is positive. A text whose score is null is left out of r.
    """
    sign = 1 if metric.higher_is_better else -1
    of_texts = np.array([metric.score(own) for own in statistics.T.tolist()], float)
    scored = chosen & ~np.isnan(of_texts)
    over_texts = pearsonr(of_texts[scored], rated.ratings[scored]).statistic

    scores = []
    ratings = []
    for system in np.unique(rated.systems):
        own = chosen & (rated.systems == system)
        scores.append(metric.score(statistics[:, own].sum(axis=1).tolist()))
        ratings.append(rated.ratings[own].mean())
    return sign * over_texts, sign * spearmanr(scores, ratings).statistic


def agreement(data: Path, metrics: Sequence[str] = (), nli_model: str = SMALL_NLI) -> None:
    """data: holds webnlg-2020, with en/ and ratings.csv. metrics: by default all."""
    folder = data / "webnlg-2020"
    settings = DataSettings(str(folder / "en"))
    gold = kind_for(settings).gold(settings)
    rated = read_ratings(folder / "ratings.csv")
    texts = PairedTexts(rated.outputs, gold.inputs["test"], True, [], [], gold=gold)
    print(f"{len(rated.outputs):,} texts. The inference model is {nli_model}.\n")
    lines = (_line(key, texts, rated, nli_model) for key in metrics or BUILT_IN_METRICS)
    print_table(COLUMNS, lines)


def _line(key: str, texts: PairedTexts, rated: Ratings, nli_model: str) -> list[str]:
    unset = dict.fromkeys(field.name for field in fields(ScoringRequest))
    request = ScoringRequest(**unset | {"metrics": key, "notice": partial(print, file=sys.stderr)})
    try:
        (key,) = requested_metrics(request)
        request = replace(request, nli_model=nli_model)
        suite = MetricSuite(texts, [key], FactTerms(texts.matcher), request)
    except InputError as error:
        return [heading(key), f"Not scored: {error}"]
    statistics = suite.statistics(key, rated.outputs)
    is_odd = rated.entries % 2 == 1
    figures: list[float] = []
    for chosen in (np.ones_like(is_odd), is_odd, ~is_odd):
        figures += correlations(suite[key], statistics, rated, chosen)
    return [heading(key), *(f"{figure:.2f}" for figure in figures)]
