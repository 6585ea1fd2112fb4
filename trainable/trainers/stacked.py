"""The trainer of small models: a whole cohort at once, over its stacked parameters."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import torch

from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.evaluation.decoding import Decoder, decode_split
from trainable.evaluation.evaluator import Evaluator
from trainable.metrics.text import Tokens
from trainable.settings import Decoding, Trial
from trainable.store.schemas import SCORED_SPLITS, Evaluation
from trainable.trainers.protocol import Snapshot, Trainer
from trainable.trainers.tensor_files import read_tensors, tensor_chunks
from trainable.training.cohort import Cohort
from trainable.training.graphs import CudaGraphs
from trainable.training.optimizer import Tensors


class StackedTrainer(Trainer):
    def __init__(
        self,
        trials: Sequence[Trial],
        corpus: Corpus,
        device: torch.device,
        *,
        cuda_graphs: bool,
        parts: int = 1,
        notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._cohort = Cohort(trials, corpus, device, CudaGraphs() if cuda_graphs else None, parts)
        self._notice = notice
        self._shared = trials[0]
        self._corpus = corpus
        self._device = device

    def train_epoch(self, epoch: int) -> list[float]:
        losses = self._cohort.train_epoch(epoch)
        for member in range(len(losses)):
            if not self._has_finite_weights(member):
                losses[member] = math.nan
        return losses

    def evaluate(self, members: Sequence[int]) -> list[dict[str, Evaluation]]:
        return [self._evaluate(member) for member in members]

    def _evaluate(self, member: int) -> dict[str, Evaluation]:
        model = self._cohort.model(member)
        return {split: evaluator(model) for split, evaluator in self._evaluators.items()}

    def decode(self, member: int, split: str, decoding: Decoding) -> list[Tokens]:
        corpus = self._corpus
        trial = self._shared
        vocabulary = self._cohort.vocabulary
        decode = Decoder(
            vocabulary,
            trial.eval.max_tokens,
            decoding,
            payload_of(corpus),
            corpus.lexicon,
            trial.seed,
        )
        model = self._cohort.model(member)
        return decode_split(decode, model, vocabulary, corpus.splits[split], self._device)

    def save(self, member: int) -> Snapshot:
        optimizer = self._cohort.optimizer
        weights = _copied_to_host(optimizer.weights(member))
        state = _copied_to_host(optimizer.state(member))
        return Snapshot(tensor_chunks(weights), tensor_chunks(state))

    def restore(self, member: int, weights: Path, state: Path | None = None) -> None:
        optimizer_state = read_tensors(state) if state else None
        self._cohort.optimizer.restore(member, read_tensors(weights), optimizer_state)

    def _has_finite_weights(self, member: int) -> bool:
        weights = self._cohort.optimizer.weights(member).values()
        return math.isfinite(sum(weight.sum() for weight in weights))

    @cached_property
    def _evaluators(self) -> dict[str, Evaluator]:
        vocabulary = self._cohort.vocabulary
        return {
            split: Evaluator(self._shared, self._corpus, split, vocabulary, self._device)
            for split in SCORED_SPLITS
        }


def _copied_to_host(tensors: Tensors) -> Tensors:
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
