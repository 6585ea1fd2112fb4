"""From a split's outputs to each input's counts and the paper's metrics. It needs no model."""

from collections.abc import Sequence
from functools import lru_cache
from struct import Struct

import numpy as np

from trainable.contrasts import scored_terms
from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus, Indices
from trainable.metrics.batched import EvaluationSet, OutputToScore
from trainable.metrics.bleu import Bleu, own_protocol
from trainable.metrics.paper import ACCURACY_COUNTS, OUTPUT_COUNTS, score
from trainable.metrics.protocol import Case
from trainable.metrics.terms import Terms
from trainable.metrics.text import Tokens, Written, composed
from trainable.settings import Trial
from trainable.store.schemas import Evaluation

IMPLIED_BLEU = {"webnlg": "webnlg-2017"}
"""By a corpus's kind, the protocol of a trial that names none. Trials' ids depend on this table."""
REMEMBERED_OUTPUTS = 50_000
PACKED_COUNTS = Struct(f"{len(OUTPUT_COUNTS)}q")


def trial_bleu(trial: Trial, corpus: Corpus) -> str | None:
    """The protocol of a trial's BLEU. None if that takes the corpus's tokens as they are."""
    return trial.eval.bleu or IMPLIED_BLEU.get(corpus.kind)


def evaluation_set(corpus: Corpus, split: str) -> EvaluationSet:
    payload = payload_of(corpus)
    cases = list(corpus.cases(split))
    return EvaluationSet(cases, payload.written(corpus, split), payload.background(corpus))


def output_text(corpus: Corpus, case: Case, tokens: Tokens) -> str:
    return composed(payload_of(corpus).text(corpus, case, tokens))


class SplitCounter:
    """Counts a split's outputs. Without a protocol, BLEU takes the tokens as they are."""

    def __init__(self, corpus: Corpus, split: str, terms: Terms, protocol: str | None) -> None:
        self._corpus = corpus
        self._terms = terms
        self._truths = corpus.truths(split)
        self._inputs = evaluation_set(corpus, split)
        running_text = bool(self._inputs.written)
        name = protocol or own_protocol(running_text=running_text)
        self._bleu = Bleu(self._inputs, name, running_text=running_text)
        # A model repeats most of its outputs from epoch to epoch, and so do the trials of a cohort.
        self._remembered = lru_cache(REMEMBERED_OUTPUTS)(self._count)

    def __call__(self, outputs: Sequence[Tokens]) -> Indices:
        """Returns (inputs, OUTPUT_COUNTS)."""
        rows = []
        for place, tokens in zip(range(len(self._truths)), outputs, strict=True):
            # Equal tokens may have been written differently.
            count = self._count if isinstance(tokens, Written) else self._remembered
            rows.append(count(place, tokens))
        return np.frombuffer(bytearray().join(rows), np.int64).reshape(-1, len(OUTPUT_COUNTS))

    def _count(self, place: int, tokens: Tokens) -> bytes:
        """One output's OUTPUT_COUNTS, packed, since a tuple of them is slow to make an array of."""
        case = self._inputs.cases[place]
        text = output_text(self._corpus, case, tokens) if self._bleu.needs_text else ""
        bleu_counts = self._bleu.count(OutputToScore(place, tokens, text))
        return PACKED_COUNTS.pack(*self._terms.count(tokens, self._truths[place]), *bleu_counts)


class OutputCounter:
    """Makes a trial's `Evaluation` of one split from its outputs."""

    def __init__(self, trial: Trial, corpus: Corpus, split: str) -> None:
        terms = scored_terms(trial, corpus)
        self._count = SplitCounter(corpus, split, terms, trial_bleu(trial, corpus))

    def __call__(self, outputs: list[Tokens], accuracy_counts: Sequence[Indices]) -> Evaluation:
        """accuracy_counts: for each of ACCURACY_COUNTS, an array with an entry for each input."""
        counts = dict(zip(OUTPUT_COUNTS, self._count(outputs).T, strict=True))
        counts |= zip(ACCURACY_COUNTS, accuracy_counts, strict=True)
        totals = {name: int(column.sum()) for name, column in counts.items()}
        return Evaluation(outputs, counts, score(totals))
