"""Scoring one model on one split: its greedy outputs, each input's counts, and the metrics."""

import numpy as np
import torch

from trainable.contrasts import contest_twins
from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import Vocabulary
from trainable.evaluation.accuracy import Contests
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.decoding import Decoder, ModelStepDecoder, parts
from trainable.metrics.text import Tokens
from trainable.models.protocol import Model
from trainable.settings import GREEDY, Trial
from trainable.store.schemas import Evaluation
from trainable.training.packing import InputTable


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
        twins = contest_twins(trial, corpus, name, vocabulary, encoded)
        self._parts = [
            (
                part,
                table.take(np.arange(len(self._split.ids))[part]),
                Contests(encoded.sentences, part, twins, device),
            )
            for part in parts(self._split, device)
        ]

    @torch.inference_mode()
    def __call__(self, model: Model) -> Evaluation:
        outputs: list[Tokens] = []
        accuracy_counts = []
        for part, inputs, contests in self._parts:
            start = model.start(inputs)
            places = range(len(self._split.ids))[part]
            outputs += self._decode(ModelStepDecoder(model, start), self._split, places)
            entered = contests.owners
            won = contests.owners[contests.wins(model, start)]
            accuracy_counts.append(
                [np.bincount(owners, minlength=len(inputs.hours)) for owners in (entered, won)]
            )
        return self._count(outputs, list(np.hstack(accuracy_counts)))
