"""Accuracy with subwords: is a reference likelier than each of its twins?

As for the small models, a twin is read only from where it leaves its reference, and only until it
has fallen below the reference's whole ending.
"""

from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from torch import Tensor

from trainable.corpus.prepared import Floats
from trainable.pretrained.examples import EncodedExample
from trainable.pretrained.generation import groups_of
from trainable.pretrained.kernels.attention import QuickAttention
from trainable.pretrained.kernels.softmax import picked
from trainable.pretrained.layouts import ScoringRequest
from trainable.pretrained.network import Network
from trainable.training.packing import upload

TWINS_FOR_A_ROW = 5
"""About one in so many of a reference's twins is being read at a time."""


class _Path(NamedTuple):
    """A reference or a twin, as far as it has been read."""

    example: int
    row: int
    rest: Sequence[int]
    lead: float | None = None
    """A twin's log-probability from its place so far, less that of the reference's whole ending."""


def wins(
    network: Network, examples: Sequence[EncodedExample], end: int, parts: int = 1
) -> list[bool]:
    """For each, whether its target strictly beats all its twins."""
    won: dict[int, bool] = {}
    rows = [parts * (1 + len(each.twins) // TWINS_FOR_A_ROW) for each in examples]
    with network.predicting():
        for group in groups_of([each.source for each in examples], rows, network.device):
            found = _wins_of_group(network, [examples[at] for at in group], end)
            won |= zip(group, found, strict=True)
    return [won[at] for at in range(len(examples))]


def _wins_of_group(network: Network, examples: Sequence[EncodedExample], end: int) -> list[bool]:
    endings = _gold_endings(network, examples)
    last_places = [max(twin.place for twin in each.twins) for each in examples]

    reader = network.reader([each.source for each in examples], end)
    won = [True] * len(examples)
    paths = [_Path(at, at, each.target) for at, each in enumerate(examples)]
    logits = reader.start()
    for step in count():
        paths += [
            _Path(at, row, twin.ending, -endings[at][step])
            for at, row, _, lead in paths
            for twin in examples[at].twins
            if lead is None and twin.place == step
        ]
        gains = _picked(logits, [path.row for path in paths], [path.rest[0] for path in paths])
        going = []
        for path, gain in zip(paths, gains, strict=True):
            if path.lead is None:
                if step < last_places[path.example]:
                    going.append(path)
            elif not path.lead + gain < 0:
                won[path.example] &= len(path.rest) > 1
                going.append(path._replace(lead=path.lead + gain))
        if not (going := [path for path in going if won[path.example]]):
            break
        # Twins that have been alike so far share a row.
        moves = [(path.row, path.rest[0]) for path in going]
        distinct, rows = np.unique(moves, axis=0, return_inverse=True)
        logits = reader.step(distinct[:, 0], distinct[:, 1])
        paths = [
            path._replace(row=row, rest=path.rest[1:])
            for path, row in zip(going, rows.ravel().tolist(), strict=True)
        ]
    return won


def _gold_endings(network: Network, examples: Sequence[EncodedExample]) -> list[Floats]:
    """For each reference, its log-probability from every place on."""
    requests = [ScoringRequest(each.source, [each.target]) for each in examples]
    endings: dict[int, Floats] = {}
    for part in network.parts_of(requests):
        texts = [examples[at].target for at in part]
        words = list(chain(*texts))
        with network.on_cpu(QuickAttention()):
            logits = network.logits([requests[at] for at in part])
        found = _picked(logits, range(len(words)), words)
        starts = np.cumsum([len(text) for text in texts])[:-1]
        for at, own in zip(part, np.split(found, starts), strict=True):
            endings[at] = own[::-1].cumsum()[::-1]
    return [endings[at] for at in range(len(examples))]


def _picked(logits: Tensor, rows: Sequence[int], words: Sequence[int]) -> Floats:
    places = upload(np.array([rows, words], np.int64), logits.device)
    return picked(logits, *places)[0].cpu().double().numpy()
