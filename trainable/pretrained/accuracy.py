"""Accuracy with subwords: is a reference likelier than each of its contrasts?

As for the small models, a contrast is read only from where it differs from its reference, and only
until it has fallen below the reference's whole ending.
"""

from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Floats
from trainable.pretrained.examples import EncodedExample
from trainable.pretrained.generation import length_batches
from trainable.pretrained.layouts import LikelihoodRequest
from trainable.pretrained.network import Network
from trainable.pretrained.shared_prefix import shared_prefix
from trainable.training.packing import upload

CONTRASTS_PER_ROW = 5
"""About one in so many of a reference's contrasts is being read at a time."""


class _Cursor(NamedTuple):
    """A reference or a contrast, as far as it has been read."""

    example: int
    row: int
    """In the last logits."""
    unread: Sequence[int]
    lead: float | None = None
    """A contrast's log-probability so far, less that of the reference's whole ending.

    None for a reference.
    """


def wins(
    network: Network, examples: Sequence[EncodedExample], end: int, parts: int = 1
) -> list[bool]:
    """For each example, whether its target is strictly likelier than all its contrasts.

    parts: makes the batches so many times smaller.
    """
    won: dict[int, bool] = {}
    sources = [example.source for example in examples]
    rows = [1 + len(example.contrasts) // CONTRASTS_PER_ROW for example in examples]
    with network.inference(), shared_prefix(network, sources) as shared:
        sources = [source[shared:] for source in sources]
        examples = [example._replace(source=example.source[shared:]) for example in examples]
        for batch in length_batches(sources, rows, network.decoded_tokens(), parts):
            found = _wins_of_batch(network, [examples[index] for index in batch], end)
            won |= zip(batch, found, strict=True)
    return [won[index] for index in range(len(examples))]


def _wins_of_batch(network: Network, examples: Sequence[EncodedExample], end: int) -> list[bool]:
    gold_endings = _gold_endings(network, examples)
    last_places = [example.last_place for example in examples]
    won = [True] * len(examples)
    cursors = [_Cursor(index, index, example.target) for index, example in enumerate(examples)]
    decoder = network.step_decoder([example.source for example in examples], end)
    logits = decoder.start()
    for step in count():
        cursors += _starting_contrasts(cursors, examples, gold_endings, step)
        next_tokens = [cursor.unread[0] for cursor in cursors]
        log_probs = _log_probs(logits, [cursor.row for cursor in cursors], next_tokens)

        live = []
        for cursor, log_prob in zip(cursors, log_probs, strict=True):
            if cursor.lead is None:
                # A reference is read only so that its later contrasts can branch off it.
                if step < last_places[cursor.example]:
                    live.append(cursor)
            elif not cursor.lead + log_prob < 0:  # A NaN is not beaten.
                if len(cursor.unread) == 1:
                    won[cursor.example] = False
                live.append(cursor._replace(lead=cursor.lead + log_prob))
        live = [cursor for cursor in live if won[cursor.example]]
        if not live:
            break

        # Contrasts that have been alike so far share a row.
        moves = [(cursor.row, cursor.unread[0]) for cursor in live]
        distinct, rows = np.unique(moves, axis=0, return_inverse=True)
        logits = decoder.step(distinct[:, 0], distinct[:, 1])
        cursors = []
        for cursor, row in zip(live, rows.ravel().tolist(), strict=True):
            cursors.append(cursor._replace(row=row, unread=cursor.unread[1:]))
    return won


def _starting_contrasts(
    cursors: Sequence[_Cursor],
    examples: Sequence[EncodedExample],
    gold_endings: Sequence[Floats],
    step: int,
) -> list[_Cursor]:
    """A cursor for each contrast that first differs from its reference at this step."""
    starting = []
    for cursor in cursors:
        if cursor.lead is not None:
            continue
        for contrast in examples[cursor.example].contrasts:
            if contrast.place == step:
                lead = -gold_endings[cursor.example][step]
                starting.append(_Cursor(cursor.example, cursor.row, contrast.ending, lead))
    return starting


def _gold_endings(network: Network, examples: Sequence[EncodedExample]) -> list[Floats]:
    """For each reference and each place in it, the log-probability of all from that place on."""
    requests = [LikelihoodRequest(example.source, [example.target]) for example in examples]
    endings: dict[int, Floats] = {}
    for part in network.parts_of(requests):
        targets = [examples[index].target for index in part]
        tokens = list(chain.from_iterable(targets))
        logits = network.logits([requests[index] for index in part])
        log_probs = _log_probs(logits, range(len(tokens)), tokens)
        starts = np.cumsum([len(target) for target in targets])[:-1]
        for index, own in zip(part, np.split(log_probs, starts), strict=True):
            endings[index] = own[::-1].cumsum()[::-1]
    return [endings[index] for index in range(len(examples))]


def _log_probs(logits: Tensor, rows: Sequence[int], tokens: Sequence[int]) -> Floats:
    picked_rows, picked_tokens = upload(np.array([rows, tokens], np.int64), logits.device)
    picked = logits.log_softmax(1, dtype=torch.float32)[picked_rows, picked_tokens]
    return picked.cpu().double().numpy()
