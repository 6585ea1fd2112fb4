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
from trainable.models.protocol import Model, State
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
        self._first_tokens = contrasts.tokens(self._contrasts, 0)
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
        picked_words = np.append(sentences.tokens[places[scored] + 1], self._first_tokens)
        self._picked_rows = upload(picked_rows, device)
        self._picked_words = upload(picked_words, device)

    def wins(self, model: Model, start: State) -> NDArray[np.bool_]:
        """For each reference, whether it is strictly likelier than all its contrasts."""
        won = np.ones(len(self.owners), dtype=bool)
        if not len(won):
            return won
        state = model.read(start, self._text)
        leads = self._first_leads(model, state)
        references = self._reference_of
        contrasts = self._contrasts
        rows = self._fork_rows
        tokens = self._first_tokens
        for step in count(1):
            is_unbeaten = ~(leads < 0)  # A NaN is not beaten.
            has_ended = tokens == END
            won[references[is_unbeaten & has_ended]] = False
            live = np.flatnonzero(is_unbeaten & ~has_ended & won[references])
            if not len(live):
                break
            state = advance(model, state, rows[live], tokens[live])
            references = references[live]
            contrasts = contrasts[live]
            rows = np.arange(len(live))
            tokens = self._arrays.tokens(contrasts, step)
            log_probs = next_word_log_probs(model, state, upload(tokens, self._device))
            leads = leads[live] + _on_host(log_probs)
        return won

    def _first_leads(self, model: Model, state: State) -> Floats:
        """Each contrast's first log-probability, less that of its reference's whole ending."""
        scored = state.take(self._scored_rows)
        picked = _on_host(model.log_probs(scored, self._picked_rows, self._picked_words))
        gold_count = len(self._scored_rows)
        gold = np.zeros(self._table_shape)  # (references, steps)
        gold[self._scored_cells] = picked[:gold_count]
        endings = gold[:, ::-1].cumsum(axis=1)[:, ::-1]
        leads: Floats = picked[gold_count:] - endings[self._reference_of, self._term_steps]
        return leads


def _on_host(values: Tensor) -> Floats:
    # Summed in fp64, equal log-probabilities give an exact tie in whatever order they are added.
    return values.cpu().double().numpy()
