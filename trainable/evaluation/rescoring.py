"""Metrics of the outputs alone: the standard ones, users' own, and those that a corpus has.

They are scored from stored outputs, so naming one retrains nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.evaluation.counting import evaluation_set, output_text
from trainable.metrics.batched import (
    EvaluationSet,
    MemoisedMetric,
    OutputToScore,
    PerOutputMetric,
    SplitMetric,
    bootstrapped,
)
from trainable.metrics.own import OwnMetric
from trainable.metrics.protocol import Case, Metric, Ratio
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.base import Pretrained, StandardMetric
from trainable.metrics.text import Tokens
from trainable.settings import Device
from trainable.store import Store, TrialFolder
from trainable.store.metric_file import ScoredEpoch
from trainable.store.retention import Commit
from trainable.store.schemas import SCORED_SPLITS, outputs_in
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
    signature: str | None = None
    """A standard metric has one."""
    model: tuple[str, str, int | None] | None = None
    """Its pretrained model's name, fingerprint and layer. The store has the files."""


def stored_model(spec: MetricSpec, store: Store, device: Device = "cpu") -> Pretrained | None:
    if spec.model is None:
        return None
    name, fingerprint, layer = spec.model
    if not (folder := store.model(fingerprint)).is_dir():
        raise InputError(f"{folder}: the copy of {name} is gone. `d2tctl study run` makes one.")
    return Pretrained(name, fingerprint, folder, layer, device)


class Rescorer:
    """Scores the stored outputs of trials on one corpus."""

    def __init__(
        self,
        output_metrics: Sequence[MetricSpec],
        corpus: Corpus,
        store: Store,
        device: Device = "cpu",
        notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._specs = output_metrics
        self._corpus = corpus
        self._store = store
        self._device = device
        self._notice = notice
        self._told = set[str]()
        self._inputs = cache(lambda split: evaluation_set(corpus, split))
        self._prepared: dict[tuple[str, str], MemoisedMetric] = {}

    def update(self, folder: TrialFolder, commits: Sequence[Commit]) -> None:
        """Score whichever of these epochs a metric lacks."""
        files = [folder.metric_file(spec.key) for spec in self._specs]
        valid_scores = [
            {epoch: row["valid"] for epoch, row in file.scores(commits).items()} for file in files
        ]
        new: list[list[ScoredEpoch]] = [[] for _ in files]
        shared = folder.shared_epochs() if files else 0
        for commit in commits:
            epoch = commit["epoch"]
            if all(epoch in known for known in valid_scores):
                continue
            outputs = self._outputs(outputs_in(folder.examples(epoch)))
            for spec, known, scored in zip(self._specs, valid_scores, new, strict=True):
                if epoch not in known:
                    earlier = [score for before, score in known.items() if shared < before < epoch]
                    scored.append(self._scored(spec, commit, outputs, earlier))
                    known[epoch] = scored[-1].valid
        for file, epochs in zip(files, new, strict=True):
            file.add(epochs)

    def try_out(self) -> None:
        """On a reference and on silence, so that a fault shows before any training."""
        for tokens in (self._inputs("valid").cases[0].references[0], ()):
            for metric in (self._metric(spec, "valid") for spec in self._specs):
                statistics = metric.statistics(self._outputs([tokens])["valid"])
                metric.metric.score(statistics[:, 0].tolist())

    def _outputs(self, stored: list[Tokens]) -> dict[str, list[OutputToScore]]:
        """stored: validation's, and then test's."""
        corpus = self._corpus
        left = iter(stored)
        needs_text = any(spec.signature for spec in self._specs)
        return {
            split: [
                OutputToScore(at, tokens, output_text(corpus, case, tokens) if needs_text else "")
                for at, (case, tokens) in enumerate(
                    zip(self._inputs(split).cases, left, strict=False)
                )
            ]
            for split in SCORED_SPLITS
        }

    def _scored(
        self,
        spec: MetricSpec,
        commit: Commit,
        outputs: dict[str, list[OutputToScore]],
        earlier: Iterable[float | None],
    ) -> ScoredEpoch:
        """earlier: scores on validation."""
        valid, test = (self._metric(spec, split).statistics(outputs[split]) for split in outputs)
        metric = self._metric(spec, "test").metric
        if isinstance(metric, StandardMetric) and spec.name not in self._told:
            for doubt in metric.warnings():
                self._told.add(spec.name)
                self._notice(doubt)
        score = metric.score(valid.sum(axis=1).tolist())
        resampled = None
        # Only an epoch that beats all before it can be selected, and so be compared with another.
        if not spec.is_ratio and _beats_all(score, earlier, spec.higher_is_better):
            resampled = bootstrapped(test, metric.score).scores
        return ScoredEpoch(
            commit["epoch"],
            commit["weights_sha256"],
            spec.higher_is_better,
            score,
            metric.score(test.sum(axis=1).tolist()),
            list(test),
            resampled,
        )

    def _metric(self, spec: MetricSpec, split: str) -> MemoisedMetric:
        if (spec.key, split) not in self._prepared:
            self._prepared[spec.key, split] = MemoisedMetric(
                self._prepare(spec, self._inputs(split))
            )
        return self._prepared[spec.key, split]

    def _prepare(self, spec: MetricSpec, inputs: EvaluationSet) -> SplitMetric:
        if spec.code:
            return PerOutputMetric(OwnMetric(spec.code), inputs)
        if spec.signature:
            return STANDARD[spec.name](inputs, stored_model(spec, self._store, self._device))
        return PerOutputMetric(Ratio(self._built_in.get(spec.name, _Absent())), inputs)

    @cached_property
    def _built_in(self) -> dict[str, Metric]:
        return payload_of(self._corpus).metrics(self._corpus)


class _Absent(Metric):
    """Stands for a metric that another of the run's corpora has."""

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        return 0, 0


def _beats_all(score: float | None, others: Iterable[float | None], higher_is_better: bool) -> bool:
    sign = 1 if higher_is_better else -1
    rivals = [sign * other for other in others if other is not None]
    return not rivals or (score is not None and sign * score > max(rivals))
