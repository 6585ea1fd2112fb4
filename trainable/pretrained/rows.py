"""Texts laid end to end in a few rows, and the attention masks that keep them apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.training.packing import upload

ROW_TOKENS = 256
"""About so many share a row. Longer rows have less padding, but their attention costs more."""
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


def spread(sizes: Sequence[Sequence[int]]) -> list[list[int]]:
    """Which items go into each row. The largest go first, each to the row with the most room.

    sizes: of each item, in every table that has these rows, such as an encoder's and a decoder's.

    >>> spread([(200, 9), (9, 200), (99, 9), (9, 99)])
    [[0, 3], [1, 2]]
    """
    needs = np.array(sizes)
    count = min(max(1, needs.sum() // ROW_TOKENS), len(needs))
    rows: list[list[int]] = [[] for _ in range(count)]
    filled = np.zeros((count, needs.shape[1]), np.int64)
    for item in np.argsort(-needs.sum(1), kind="stable").tolist():
        row = np.argmin(filled @ needs[item])
        rows[row].append(item)
        filled[row] += needs[item]
    return rows


def lay_out(
    rows: Sequence[Sequence[Piece]], device: torch.device
) -> tuple[Rows, dict[int, Indices]]:
    """And by its number, the places of each piece's tokens in the rows, end to end."""
    width = max(sum(len(piece.tokens) for piece in row) for row in rows)
    table, places = np.zeros((len(Rows._fields), len(rows) * width), np.int64), {}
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
    numbers, inputs = queries.numbers[:, :, None], queries.inputs[:, :, None]
    seen = keys.numbers[:, None]
    sees = (seen == numbers) | (seen == inputs) | (numbers == NO_PIECE)
    return torch.where(sees.tril() if causal else sees, 0.0, -math.inf)[:, None]
