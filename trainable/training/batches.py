"""An epoch's batches: gold sentences with their contrasts, and the pairs of SENT's update."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.contrasts.arrays import ContrastArrays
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


class SentencePairs(NamedTuple):
    """Pairs of a gold and a contrastive sentence, which share a prefix and have an ending each.

    The endings are numbered 0 to 2 × pairs: the gold ones first, then the contrastive ones. A pair
    whose terms are PADDING counts for nothing.
    """

    inputs: Inputs
    prefixes: Text
    fork_rows: Tensor  # (2 × pairs,) the token of `prefixes` that each ending follows
    terms: Tensor  # (2 × pairs,) each ending's first token
    endings: Text
    targets: Tensor  # (ending tokens,)


def gold_batch(
    inputs: Inputs,
    sentences: Sentences,
    chosen: Indices,
    contrasts: ContrastArrays,
    *,
    bucketed: bool = False,
) -> Batch:
    """inputs: a row for each chosen sentence."""
    device = inputs.hours.device
    packing = pack(sentences.steps[chosen], bucketed=bucketed)
    places = sentences.starts[chosen][packing.spans] + packing.steps
    text = as_text(
        sentences.tokens[places], packing.spans, packing.sizes, device, bucketed=bucketed
    )
    targets = np.where(packing.is_padding, PADDING, sentences.tokens[places + 1])

    differences = contrasts.first_differences
    target_places = np.where(packing.is_padding, -1, places + 1)
    positions, pairs = matches(target_places, differences.places)
    words = differences.tokens[pairs]
    is_used = differences.is_used.take(pairs, axis=1)
    if bucketed:
        spare = max(FEWEST_PAIRS, 1 << len(words).bit_length()) - len(words)
        positions = np.pad(positions, (0, spare))
        words = np.pad(words, (0, spare), constant_values=PADDING)
        is_used = np.pad(is_used, ((0, 0), (0, spare)))
    return Batch(
        inputs,
        text,
        upload(targets, device),
        upload(positions, device),
        upload(words, device),
        upload(is_used, device),
    )


def sentence_pairs(
    inputs: Inputs,
    sentences: Sentences,
    contrasts: ContrastArrays,
    chosen: Indices,
    *,
    bucketed: bool = False,
) -> SentencePairs:
    """inputs: a row for each chosen contrast, and then any spare rows, which count for nothing."""
    device = inputs.hours.device
    rows = len(inputs.hours)
    is_spare = np.tile(np.arange(rows) >= len(chosen), 2)
    chosen = np.resize(chosen, rows)
    gold = contrasts.sentences[chosen]
    places = contrasts.places[chosen]

    prefix_lengths = places - sentences.starts[gold]
    prefix = pack(prefix_lengths, bucketed=bucketed)
    prefix_tokens = sentences.tokens[sentences.starts[gold][prefix.spans] + prefix.steps]
    fork_rows = np.tile(prefix.places[np.arange(rows), prefix_lengths - 1], 2)

    def token_of(endings: Indices, steps: Indices) -> Indices:
        """For each of these endings, its token so many steps after its first."""
        pairs = endings % rows
        is_contrast = endings >= rows
        contrast_tokens = contrasts.tokens(chosen[pairs], np.where(is_contrast, steps, 0))
        gold_tokens = sentences.tokens[places[pairs] + np.where(is_contrast, 0, steps)]
        return np.where(is_contrast, contrast_tokens, gold_tokens)

    first_tokens = token_of(np.arange(2 * rows), np.zeros(2 * rows, np.int64))
    terms = np.where(is_spare, PADDING, first_tokens)
    # An ending is read up to its END, so one that starts with END is not read at all.
    lengths = np.concatenate([sentences.steps[gold] - prefix_lengths, contrasts.steps[chosen] - 1])
    ending = pack(lengths, bucketed=bucketed)
    steps = np.maximum(ending.steps, 0)
    ending_tokens = np.where(steps == 0, terms[ending.spans], token_of(ending.spans, steps))
    targets = np.where(ending.is_padding, PADDING, token_of(ending.spans, ending.steps + 1))
    return SentencePairs(
        inputs,
        as_text(prefix_tokens, prefix.spans, prefix.sizes, device, bucketed=bucketed),
        upload(fork_rows, device),
        upload(terms, device),
        as_text(ending_tokens, ending.spans, ending.sizes, device, bucketed=bucketed),
        upload(targets, device),
    )


class _Drawn(NamedTuple):
    """The sentences or the contrasts of one update, with their inputs."""

    inputs: Inputs
    chosen: Indices

    def parts(self, count: int) -> Iterator["_Drawn"]:
        features, hours, dropout = self.inputs
        assert dropout is not None
        for part in parts_of(len(self.chosen), count):
            yield _Drawn(Inputs(features[part], hours[part], dropout[part]), self.chosen[part])


class Batcher:
    """Keeps the training split on the device, and cuts it into each epoch's updates."""

    def __init__(
        self,
        trial: Trial,
        split: Encoded,
        contrasts: ContrastArrays,
        device: torch.device,
        *,
        second_update: bool,
        bucketed: bool,
    ) -> None:
        """bucketed: pad the updates to a few shapes, as CUDA graphs need."""
        self._trial = trial
        self._sentences = split.sentences
        self._contrasts = contrasts
        self._device = device
        self._second_update = second_update
        self._bucketed = bucketed
        self._table = InputTable(split.inputs, device)
        self._owners = input_owners(trial, split.sentences.owners)
        # Sentence s has the contrasts from _bounds[s] up to _bounds[s + 1].
        self._bounds = np.searchsorted(contrasts.sentences, np.arange(len(self._owners) + 1))

    def epoch(self, epoch: int) -> Iterator[tuple[Batch, SentencePairs | None]]:
        """Each batch, with the pairs of SENT's second update if there is to be one."""
        for gold, pairs in self._draws(epoch):
            yield self._batch(gold), None if pairs is None else self._pairs(pairs)

    def in_parts(
        self, epoch: int, parts: int
    ) -> Iterator[tuple[list[Batch], list[SentencePairs] | None]]:
        """The updates of `epoch`, each cut into at most so many parts."""
        for gold, pairs in self._draws(epoch):
            batches = [self._batch(part) for part in gold.parts(parts)]
            if pairs is None:
                yield batches, None
            else:
                yield batches, [self._pairs(part) for part in pairs.parts(parts)]

    def _batch(self, drawn: _Drawn) -> Batch:
        return gold_batch(
            drawn.inputs, self._sentences, drawn.chosen, self._contrasts, bucketed=self._bucketed
        )

    def _pairs(self, drawn: _Drawn) -> SentencePairs:
        return sentence_pairs(
            drawn.inputs, self._sentences, self._contrasts, drawn.chosen, bucketed=self._bucketed
        )

    def _draws(self, epoch: int) -> Iterator[tuple[_Drawn, _Drawn | None]]:
        dropout_stream = random_stream(self._trial.seed, epoch, "dropout")
        pair_stream = random_stream(self._trial.seed, epoch, "sent")
        for chosen in batches_of(self._trial, len(self._owners), epoch):
            gold = _Drawn(self._inputs(chosen, dropout_stream, len(chosen)), chosen)
            pairs = self._draw_pairs(chosen, pair_stream) if self._second_update else None
            yield gold, pairs

    def _draw_pairs(self, batch: Indices, random: np.random.Generator) -> _Drawn | None:
        """One contrast from each sentence that has any, for at most half a batch of sentences."""
        with_contrasts = batch[self._bounds[batch + 1] > self._bounds[batch]]
        most = max(1, self._trial.train.batch_size // 2)
        sentences = random.permutation(with_contrasts)[:most]
        if not len(sentences):
            return None
        contrasts = random.integers(self._bounds[sentences], self._bounds[sentences + 1])
        rows = most if self._bucketed else len(sentences)
        return _Drawn(self._inputs(sentences, random, rows), contrasts)

    def _inputs(self, chosen: Indices, random: np.random.Generator, rows: int) -> Inputs:
        """The chosen sentences' inputs and dropout masks, repeated if need be to fill the rows."""
        settings = self._trial.model
        is_kept = random.random((len(chosen), settings.hidden), np.float32) >= settings.dropout
        mask = np.resize(is_kept, (rows, settings.hidden)) / np.float32(1 - settings.dropout)
        inputs = self._table.take(np.resize(self._owners[chosen], rows))
        return inputs._replace(dropout=upload(mask, self._device))
