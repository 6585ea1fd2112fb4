"""Texts laid end to end in a few rows, and the attention masks that keep them apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.training.packing import upload

NO_PIECE = -1


class Piece(NamedTuple):
    """An input, or a text that is written for one."""

    tokens: Sequence[int]
    number: int
    input: int
    """The number of the input that it reads. An input reads itself."""
    start: int = 0
    """The position of its first token."""


class Rows(NamedTuple):
    """Each is (rows, width), and has its piece's value in the place of every token."""

    tokens: Tensor
    numbers: Tensor
    inputs: Tensor
    positions: Tensor


def spread(sizes: Sequence[int], count: int) -> list[list[int]]:
    """Into at most so many groups of like size. The largest go first, each to the smallest group.

    >>> spread([100, 200, 150, 90], 2)
    [[1, 3], [2, 0]]
    """
    groups: list[list[int]] = [[] for _ in range(min(count, len(sizes)))]
    for item in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        min(groups, key=lambda group: sum(sizes[each] for each in group)).append(item)
    return groups


def lay_out(
    rows: Sequence[Sequence[Piece]], device: torch.device
) -> tuple[Rows, dict[int, Indices]]:
    """And by its number, the places of each piece's tokens in the rows, end to end."""
    width = max(sum(len(piece.tokens) for piece in row) for row in rows)
    table = np.zeros((len(Rows._fields), len(rows) * width), np.int64)
    places = {}
    tokens, numbers, inputs, positions = table
    numbers[:] = NO_PIECE
    for index, row in enumerate(rows):
        first = index * width
        for piece in row:
            steps = np.arange(len(piece.tokens))
            places[piece.number] = own = first + steps
            tokens[own], numbers[own], inputs[own] = piece.tokens, piece.number, piece.input
            positions[own] = piece.start + steps
            first += len(steps)
    return Rows(*upload(table.reshape(-1, len(rows), width), device)), places


def mask(queries: Rows, keys: Rows, *, causal: bool = False) -> Tensor:
    """(rows, 1, queries, keys), to be added. Padding sees all, as to see nothing gives NaN."""
    numbers = queries.numbers[:, :, None]
    inputs = queries.inputs[:, :, None]
    seen = keys.numbers[:, None]
    sees = (seen == numbers) | (seen == inputs) | (numbers == NO_PIECE)
    return torch.where(sees.tril() if causal else sees, 0.0, -math.inf)[:, None]
