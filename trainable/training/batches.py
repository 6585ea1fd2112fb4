"""An epoch's batches: gold sentences with their contrasts, and the pairs of SENT's update."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.contrasts.twins import Twins
from trainable.corpus.prepared import Indices
from trainable.corpus.vocabulary import PADDING, Encoded, Sentences
from trainable.models.protocol import Inputs, Text
from trainable.settings import Trial, random_stream
from trainable.training.packing import InputTable, as_text, matches, pack, upload
from trainable.training.schedule import batches_of, input_owners, parts_of

FEWEST_PAIRS = 128
"""In a bucketed batch the pairs are padded to a power of two, and to at least this many."""


class Batch(NamedTuple):
    """Gold sentences, with every (crucial position, contrast) pair in them.

    A target or a contrast that is PADDING counts for nothing.
    """

    inputs: Inputs
    text: Text
    targets: Tensor  # (tokens,)
    positions: Tensor  # (pairs,) in `targets`
    contrasts: Tensor  # (pairs,)
    is_used: Tensor  # (trials, pairs) whether a trial's own rules have the pair


class Forks(NamedTuple):
    """Pairs of a sentence and its contrastive twin, which share all before they first differ.

    The endings are numbered 0 to 2 × pairs: the gold ones first, then their twins. A pair whose
    terms are PADDING counts for nothing.
    """

    inputs: Inputs
    prefixes: Text
    fork_rows: Tensor  # (2 × pairs,) where in `prefixes` each ending leaves
    terms: Tensor  # (2 × pairs,) each ending's first token
    endings: Text
    targets: Tensor  # (ending tokens,)


def gold_batch(
    inputs: Inputs, sentences: Sentences, chosen: Indices, twins: Twins, *, bucketed: bool = False
) -> Batch:
    """inputs: a row for each chosen sentence."""
    device = inputs.hours.device
    rivals = twins.rivals
    packing = pack(sentences.steps[chosen], bucketed=bucketed)
    places = sentences.starts[chosen][packing.spans] + packing.steps
    tokens = sentences.tokens[places]
    text = as_text(tokens, packing.spans, packing.sizes, device, bucketed=bucketed)
    targets = np.where(packing.is_padding, PADDING, sentences.tokens[places + 1])
    positions, pairs = matches(np.where(packing.is_padding, -1, places + 1), rivals.places)
    words = rivals.tokens[pairs]
    is_used = rivals.is_used.take(pairs, axis=1)
    if bucketed:
        spare = (0, max(FEWEST_PAIRS, 1 << len(words).bit_length()) - len(words))
        positions = np.pad(positions, spare)
        words = np.pad(words, spare, constant_values=PADDING)
        is_used = np.pad(is_used, ((0, 0), spare))
    arrays = (targets, positions, words, is_used)
    return Batch(inputs, text, *(upload(array, device) for array in arrays))


def forks(
    inputs: Inputs, sentences: Sentences, twins: Twins, chosen: Indices, *, bucketed: bool = False
) -> Forks:
    """inputs: a row for each chosen twin, and then any spare rows, which count for nothing."""
    device = inputs.hours.device
    tokens = sentences.tokens
    rows = len(inputs.hours)
    is_spare = np.tile(np.arange(rows) >= len(chosen), 2)
    chosen = np.resize(chosen, rows)
    gold = twins.sentences[chosen]
    places = twins.places[chosen]
    shared = places - sentences.starts[gold]
    prefix = pack(shared, bucketed=bucketed)
    prefix_tokens = tokens[sentences.starts[gold][prefix.spans] + prefix.steps]
    fork_rows = np.tile(prefix.places[np.arange(rows), shared - 1], 2)

    def token(endings: Indices, steps: Indices) -> Indices:
        pairs = endings % rows
        is_twin = endings >= rows
        return np.where(
            is_twin,
            twins.tokens(chosen[pairs], np.where(is_twin, steps, 0)),
            tokens[places[pairs] + np.where(is_twin, 0, steps)],
        )

    terms = np.where(is_spare, PADDING, token(np.arange(2 * rows), np.zeros(2 * rows, np.int64)))
    # An ending is read up to its END, so one that starts with END is not read at all.
    lengths = np.concatenate([sentences.steps[gold] - shared, twins.steps[chosen] - 1])
    ending = pack(lengths, bucketed=bucketed)
    steps = np.maximum(ending.steps, 0)
    ending_tokens = np.where(steps == 0, terms[ending.spans], token(ending.spans, steps))
    targets = np.where(ending.is_padding, PADDING, token(ending.spans, ending.steps + 1))
    return Forks(
        inputs,
        as_text(prefix_tokens, prefix.spans, prefix.sizes, device, bucketed=bucketed),
        upload(fork_rows, device),
        upload(terms, device),
        as_text(ending_tokens, ending.spans, ending.sizes, device, bucketed=bucketed),
        upload(targets, device),
    )


class _Drawn(NamedTuple):
    """Sentences or twins, with their inputs."""

    inputs: Inputs
    chosen: Indices

    def parts(self, count: int) -> Iterator["_Drawn"]:
        features, hours, dropout = self.inputs
        assert dropout is not None
        for part in parts_of(len(self.chosen), count):
            yield _Drawn(Inputs(features[part], hours[part], dropout[part]), self.chosen[part])


class Batcher:
    """The training split, kept on the device, as the updates of each epoch."""

    def __init__(
        self,
        trial: Trial,
        split: Encoded,
        twins: Twins,
        device: torch.device,
        *,
        second_update: bool,
        bucketed: bool,
    ) -> None:
        """bucketed: pad the updates to a few shapes, as CUDA graphs need."""
        self._second_update = second_update
        self._bucketed = bucketed
        sentences = split.sentences
        self._trial = trial
        self._sentences = sentences
        self._twins = twins
        self._table = InputTable(split.inputs, device)
        self._device = device
        self._owners = input_owners(trial, sentences.owners)

        # Sentence s has the twins from _first_pair[s] up to _first_pair[s + 1].
        self._first_pair = np.searchsorted(twins.sentences, np.arange(len(sentences.starts) + 1))

    def epoch(self, epoch: int) -> Iterator[tuple[Batch, Forks | None]]:
        """Each batch, with the pairs of SENT's second update if there is to be one."""
        for gold, pairs in self._draws(epoch):
            yield self._batch(gold), pairs and self._forks(pairs)

    def in_parts(self, epoch: int, parts: int) -> Iterator[tuple[list[Batch], list[Forks] | None]]:
        """The same updates, each cut into at most so many parts."""
        for gold, pairs in self._draws(epoch):
            batches = list(map(self._batch, gold.parts(parts)))
            yield batches, pairs and list(map(self._forks, pairs.parts(parts)))

    def _batch(self, drawn: _Drawn) -> Batch:
        inputs, chosen = drawn
        return gold_batch(inputs, self._sentences, chosen, self._twins, bucketed=self._bucketed)

    def _forks(self, drawn: _Drawn) -> Forks:
        inputs, chosen = drawn
        return forks(inputs, self._sentences, self._twins, chosen, bucketed=self._bucketed)

    def _draws(self, epoch: int) -> Iterator[tuple[_Drawn, _Drawn | None]]:
        dropout, draws = (
            random_stream(self._trial.seed, epoch, purpose) for purpose in ("dropout", "sent")
        )
        for chosen in batches_of(self._trial, len(self._owners), epoch):
            gold = _Drawn(self._inputs(chosen, dropout, len(chosen)), chosen)
            yield gold, self._draw_pairs(chosen, draws) if self._second_update else None

    def _draw_pairs(self, batch: Indices, random: np.random.Generator) -> _Drawn | None:
        """One pair from each sentence that has any, for at most half a batch of sentences."""
        crucial = batch[self._first_pair[batch + 1] > self._first_pair[batch]]
        most = max(1, self._trial.train.batch_size // 2)
        chosen = random.permutation(crucial)[:most]
        if not len(chosen):
            return None
        pairs = random.integers(self._first_pair[chosen], self._first_pair[chosen + 1])
        return _Drawn(self._inputs(chosen, random, most if self._bucketed else len(chosen)), pairs)

    def _inputs(self, chosen: Indices, random: np.random.Generator, count: int) -> Inputs:
        """The chosen sentences' inputs, repeated if need be to make `count` rows."""
        device = self._device
        settings = self._trial.model
        kept = random.random((len(chosen), settings.hidden), np.float32) >= settings.dropout
        mask = upload(
            np.resize(kept, (count, settings.hidden)) / np.float32(1 - settings.dropout), device
        )
        return self._table.take(np.resize(self._owners[chosen], count))._replace(dropout=mask)
