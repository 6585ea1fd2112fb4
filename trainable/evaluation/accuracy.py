"""Accuracy (section 3.3.1): is a reference likelier than every one of its contrasts?

A contrast shares the reference's states up to the term, so only its ending is read. And since each
token lowers a log-likelihood, an ending is dropped as soon as it falls below the reference's whole
ending: it has lost, whatever follows.
"""

from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainable.contrasts.arrays import ContrastArrays
from trainable.corpus.prepared import Floats, Indices
from trainable.corpus.vocabulary import END, Sentences
from trainable.evaluation.decoding import advance
from trainable.evaluation.together import STEPS_BETWEEN_WAITS, download
from trainable.models.protocol import Model, State
from trainable.training.device import is_asynchronous
from trainable.training.likelihood import next_word_log_probs
from trainable.training.packing import as_text, pack, upload


class AccuracyScorer:
    """Scores the references of some consecutive inputs. Those without a contrast are left out."""

    def __init__(
        self, sentences: Sentences, inputs: slice, contrasts: ContrastArrays, device: torch.device
    ) -> None:
        self._arrays = contrasts
        self._device = device
        sentence_range = np.searchsorted(sentences.owners, [inputs.start, inputs.stop])
        first, last = np.searchsorted(contrasts.sentences, sentence_range)
        self._contrasts = np.arange(first, last)
        gold_of_contrast = contrasts.sentences[self._contrasts]
        references, self._reference_of = np.unique(gold_of_contrast, return_inverse=True)
        self.owners: Indices = sentences.owners[references] - inputs.start
        """Each reference's input, counted from the first of `inputs`."""
        if not len(references):
            return

        packing = pack(sentences.steps[references])
        places = sentences.starts[references][packing.spans] + packing.steps
        rows = self.owners[packing.spans]
        self._text = as_text(sentences.tokens[places], rows, packing.sizes, device)
        self._term_steps = (
            contrasts.places[self._contrasts] - sentences.starts[gold_of_contrast] - 1
        )
        self._fork_rows = packing.places[self._reference_of, self._term_steps]

        # Nothing before a reference's first term takes part in any comparison.
        first_steps = np.full(len(references), self._term_steps.max())
        np.minimum.at(first_steps, self._reference_of, self._term_steps)
        scored = np.flatnonzero(packing.steps >= first_steps[packing.spans])
        self._scored_rows = upload(scored, device)
        self._scored_cells = (packing.spans[scored], packing.steps[scored])
        self._table_shape = packing.places.shape

        # Each scored gold token is picked, and then each contrast's first token.
        picked_rows = np.append(np.arange(len(scored)), np.searchsorted(scored, self._fork_rows))
        first_tokens = contrasts.tokens(self._contrasts, 0)
        picked_words = np.append(sentences.tokens[places[scored] + 1], first_tokens)
        self._picked_rows = upload(picked_rows, device)
        self._picked_words = upload(picked_words, device)

    def wins(self, model: Model, start: State) -> NDArray[np.bool_]:
        """(trials, references): whether each is strictly likelier than all its contrasts."""
        if not len(self.owners):
            return np.ones((1, 0), bool)
        state = model.read(start, self._text)
        leads = self._first_leads(model, state)
        won = np.ones((len(leads), len(self.owners)), bool)
        references = self._reference_of
        contrasts = self._contrasts
        rows = self._fork_rows
        stride = STEPS_BETWEEN_WAITS if is_asynchronous(self._device) else 1
        for step in count(1, stride):
            is_unbeaten = ~(leads < 0)  # A NaN is not beaten.
            has_ended = self._arrays.steps[contrasts] <= step
            trials, winners = np.nonzero(is_unbeaten & has_ended)
            won[trials, references[winners]] = False
            live = np.flatnonzero(~has_ended & (is_unbeaten & won[:, references]).any(0))
            if not len(live):
                break
            references = references[live]
            contrasts = contrasts[live]
            leads = leads[:, live]
            steps = range(step, step + stride)
            state, rows = self._read_on(model, state, rows[live], contrasts, steps, leads)
        return won

    def _first_leads(self, model: Model, state: State) -> Floats:
        """Each contrast's first log-probability, less that of its reference's whole ending.

        Returns (trials, contrasts).
        """
        scored = state.take(self._scored_rows)
        picked = _on_host(model.log_probs(scored, self._picked_rows, self._picked_words))
        gold_count = len(self._scored_rows)
        gold = np.zeros((len(picked), *self._table_shape))  # (trials, references, steps)
        gold[:, *self._scored_cells] = picked[:, :gold_count]
        endings = gold[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
        leads: Floats = picked[:, gold_count:] - endings[:, self._reference_of, self._term_steps]
        return leads

    def _read_on(
        self,
        model: Model,
        state: State,
        rows: Indices,
        contrasts: Indices,
        steps: range,
        leads: Floats,
    ) -> tuple[State, Indices]:
        """Adds these steps' log-probabilities to the contrasts' leads, with one wait for them all.

        Returns the last state, and the row in it of each contrast that has not ended.
        """
        tokens = self._arrays.tokens(contrasts, steps.start - 1)
        running = np.arange(len(contrasts))
        running_at = []
        log_probs = []
        for step in steps:
            state = advance(model, state, rows, tokens)
            tokens = self._arrays.tokens(contrasts[running], step)
            log_probs.append(next_word_log_probs(model, state, upload(tokens, self._device)))
            running_at.append(running)
            rows = np.flatnonzero(tokens != END)
            running = running[rows]
            tokens = tokens[rows]
            if not len(rows):
                break

        remaining = _on_host(torch.cat(log_probs))
        for scored in running_at:
            before = leads[:, scored]
            after = before + remaining[:, : len(scored)]
            # A beaten contrast may be read on for another trial's sake, and must stay beaten.
            leads[:, scored] = np.where(before < 0, before, after)
            remaining = remaining[:, len(scored) :]
        last_rows = np.zeros(len(contrasts), np.int64)
        last_rows[running] = rows
        return state, last_rows


def _on_host(values: Tensor) -> Floats:
    # Summed in fp64, equal log-probabilities give an exact tie in whatever order they are added.
    return download(values.float()).astype(np.float64)
