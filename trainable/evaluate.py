"""Scoring one model on one split: its outputs, each input's counts, and the metrics."""

from typing import NamedTuple

import numpy as np
import torch

from trainable.accuracy import Contests
from trainable.corpus.prepared import Corpus, Indices
from trainable.corpus.vocabulary import Vocabulary
from trainable.decode import greedy
from trainable.metrics import ACCURACY_COUNTS, OUTPUT_COUNTS, Scores, Tokens, count_output, score
from trainable.models.model import Decoder, Inputs
from trainable.packing import upload
from trainable.settings import Trial

INPUTS_AT_ONCE = {"cpu": 320, "cuda": 4_096}


class Evaluation(NamedTuple):
    outputs: list[Tokens]
    counts: dict[str, Indices]  # each (inputs,)
    scores: Scores


class Evaluator:
    """Holds all that is the same for every epoch and every trial of a cohort."""

    def __init__(
        self, trial: Trial, corpus: Corpus, name: str, vocabulary: Vocabulary, device: torch.device
    ) -> None:
        self._trial, self._words = trial, vocabulary.words
        self._references = corpus.references(name)
        split, size = corpus.splits[name], INPUTS_AT_ONCE[device.type]
        sentences, contrasts = vocabulary.encode(split), vocabulary.contrasts(trial.eval_rules)
        self._parts = [
            (
                Inputs(upload(split.features[part], device), upload(split.hours[part], device)),
                Contests(sentences, part, contrasts, device),
            )
            for part in (slice(start, start + size) for start in range(0, len(split.ids), size))
        ]

    @torch.inference_mode()
    def __call__(self, model: Decoder) -> Evaluation:
        outputs: list[Tokens] = []
        accuracy_counts = []
        for inputs, contests in self._parts:
            start = model.start(inputs)
            generated = greedy(model, start, self._trial.eval.max_tokens)
            outputs += [tuple(map(self._words.__getitem__, ids)) for ids in generated]
            entered, won = contests.owners, contests.owners[contests.wins(model, start)]
            accuracy_counts.append(
                [np.bincount(owners, minlength=len(generated)) for owners in (entered, won)]
            )

        pairs = zip(outputs, self._references, strict=True)
        output_counts = np.array([count_output(*pair, self._trial.eval_rules) for pair in pairs])
        counts = dict(zip(OUTPUT_COUNTS, output_counts.T, strict=True))
        counts |= zip(ACCURACY_COUNTS, np.hstack(accuracy_counts), strict=True)
        totals = {name: int(column.sum()) for name, column in counts.items()}
        return Evaluation(outputs, counts, score(totals))
