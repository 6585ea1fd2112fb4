"""Accuracy with subwords: is a reference likelier than each of its twins?

As for the small models, a twin is read only from where it leaves its reference, and only until it
has fallen below the reference's whole ending. But a step takes as long for a few rows as for
dozens, so a few twins are scored whole, in one pass.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from torch import Tensor

from trainable.corpus.prepared import Floats
from trainable.pretrained.examples import Example
from trainable.pretrained.kernels.attention import QuickAttention
from trainable.pretrained.kernels.softmax import picked
from trainable.pretrained.network import Network, Reading
from trainable.pretrained.writing import groups_of, reader_of
from trainable.training.packing import upload

TWINS_FOR_A_ROW = 5
"""About one in so many of a reference's twins is being read at a time."""
TOKENS_FOR_A_STEP = 50
"""On a CPU, a pass scores about so many in the time of one step."""
TWINS_FOR_A_READING = 4
"""So many whole twins share the work on their input. More would make long rows."""


class _Path(NamedTuple):
    """A reference or a twin, as far as it has been read."""

    example: int
    row: int
    rest: Sequence[int]
    lead: float | None = None
    """A twin's log-probability from its place so far, less that of the reference's whole ending."""


def wins(network: Network, examples: Sequence[Example], end: int, parts: int = 1) -> list[bool]:
    """For each, whether its target strictly beats all its twins."""
    won: dict[int, bool] = {}
    rows = [parts * (1 + len(each.twins) // TWINS_FOR_A_ROW) for each in examples]
    with network.predicting():
        for group in groups_of([each.source for each in examples], rows, network.device):
            own = [examples[at] for at in group]
            found = _whole_wins(network, own) if _are_few(own) else _stepped_wins(network, own, end)
            won |= zip(group, found, strict=True)
    return [won[at] for at in range(len(examples))]


def _are_few(examples: Sequence[Example]) -> bool:
    tokens = sum(len(each.target) * len(each.twins) for each in examples)
    return tokens <= TOKENS_FOR_A_STEP * max(len(each.target) for each in examples)


def _whole_wins(network: Network, examples: Sequence[Example]) -> list[bool]:
    pairs = zip(examples, _gold_endings(network, examples), strict=True)
    return [_beats_whole_twins(network, each, gold) for each, gold in pairs]


def _beats_whole_twins(network: Network, example: Example, gold: Floats) -> bool:
    twins = sorted(example.twins)
    for at in range(0, len(twins), TWINS_FOR_A_READING):
        texts = [example.as_twin(twin).target for twin in twins[at : at + TWINS_FOR_A_READING]]
        reading = Reading(example.source, texts, first=twins[at].place)
        if not all(ending[0] < gold[reading.first] for ending in _endings(network, [reading])):
            return False
    return True


def _stepped_wins(network: Network, examples: Sequence[Example], end: int) -> list[bool]:
    endings = _gold_endings(network, examples)
    last_places = [max(twin.place for twin in each.twins) for each in examples]

    reader, won = reader_of(network, [e.source for e in examples], end), [True] * len(examples)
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


def _gold_endings(network: Network, examples: Sequence[Example]) -> list[Floats]:
    readings = [Reading(each.source, [each.target]) for each in examples]
    endings: dict[int, Floats] = {}
    for part in network.parts_of(readings):
        endings |= zip(part, _endings(network, [readings[at] for at in part]), strict=True)
    return [endings[at] for at in range(len(examples))]


def _endings(network: Network, readings: Sequence[Reading]) -> list[Floats]:
    """For each text, its log-probability from every wanted place on."""
    texts = [text[each.first :] for each in readings for text in each.targets]
    words = [word for text in texts for word in text]
    with network.on_cpu(QuickAttention()):
        logits = network.logits(readings)
    found = _picked(logits, range(len(words)), words)
    return [own[::-1].cumsum()[::-1] for own in np.split(found, np.cumsum([*map(len, texts)])[:-1])]


def _picked(logits: Tensor, rows: Sequence[int], words: Sequence[int]) -> Floats:
    places = upload(np.array([rows, words], np.int64), logits.device)
    return picked(logits, *places)[0].cpu().double().numpy()
