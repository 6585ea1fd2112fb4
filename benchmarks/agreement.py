"""python -m benchmarks agreement   How far does each metric agree with people?

The ratings are WebNLG 2020's. benchmarks/results.md explains the table.
"""

import csv
import sys
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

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
from trainable.metrics.text import composed, tokenise_written

SMALL_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
CRITERIA = ("correctness", "coverage", "relevance")
COLUMNS = ["Metric", "r", "ρ", "r, odd", "ρ, odd", "r, even", "ρ, even", "ρ, corpus"]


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
        outputs.append(OutputToScore(int(row["entry"]) - 1, tokenise_written(text), text))
        ratings.append(fmean(float(row[criterion]) for criterion in CRITERIA))
    systems = np.array([row["system"] for row in rows])
    entries = np.array([int(row["entry"]) for row in rows])
    return Ratings(outputs, systems, entries, np.array(ratings))


def correlations(metric: SplitMetric, statistics: Values, rated: Ratings) -> list[float]:
    """The figures of COLUMNS, signed so that agreement is positive.

    r is Pearson's over texts, and rho is Spearman's over the systems' means. A text whose score is
    null is left out.
    """
    of_texts = np.array([metric.score(own) for own in statistics.T.tolist()], float)
    is_scored = ~np.isnan(of_texts)
    is_odd = rated.entries % 2 == 1
    systems = [rated.systems == name for name in np.unique(rated.systems)]
    figures = []
    for chosen in (is_scored, is_scored & is_odd, is_scored & ~is_odd):
        scores = [of_texts[chosen & own].mean() for own in systems]
        ratings = [rated.ratings[chosen & own].mean() for own in systems]
        figures.append(pearsonr(of_texts[chosen], rated.ratings[chosen]).statistic)
        figures.append(spearmanr(scores, ratings).statistic)

    corpus_scores = [metric.score(statistics[:, own].sum(axis=1).tolist()) for own in systems]
    ratings = [rated.ratings[own].mean() for own in systems]
    figures.append(spearmanr(corpus_scores, ratings).statistic)
    return figures if metric.higher_is_better else [-figure for figure in figures]


def agreement(data: Path, metrics: str, nli_model: str) -> None:
    """data: holds webnlg-2020, with en/ and ratings.csv. metrics: with commas, or "" for all."""
    folder = data / "webnlg-2020"
    if not (folder / "ratings.csv").is_file():
        raise SystemExit(f"{folder}: no ratings.csv here. Name the folder above it with --data.")
    settings = DataSettings(str(folder / "en"))
    gold = kind_for(settings).gold(settings)
    rated = read_ratings(folder / "ratings.csv")
    texts = PairedTexts(rated.outputs, gold.inputs["test"], True, [], [], gold=gold)
    print(f"{len(rated.outputs):,} texts. The inference model is {nli_model}.\n")
    keys = metrics.split(",") if metrics else BUILT_IN_METRICS
    print_table(COLUMNS, (_line(key, texts, rated, nli_model) for key in keys))


def _line(key: str, texts: PairedTexts, rated: Ratings, nli_model: str) -> list[str]:
    assert texts.matcher is not None
    options: dict[str, Any] = dict.fromkeys(field.name for field in fields(ScoringRequest))
    options.update(metrics=key, notice=partial(print, file=sys.stderr))
    request = ScoringRequest(**options)
    try:
        (key,) = requested_metrics(request)
        request = replace(request, nli_model=nli_model)
        suite = MetricSuite(texts, [key], FactTerms(texts.matcher), request)
    except InputError as error:
        return [heading(key), f"Not scored: {error}"]
    statistics = suite.statistics(key, rated.outputs)
    if not statistics[0].any():
        return [heading(key), "It is 0 for every text."]
    figures = correlations(suite[key], statistics, rated)
    return [heading(key), *(f"{figure:.2f}" for figure in figures)]
