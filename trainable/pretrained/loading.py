"""A pretrained model from its folder, ready to be trained whole or through an adapter."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.utils import parametrize
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING as CAUSAL_MODELS
from transformers import MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING as SEQ2SEQ_MODELS
from transformers.pytorch_utils import Conv1D

from trainable.errors import unknown
from trainable.model_folder import Unfit, config_of, load_model, loading, tokenizer_of
from trainable.settings import Lora


def model_of(folder: Path, device: torch.device | None = None) -> Any:
    """The folder's model in fp32, by default on the CPU. An encoder-decoder is told its start."""
    model, missing = load_model(folder, class_of(config_of(folder)), device)
    if missing:
        raise Unfit(f"it has no weights for {missing[0]}. Name a model that writes text.")
    if model.config.is_encoder_decoder:
        model.generation_config.decoder_start_token_id = _decoder_start(model, tokenizer_of(folder))
    return model


def frozen_model_of(folder: Path, device: torch.device, dtype: torch.dtype) -> Any:
    """The model with its linear layers in `dtype`, to which autocast would round them at each use.

    Each is read straight into that type, on the device. Embeddings, norms and biases stay in fp32,
    so the model computes just what it would if it were all in fp32 under autocast.
    """
    words = skeleton_of(folder).get_output_embeddings().out_features

    def declare_type(layer: nn.Module, name: str, weight: nn.Parameter) -> nn.Parameter:
        is_empty_matrix = isinstance(layer, nn.Linear) and name == "weight" and weight.is_meta
        # The output layer waits, since the embedding may be read from its weight.
        if is_empty_matrix and layer.out_features != words:
            return nn.Parameter(weight.to(dtype))
        return weight

    # transformers builds an empty model, and reads each weight into the type that it has there.
    with register_module_parameter_registration_hook(declare_type):  # type: ignore[arg-type]
        model = model_of(folder, device)
    round_linear_layers(model, dtype)
    return model.requires_grad_(False)


def skeleton_of(folder: Path) -> Any:
    """The model with its weights' shapes alone, which take no memory."""
    config = config_of(folder)
    with torch.device("meta"), loading():
        return class_of(config).from_config(config, dtype=torch.float32, trust_remote_code=False)


def count_parameters(folder: Path, lora: Lora) -> tuple[int, int]:
    """How many parameters the model has, and how many of them are trained. None is allocated."""
    model = skeleton_of(folder)
    if lora.rank:
        with torch.device("meta"):
            model = add_adapter(model, lora)
    total = sum(weight.numel() for weight in model.parameters())
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    return total, trained


def add_adapter(model: Any, lora: Lora) -> Any:
    """Puts a new adapter into the model itself, and freezes the rest. Returns peft's wrapper."""
    import peft

    # The output layer is often the embedding too, which merging its adapter would change.
    linear = {
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer is not model.get_output_embeddings()
    }
    for module in lora.modules:
        if not any(f".{name}".endswith(f".{module}") for name in linear):
            names = sorted({name.rpartition(".")[2] for name in linear})
            raise Unfit(f"model.lora.modules: {unknown('linear layer', module, names)}")
    config = peft.LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,
        lora_dropout=lora.dropout,
        target_modules=list(lora.modules) or "all-linear",
        # GPT-2 keeps its weights transposed.
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
    )
    with loading():
        return peft.get_peft_model(model, config)


def round_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    """Rounds a frozen model's linear layers once, where autocast would do so at every use."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.weight = nn.Parameter(layer.weight.to(dtype), requires_grad=False)


class _ToFp32(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


@contextmanager
def computing_in_fp32(model: nn.Module) -> Iterator[None]:
    """Within it a rounded layer computes in fp32, from a copy that lasts only while it is used."""
    linear = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    rounded = [layer for layer in linear if layer.weight.dtype != torch.float32]
    for layer in rounded:
        parametrize.register_parametrization(layer, "weight", _ToFp32(), unsafe=True)
    try:
        yield
    finally:
        for layer in rounded:
            parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)


def class_of(config: Any) -> Any:
    """The Auto class that loads a model of this config for generating text."""
    if config.is_encoder_decoder and type(config) in SEQ2SEQ_MODELS:
        return transformers.AutoModelForSeq2SeqLM
    if not config.is_encoder_decoder and type(config) in CAUSAL_MODELS:
        return transformers.AutoModelForCausalLM
    raise Unfit(
        f"a {config.model_type} model cannot write text from text. Name an encoder-decoder "
        "such as T5, or a decoder-only model such as GPT-2."
    )


def _decoder_start(model: Any, tokenizer: Any) -> int | None:
    """The decoder's first token in training: mBART's is its labels' last, and T5Gemma's is BOS."""
    if not hasattr(model, "prepare_decoder_input_ids_from_labels"):
        return getattr(model.config, "decoder_start_token_id", None)
    labels = tokenizer(text_target="a").input_ids
    if tokenizer.eos_token_id is not None and tokenizer.eos_token_id not in labels:
        labels.append(tokenizer.eos_token_id)
    with loading():
        return int(model.prepare_decoder_input_ids_from_labels(torch.tensor([labels]))[0, 0])
