"""Accuracy (section 3.3.1): is a reference likelier than every one-term substitution?

A substitution shares the reference's states up to the term, so only its ending is read. And
since each token lowers a log-likelihood, an ending is dropped as soon as it falls below the
reference's whole ending: it has lost, whatever follows.
"""

from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainable.contrasts.twins import Twins
from trainable.corpus.prepared import Floats, Indices
from trainable.corpus.vocabulary import END, Sentences
from trainable.evaluation.decoding import advance
from trainable.models.protocol import Model, State
from trainable.training.likelihood import each_row
from trainable.training.packing import as_text, pack, upload


class Contests:
    """The references that have a crucial term, among those of some consecutive inputs."""

    def __init__(
        self, sentences: Sentences, inputs: slice, twins: Twins, device: torch.device
    ) -> None:
        self._twins = twins
        self._device = device
        bounds = np.searchsorted(sentences.owners, [inputs.start, inputs.stop])
        self._entered = np.arange(*np.searchsorted(twins.sentences, bounds))
        self._contrasts, containing = twins.tokens(self._entered, 0), twins.sentences[self._entered]
        crucial, self._references = np.unique(containing, return_inverse=True)
        self.owners: Indices = sentences.owners[crucial] - inputs.start
        """Each reference's input, counted from the first of `inputs`."""
        if not len(crucial):
            return

        packing = pack(sentences.steps[crucial])
        places = sentences.starts[crucial][packing.spans] + packing.steps
        rows = self.owners[packing.spans]
        self._text = as_text(sentences.tokens[places], rows, packing.sizes, device)
        term_steps = twins.places[self._entered] - sentences.starts[containing] - 1
        self._forks = packing.places[self._references, term_steps]

        # Nothing before a reference's first term takes part in any comparison.
        first_steps = np.full(len(crucial), term_steps.max())
        np.minimum.at(first_steps, self._references, term_steps)
        scored = np.flatnonzero(packing.steps >= first_steps[packing.spans])
        self._scored = upload(scored, device)
        # Each scored token, and then each contrast in its term's place.
        picked_rows = np.append(np.arange(len(scored)), np.searchsorted(scored, self._forks))
        picked_words = np.append(sentences.tokens[places[scored] + 1], self._contrasts)
        self._picks = (upload(picked_rows, device), upload(picked_words, device))
        self._cells = (packing.spans[scored], packing.steps[scored])
        self._shape = packing.places.shape
        self._term_steps = term_steps

    def wins(self, model: Model, start: State) -> NDArray[np.bool_]:
        """For each reference, whether it strictly beats all its substitutions."""
        won = np.ones(len(self.owners), dtype=bool)
        if not len(won):
            return won
        state = model.read(start, self._text)
        picked = model.log_probs(state.take(self._scored), *self._picks)
        gold = np.zeros(self._shape)
        gold[self._cells], contrasts = np.split(_on_host(picked), [len(self._scored)])
        endings = gold[:, ::-1].cumsum(axis=1)[:, ::-1]

        # How far each substitution, as far as it has been read, is above the gold ending.
        lead = contrasts - endings[self._references, self._term_steps]
        references = self._references
        twins = self._entered
        rows = self._forks
        tokens = self._contrasts
        for step in count(1):
            unbeaten = ~(lead < 0)
            ended = tokens == END
            won[references[unbeaten & ended]] = False
            live = np.flatnonzero(unbeaten & ~ended & won[references])
            if not len(live):
                break
            state = advance(model, state, rows[live], tokens[live])
            references = references[live]
            twins = twins[live]
            rows = np.arange(len(live))
            tokens = self._twins.tokens(twins, step)
            lead = lead[live] + _on_host(each_row(model, state, upload(tokens, self._device)))
        return won


def _on_host(values: Tensor) -> Floats:
    # Summed in fp64, equal log-probabilities give an exact tie in whatever order they are added.
    return values.cpu().double().numpy()
