"""Scoring models on one split: their greedy outputs, each input's counts, and the metrics."""

from typing import NamedTuple

import numpy as np
import torch

from trainable.contrasts import accuracy_contrasts
from trainable.contrasts.arrays import encode_contrasts
from trainable.corpus.prepared import Corpus, Indices
from trainable.corpus.vocabulary import Vocabulary
from trainable.evaluation.accuracy import AccuracyScorer
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.decoding import ModelStepDecoder
from trainable.evaluation.groups import RowBytes, group_size, groups_of
from trainable.evaluation.search import greedy
from trainable.evaluation.together import greedy_together
from trainable.metrics.text import Tokens
from trainable.models.protocol import Inputs, Model, State
from trainable.settings import Trial
from trainable.store.schemas import Evaluation
from trainable.training.device import is_asynchronous
from trainable.training.packing import InputTable


class _Group(NamedTuple):
    places: range
    inputs: Inputs
    accuracy: AccuracyScorer

    def per_input(self, owners: Indices) -> Indices:
        return np.bincount(owners, minlength=len(self.places))


class Evaluator:
    """Holds all that is the same for every epoch and every trial of a cohort."""

    def __init__(
        self, trial: Trial, corpus: Corpus, name: str, vocabulary: Vocabulary, device: torch.device
    ) -> None:
        self._max_tokens = trial.eval.max_tokens
        self._vocabulary = vocabulary
        self._device = device
        self._split = corpus.splits[name]
        self._count = OutputCounter(trial, corpus, name)
        encoded = vocabulary.encode(corpus, name)
        self._sentences = encoded.sentences
        self._table = InputTable(encoded.inputs, device)
        self._contrasts = encode_contrasts(encoded, [accuracy_contrasts(trial, corpus, name)])
        self._row_bytes = RowBytes(vocabulary.shape, trial.model, encoded.inputs)
        self._slices: list[slice] = []
        self._groups: list[_Group] = []

    def __call__(self, model: Model, parts: int = 1) -> Evaluation:
        """Scores one model. parts: makes the groups of inputs so many times smaller."""
        return self.together(model, 1, parts)[0]

    @torch.inference_mode()
    def together(self, model: Model, trials: int, parts: int = 1) -> list[Evaluation]:
        """Scores each of the trials over whose weights `vmap` is running the model."""
        outputs: list[list[Tokens]] = [[] for _ in range(trials)]
        won_counts: list[list[Indices]] = [[] for _ in range(trials)]
        scored_counts = []
        for group in self._grouped(trials, parts):
            start = model.start(group.inputs)
            sentences = self._greedy(model, start)
            wins = group.accuracy.wins(model, start)
            owners = group.accuracy.owners
            scored_counts.append(group.per_input(owners))
            for trial, has_won in enumerate(np.broadcast_to(wins, (trials, len(owners)))):
                outputs[trial] += self._spelt(sentences[trial], group.places)
                won_counts[trial].append(group.per_input(owners[has_won]))

        scored = np.concatenate(scored_counts)
        pairs = zip(outputs, won_counts, strict=True)
        return [self._count(own, [scored, np.concatenate(won)]) for own, won in pairs]

    def _greedy(self, model: Model, start: State) -> list[list[list[int]]]:
        if is_asynchronous(self._device):
            return greedy_together(model, start, self._max_tokens)
        return [greedy(ModelStepDecoder(model, start), self._max_tokens)]

    def _spelt(self, sentences: list[list[int]], places: range) -> list[Tokens]:
        pairs = zip(sentences, places, strict=True)
        return [self._vocabulary.spell(ids, self._split, place) for ids, place in pairs]

    def _grouped(self, trials: int, parts: int) -> list[_Group]:
        """The groups, which are made again only if their size has changed."""
        size = group_size(trials * self._bytes_per_input(), self._device)
        slices = groups_of(len(self._split.ids), size, parts)
        if slices != self._slices:
            self._groups = [self._group(inputs) for inputs in slices]
            self._slices = slices
        return self._groups

    def _group(self, inputs: slice) -> _Group:
        accuracy = AccuracyScorer(self._sentences, inputs, self._contrasts, self._device)
        taken = self._table.take(np.arange(inputs.start, inputs.stop))
        return _Group(range(inputs.start, inputs.stop), taken, accuracy)

    def _bytes_per_input(self) -> float:
        """The most of three stages: decoding, reading the references, and reading the contrasts."""
        row = self._row_bytes
        inputs = len(self._split.ids)
        lengths = self._sentences.steps[np.unique(self._contrasts.sentences)]
        references = int(lengths.sum()) * row.token + len(lengths) * row.source
        rows = max(inputs, len(self._contrasts.sentences))
        return max(references, rows * (row.token + row.source)) / inputs
