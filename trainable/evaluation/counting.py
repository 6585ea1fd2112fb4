"""From a split's outputs to each input's counts and the paper's metrics. It needs no model."""

from collections.abc import Sequence

import numpy as np

from trainable.contrasts import scored_terms
from trainable.corpus.prepared import Corpus, Indices
from trainable.metrics.paper import ACCURACY_COUNTS, OUTPUT_COUNTS, score
from trainable.metrics.terms import count_output
from trainable.metrics.text import Tokens
from trainable.settings import Trial
from trainable.store.schemas import Evaluation


class OutputCounter:
    def __init__(self, trial: Trial, corpus: Corpus, split: str) -> None:
        self._terms, self._bleu_protocol = scored_terms(trial, corpus), corpus.bleu_protocol
        self._truths = corpus.truths(split)

    def __call__(self, outputs: list[Tokens], accuracy_counts: Sequence[Indices]) -> Evaluation:
        """accuracy_counts: each input's, for each of ACCURACY_COUNTS."""
        output_counts = np.array(
            [
                count_output(output, truth, self._terms, self._bleu_protocol)
                for output, truth in zip(outputs, self._truths, strict=True)
            ]
        )
        counts = dict(zip(OUTPUT_COUNTS, output_counts.T, strict=True))
        counts |= zip(ACCURACY_COUNTS, accuracy_counts, strict=True)
        totals = {name: int(column.sum()) for name, column in counts.items()}
        return Evaluation(outputs, counts, score(totals))
