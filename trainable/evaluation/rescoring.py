"""Metrics of the outputs alone: users' own, and those that a corpus has of itself.

They are scored from stored outputs, so naming one retrains nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from trainable.corpus.prepared import Corpus, Floats
from trainable.metrics.own import OwnMetric
from trainable.metrics.protocol import Case, CorpusMetric, Metric, Ratio
from trainable.metrics.resampling import resample
from trainable.metrics.text import Tokens
from trainable.store import TrialFolder
from trainable.store.metric_file import ScoredEpoch
from trainable.store.retention import Commit
from trainable.store.schemas import SCORED_SPLITS
from trainable.usercode import Sources

VERSION = 2
"""Raise this with any change to what a built-in one counts, to score outputs again."""


@dataclass(frozen=True)
class MetricSpec:
    """A metric as a run names it. A report reads what it stored, and never runs its code."""

    name: str
    higher_is_better: bool
    key: str
    """Names its stored statistics, and changes with all that they depend on."""
    code: dict[str, Sources]
    """Empty for a built-in one."""
    is_ratio: bool = True
    """If so, a report can resample it. Any other's resamples are stored."""


class Rescorer:
    """Scores the stored outputs of trials on one corpus."""

    def __init__(self, output_metrics: Sequence[MetricSpec], corpus: Corpus) -> None:
        self._specs, self._corpus = output_metrics, corpus
        # A model repeats most of its outputs from epoch to epoch, and so do a cohort's trials.
        self._statistics = lru_cache(maxsize=200_000)(self._compute_statistics)

    def update(self, folder: TrialFolder, commits: Sequence[Commit]) -> None:
        """Score whichever of these epochs a metric lacks."""
        files = [folder.metric_file(spec.key) for spec in self._specs]
        valid_scores = [
            {epoch: row["valid"] for epoch, row in file.scores(commits).items()} for file in files
        ]
        new: list[list[ScoredEpoch]] = [[] for _ in files]
        for commit in commits:
            epoch = commit["epoch"]
            if all(epoch in known for known in valid_scores):
                continue
            outputs = map(tuple, folder.examples(epoch)["output"].to_pylist())
            by_input = list(map(self._statistics, range(len(self._cases)), outputs))
            for index, known in enumerate(valid_scores):
                statistics = np.array([each[index] for each in by_input], float)
                earlier = [score for before, score in known.items() if before < epoch]
                new[index].append(self._scored(index, commit, statistics, earlier))
                known[epoch] = new[index][-1].valid
        for file, epochs in zip(files, new, strict=True):
            file.add(epochs)

    def try_out(self) -> None:
        """On a reference and on silence, so that a fault shows before any training."""
        for output in (self._cases[0].references[0], ()):
            for metric, statistics in zip(self._metrics, self._statistics(0, output), strict=True):
                metric.score(statistics)

    def _scored(
        self, index: int, commit: Commit, statistics: Floats, earlier: Iterable[float | None]
    ) -> ScoredEpoch:
        """statistics: (inputs, statistics), validation's first. earlier: scores on validation."""
        spec, metric = self._specs[index], self._metrics[index]
        valid, test = np.split(statistics, [len(self._corpus.splits["valid"].ids)])
        score = metric.score(valid.sum(axis=0).tolist())
        resampled = None
        # Only an epoch that beats all before it can be selected, and so be compared with another.
        if not spec.is_ratio and _beats_all(score, earlier, spec.higher_is_better):
            resampled = resample(test.T, lambda totals: _each_score(metric, totals)).scores
        return ScoredEpoch(
            commit["epoch"],
            commit["weights_sha256"],
            spec.higher_is_better,
            score,
            metric.score(test.sum(axis=0).tolist()),
            list(test.T),
            resampled,
        )

    @cached_property
    def _cases(self) -> list[Case]:
        return [case for name in SCORED_SPLITS for case in self._corpus.cases(name)]

    @cached_property
    def _metrics(self) -> list[CorpusMetric]:
        built_in = self._corpus.payload.metrics(self._corpus)
        return [
            OwnMetric(spec.code) if spec.code else Ratio(built_in.get(spec.name, _Absent()))
            for spec in self._specs
        ]

    def _compute_statistics(self, index: int, output: Tokens) -> list[Sequence[float]]:
        return [metric.statistics(output, self._cases[index]) for metric in self._metrics]


class _Absent(Metric):
    """Stands for a metric that another of the run's corpora has."""

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        return 0, 0


def _each_score(metric: CorpusMetric, totals: Floats) -> Floats:
    return np.array(list(map(metric.score, totals.T.tolist())), float)


def _beats_all(score: float | None, others: Iterable[float | None], higher_is_better: bool) -> bool:
    sign = 1 if higher_is_better else -1
    rivals = [sign * other for other in others if other is not None]
    return not rivals or (score is not None and sign * score > max(rivals))
