"""A pretrained model writes a split's texts, in groups that fit the memory."""

from collections.abc import Sequence

import torch

from trainable.corpus.prepared import Split
from trainable.evaluation.decoding import Decoder
from trainable.metrics.text import Tokens
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Ids, Subwords

CPU_TOKENS_AT_ONCE = 8_192
GPU_TOKENS_AT_ONCE = 131_072
"""Of the inputs and the texts that are written together. Each takes tens of kilobytes."""


def groups_of(sources: Sequence[Ids], rows: Sequence[int], device: torch.device) -> list[list[int]]:
    """The places of those to take together: of like length, as their texts then tend to be.

    rows: how many each may come to have.
    """
    budget = CPU_TOKENS_AT_ONCE if device.type == "cpu" else GPU_TOKENS_AT_ONCE
    groups: list[list[int]] = []
    room = 0
    for at in sorted(range(len(sources)), key=lambda at: -len(sources[at])):
        if rows[at] > room:
            groups.append([])
            room = budget // max(len(sources[at]), 32)
        groups[-1].append(at)
        room -= rows[at]
    return groups


def write_split(
    network: Network, subwords: Subwords, decode: Decoder, split: Split, parts: int = 1
) -> list[Tokens]:
    """parts: takes so many times fewer at once."""
    sources = subwords.inputs(split, range(len(split.ids)))
    outputs = dict[int, Tokens]()
    rows = [decode.decoding.beam * parts] * len(sources)
    with network.predicting():
        for group in groups_of(sources, rows, network.device):
            reader = network.reader([sources[at] for at in group], subwords.end)
            outputs |= zip(group, decode(reader, split, group), strict=True)
    return [outputs[at] for at in range(len(sources))]
