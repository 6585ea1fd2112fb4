"""Trying a model on a few tokens, to find the quickest ways that give what transformers gives."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainable.errors import is_out_of_memory
from trainable.model_folder import Unfit
from trainable.pretrained.layouts import ScoringRequest
from trainable.pretrained.loading import count_parameters, model_of
from trainable.pretrained.network import Network, ReaderClass
from trainable.pretrained.readers import (
    DecoderReader,
    EncoderDecoderReader,
    RecurrentReader,
    UncachedReader,
)
from trainable.pretrained.subwords import Ids
from trainable.settings import Lora, Precision
from trainable.training.device import own_generator

MOST_TRIED_PARAMETERS = 200_000_000
SHARING_FAMILIES = frozenset(
    "t5 mt5 gpt2 gpt_neox llama mistral phi3 gemma2 gemma3_text qwen2 qwen3".split()  # noqa: SIM905
)
"""Those whose sentences may share rows. The tests hold each to transformers on long texts.

A probe alone cannot show that it is right: what a model does to a long text, such as looking
through a window, it may not do to a short one.
"""
TOLERANCE = 1e-3
"""As a share of how far the log-probabilities spread, which in an untrained model is not far."""
PROBES = [
    ScoringRequest([5, 6, 7, 8, 9, 6, 5], [[8, 9, 5]]),
    ScoringRequest([7, 5], [[9, 6, 8], [9, 7]], first=1),
    ScoringRequest([6], [[5, 5, 7]]),
]
MODEL_ERRORS = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, AssertionError)
"""What models raise when they are given arguments that they were not written for."""


def network_for(
    folder: Path, lora: Lora, device: torch.device, precision: Precision, seed: int
) -> Network:
    """With LoRA it is the process's one frozen copy, whose earlier adapter is gone."""
    if not lora.rank:
        _frozen.cache_clear()
        return network_of(folder, device, precision)
    network = _frozen(folder, device, precision)
    with own_generator(seed, device):
        network.adapt(lora)
    return network


def require_fit(folder: Path) -> None:
    """Of a small model, by running it. A large one is left to the workers, which have the room."""
    if count_parameters(folder, Lora())[0] < MOST_TRIED_PARAMETERS:
        network_of(folder, torch.device("cpu"), "fp32")


def network_of(folder: Path, device: torch.device, precision: Precision) -> Network:
    network = Network(model_of(folder), UncachedReader)
    with network.predicting():
        expected = _expected_logits(network)
        scores = partial(network.logits, PROBES)
        if network.model.config.model_type in SHARING_FAMILIES:
            network.shared_up_to = getattr(network.model.config, "sliding_window", None) or math.inf
            if not _agrees(scores, expected):
                network.shared_up_to = 0
        if not (network.shared_up_to or _agrees(scores, expected)):
            raise Unfit(
                "it does not predict each token from just the input and the tokens before it, so "
                "it cannot be trained to write. Name a model such as T5 or GPT-2."
            )
        network.reader_class = _quickest_reader(network)
    network.move(device, precision)
    return network


_frozen = lru_cache(maxsize=1)(network_of)


def _expected_logits(network: Network) -> Tensor:
    """Those of the probes, from one sentence at a time."""
    found = []
    try:
        for source, targets, first in PROBES:
            found += [_plain_logits(network.model, source, target)[first:] for target in targets]
    except MODEL_ERRORS as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise Unfit(f"transformers cannot run it on a text ({cause}). Name another.") from error
    return torch.cat(found)


def _plain_logits(model: Any, source: Ids, target: Ids) -> Tensor:
    if model.config.is_encoder_decoder:
        text = torch.tensor([[model.generation_config.decoder_start_token_id, *target]])
        logits: Tensor = model(input_ids=torch.tensor([source]), decoder_input_ids=text).logits
    else:
        logits = model(input_ids=torch.tensor([source + target])).logits
    return logits[0, -len(target) - 1 : -1]


def _quickest_reader(network: Network) -> ReaderClass:
    expected = _read(network, UncachedReader)
    cached: list[ReaderClass] = [DecoderReader, RecurrentReader]
    for reader_class in [EncoderDecoderReader] if network.has_encoder else cached:
        if _agrees(partial(_read, network, reader_class), expected):
            return reader_class
    return UncachedReader


def _read(network: Network, reader_class: ReaderClass) -> Tensor:
    """The logits of three steps, in which inputs are padded, and texts branch and end."""
    reader = reader_class(network, [each.source for each in PROBES], 0)
    first = reader.start()
    second = reader.step(np.array([2, 0, 2, 1]), np.array([8, 9, 5, 6]))
    third = reader.step(np.array([3, 2]), np.array([7, 5]))
    return torch.cat([first, second, third])


def _agrees(compute: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        found = compute()
    except MODEL_ERRORS as error:
        if is_out_of_memory(error):
            raise
        return False
    if found.shape != expected.shape:
        return False
    expected = expected.log_softmax(1)
    spread = expected.quantile(0.9, 1) - expected.quantile(0.1, 1)
    return found.log_softmax(1).allclose(expected, rtol=0, atol=TOLERANCE * spread.mean().item())
