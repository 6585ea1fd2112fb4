"""Trying a model on a few tokens, to find the quickest ways that give what transformers gives."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainable.errors import is_out_of_memory
from trainable.model_folder import Unfit, first_line
from trainable.pretrained.layouts import LikelihoodRequest
from trainable.pretrained.loading import (
    computing_in_fp32,
    count_parameters,
    frozen_model_of,
    model_of,
)
from trainable.pretrained.network import DecoderClass, Network
from trainable.pretrained.step_decoders import (
    CachedDecoder,
    CausalDecoder,
    RecurrentDecoder,
    Seq2SeqDecoder,
    UncachedDecoder,
)
from trainable.pretrained.subwords import Ids
from trainable.settings import Lora, Precision
from trainable.training.device import DTYPES, own_generator, release_memory

MOST_TRIED_PARAMETERS = 200_000_000
PACKING_FAMILIES = (
    "t5",
    "mt5",
    "gpt2",
    "gpt_neox",
    "llama",
    "mistral",
    "phi3",
    "gemma2",
    "gemma3_text",
    "qwen2",
    "qwen3",
)
"""The model types whose batches may be packed. The tests hold each to transformers on long texts.

A probe alone cannot show that packing is right: what a model does to a long text, such as looking
through a window, it may not do to a short one.
"""
TOLERANCE = 1e-3
"""As a share of how far the log-probabilities spread, which in an untrained model is not far."""
PROBES = [
    LikelihoodRequest([5, 6, 7, 8, 9, 6, 5], [[8, 9, 5]]),
    LikelihoodRequest([7, 5], [[9, 6, 8], [9, 7]], first=1),
    LikelihoodRequest([6], [[5, 5, 7]]),
]
MODEL_ERRORS = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, AssertionError)
"""What models raise when they are given arguments that they were not written for."""

_frozen_networks: dict[object, Network] = {}
"""The last frozen model that this process loaded, if any, by its folder, device and precision."""


def network_for(
    folder: Path, lora: Lora, device: torch.device, precision: Precision, seed: int
) -> Network:
    """A network for one trial to train.

    With LoRA, a process keeps one frozen model for all its trials, and only the adapter is new.
    """
    if not lora.rank:
        if _frozen_networks:
            free_networks()  # Before the next is loaded, as there may be no room for both.
        return network_of(folder, device, precision)
    network = frozen_network(folder, device, precision)
    with own_generator(seed, device):
        network.add_adapter(lora)
    return network


def frozen_network(folder: Path, device: torch.device, precision: Precision) -> Network:
    """The process's one frozen model, without the adapter of any earlier trial."""
    key = (folder, device, precision)
    if key not in _frozen_networks:
        if _frozen_networks:
            free_networks()
        model = frozen_model_of(folder, device, DTYPES[precision])
        _frozen_networks[key] = _probed(model, device)
        _frozen_networks[key].move(device, precision)
    network = _frozen_networks[key]
    network.remove_adapter()
    return network


def free_networks() -> None:
    """Hands back the memory of every model that no trainer holds, a frozen one included."""
    _frozen_networks.clear()
    release_memory()


def require_fit(folder: Path) -> None:
    """Raises `Unfit` if a small model cannot be trained. A large one is tried by the workers."""
    parameters, _ = count_parameters(folder, Lora())
    if parameters < MOST_TRIED_PARAMETERS:
        network_of(folder, torch.device("cpu"), "fp32")


def network_of(folder: Path, device: torch.device, precision: Precision) -> Network:
    """The model in fp32, with every weight to be trained."""
    network = _probed(model_of(folder), torch.device("cpu"))
    network.move(device, precision)
    return network


def _probed(model: Any, device: torch.device) -> Network:
    """Chooses how the model's batches are laid out and how it decodes, on the device it is on."""
    network = Network(model, UncachedDecoder, device)
    # In bf16, rounding would hide a small fault.
    with network.inference(), computing_in_fp32(model):
        _choose_layout(network)
        network.decoder_class = _quickest_decoder(network)
        network.footprint.cached_numbers = _cached_numbers(network)
        network.has_plain_logits = _has_plain_logits(network)
    return network


def _choose_layout(network: Network) -> None:
    """Packs batches if that is right for the model. Raises `Unfit` if even padding is not."""
    expected = _expected_logits(network)
    batched_logits = partial(network.logits, PROBES)
    config = network.model.config
    if config.model_type in PACKING_FAMILIES:
        network.packs_up_to = getattr(config, "sliding_window", None) or math.inf
        if _agrees(batched_logits, expected):
            return
    network.packs_up_to = 0
    if not _agrees(batched_logits, expected):
        raise Unfit(
            "it does not predict each token from just the input and the tokens before it, so "
            "it cannot be trained to write. Name a model such as T5 or GPT-2."
        )


def _expected_logits(network: Network) -> Tensor:
    """The probes' logits, as transformers gives them for one sentence at a time."""
    found = []
    try:
        for probe in PROBES:
            for target in probe.targets:
                found.append(_plain_logits(network.model, probe.source, target)[probe.first :])
    except MODEL_ERRORS as error:
        if is_out_of_memory(error):
            raise
        cause = first_line(error)
        raise Unfit(f"transformers cannot run it on a text ({cause}). Name another.") from error
    return torch.cat(found)


def _plain_logits(model: Any, source: Ids, target: Ids) -> Tensor:
    if model.config.is_encoder_decoder:
        text = [model.generation_config.decoder_start_token_id, *target]
        rows = {"input_ids": source, "decoder_input_ids": text}
    else:
        rows = {"input_ids": source + target}
    inputs = {name: torch.tensor([row], device=model.device) for name, row in rows.items()}
    logits: Tensor = model(**inputs).logits
    return logits[0, -len(target) - 1 : -1]


def _quickest_decoder(network: Network) -> DecoderClass:
    expected = _decoded_logits(network, UncachedDecoder)
    candidates: list[DecoderClass] = [CausalDecoder, RecurrentDecoder]
    if network.has_encoder:
        candidates = [Seq2SeqDecoder]
    for decoder_class in candidates:
        if _agrees(partial(_decoded_logits, network, decoder_class), expected):
            return decoder_class
    return UncachedDecoder


def _has_plain_logits(network: Network) -> bool:
    """Whether the logits are just what the output layer gives. Gemma 2, for one, caps them."""
    given: list[Tensor] = []

    def note(layer: object, arguments: object, output: Tensor) -> None:
        given.append(output[0].clone())

    with network.model.get_output_embeddings().register_forward_hook(note):
        logits = network.logits(PROBES)
    return torch.equal(logits, given[0])


def _cached_numbers(network: Network) -> int:
    """For one token. It is measured, since each family's config describes it in its own way."""
    decoder = network.step_decoder([[5]], 0)
    if not isinstance(decoder, CachedDecoder):
        return 0
    decoder.start()
    return decoder.cached_numbers()


def _decoded_logits(network: Network, decoder_class: DecoderClass) -> Tensor:
    """The logits of three steps, in which inputs are padded, and texts branch and end."""
    decoder = decoder_class(network, [probe.source for probe in PROBES], 0)
    first = decoder.start()
    second = decoder.step(np.array([2, 0, 2, 1]), np.array([8, 9, 5, 6]))
    third = decoder.step(np.array([3, 2]), np.array([7, 5]))
    return torch.cat([first, second, third])


def _agrees(compute_logits: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        found = compute_logits()
    except MODEL_ERRORS as error:
        if is_out_of_memory(error):
            raise
        return False
    if found.shape != expected.shape:
        return False
    expected = expected.log_softmax(1)
    spread = expected.quantile(0.9, 1) - expected.quantile(0.1, 1)
    return found.log_softmax(1).allclose(expected, rtol=0, atol=TOLERANCE * spread.mean().item())
