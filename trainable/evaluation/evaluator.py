"""Scoring one model on one split: its greedy outputs, each input's counts, and the metrics."""

from typing import NamedTuple

import numpy as np
import torch

from trainable.contrasts import accuracy_contrasts
from trainable.contrasts.arrays import encode_contrasts
from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import Vocabulary
from trainable.evaluation.accuracy import AccuracyScorer
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.decoding import Decoder, ModelStepDecoder, input_batches
from trainable.metrics.text import Tokens
from trainable.models.protocol import Inputs, Model
from trainable.settings import GREEDY, Trial
from trainable.store.schemas import Evaluation
from trainable.training.packing import InputTable


class _InputBatch(NamedTuple):
    places: list[int]
    inputs: Inputs
    accuracy: AccuracyScorer


class Evaluator:
    """Holds all that is the same for every epoch and every trial of a cohort."""

    def __init__(
        self, trial: Trial, corpus: Corpus, name: str, vocabulary: Vocabulary, device: torch.device
    ) -> None:
        self._decode = Decoder(
            vocabulary, trial.eval.max_tokens, GREEDY, payload_of(corpus), corpus.lexicon
        )
        self._split = corpus.splits[name]
        self._count = OutputCounter(trial, corpus, name)
        encoded = vocabulary.encode(corpus, name)
        table = InputTable(encoded.inputs, device)
        contrasts = encode_contrasts(encoded, [accuracy_contrasts(trial, corpus, name)])
        self._batches = []
        for batch in input_batches(self._split, device):
            places = np.arange(len(self._split.ids))[batch]
            accuracy = AccuracyScorer(encoded.sentences, batch, contrasts, device)
            self._batches.append(_InputBatch(places.tolist(), table.take(places), accuracy))

    @torch.inference_mode()
    def __call__(self, model: Model) -> Evaluation:
        outputs: list[Tokens] = []
        scored_counts = []
        won_counts = []
        for places, inputs, accuracy in self._batches:
            start = model.start(inputs)
            outputs += self._decode(ModelStepDecoder(model, start), self._split, places)
            has_won = accuracy.wins(model, start)
            scored_counts.append(np.bincount(accuracy.owners, minlength=len(places)))
            won_counts.append(np.bincount(accuracy.owners[has_won], minlength=len(places)))
        return self._count(outputs, [np.concatenate(scored_counts), np.concatenate(won_counts)])
