"""Generating a split's texts with a pretrained model, in batches that fit the memory."""

from collections.abc import Sequence

import torch

from trainable.corpus.prepared import Split
from trainable.evaluation.decoding import Decoder
from trainable.metrics.text import Tokens
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Ids, Subwords

CPU_TOKENS_AT_ONCE = 8_192
GPU_TOKENS_AT_ONCE = 131_072
"""The input tokens of one batch, counted once for each row. Each takes tens of kilobytes."""
FEWEST_TOKENS = 32
"""A shorter input counts as this long, since its text takes memory too."""


def length_batches(
    sources: Sequence[Ids], rows: Sequence[int], device: torch.device
) -> list[list[int]]:
    """The sources' indices, in batches of like length, since their texts then tend to be too.

    rows: how many rows each source may come to have, as in a beam.
    """
    budget = CPU_TOKENS_AT_ONCE if device.type == "cpu" else GPU_TOKENS_AT_ONCE
    batches: list[list[int]] = []
    free_rows = 0
    for index in sorted(range(len(sources)), key=lambda index: -len(sources[index])):
        if rows[index] > free_rows:
            batches.append([])
            free_rows = budget // max(len(sources[index]), FEWEST_TOKENS)
        batches[-1].append(index)
        free_rows -= rows[index]
    return batches


def generate_split(
    network: Network, subwords: Subwords, decode: Decoder, split: Split, parts: int = 1
) -> list[Tokens]:
    """A text for each input. parts: makes the batches so many times smaller."""
    sources = subwords.inputs(split, range(len(split.ids)))
    rows = [decode.decoding.beam * parts] * len(sources)
    outputs: dict[int, Tokens] = {}
    with network.inference():
        for batch in length_batches(sources, rows, network.device):
            decoder = network.step_decoder([sources[index] for index in batch], subwords.end)
            outputs |= zip(batch, decode(decoder, split, batch), strict=True)
    return [outputs[index] for index in range(len(sources))]
