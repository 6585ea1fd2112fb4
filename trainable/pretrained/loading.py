"""A pretrained model from its folder, ready to be trained whole or through an adapter."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING as CAUSAL_MODELS
from transformers import MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING as SEQ2SEQ_MODELS
from transformers.pytorch_utils import Conv1D

from trainable.errors import InputError, is_out_of_memory, unknown
from trainable.metrics.standard.network import WEIGHTS_ALONE
from trainable.settings import Lora

LOCAL = {"local_files_only": True, "trust_remote_code": False}


class Unfit(InputError):
    """The model cannot be used as it is. The message lacks its name."""


@contextmanager
def loading() -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).splitlines()[0].removesuffix(".")
        raise Unfit(f"transformers cannot load it ({cause}). Name another model.") from error


def config_of(folder: Path) -> Any:
    with loading():
        return transformers.AutoConfig.from_pretrained(folder, **LOCAL)


def tokenizer_of(folder: Path) -> Any:
    with loading():
        return transformers.AutoTokenizer.from_pretrained(folder, **LOCAL)


def model_of(folder: Path) -> Any:
    """In fp32, on the CPU."""
    kind = _kind(config_of(folder))
    with loading():
        model, found = kind.from_pretrained(
            folder, output_loading_info=True, **WEIGHTS_ALONE, **LOCAL
        )
    if missing := sorted(found["missing_keys"]):
        raise Unfit(f"it has no weights for {missing[0]}. Name a model that writes text.")
    return model


def count_parameters(folder: Path, lora: Lora) -> tuple[int, int]:
    """All of them, and those that are trained. None is allocated."""
    config = config_of(folder)
    with torch.device("meta"):
        with loading():
            model = _kind(config).from_config(config, trust_remote_code=False)
        weights = list((adapted(model, lora) if lora.rank else model).parameters())
    return sum(w.numel() for w in weights), sum(w.numel() for w in weights if w.requires_grad)


def adapted(model: Any, lora: Lora) -> Any:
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
    """Of a frozen model. Autocast would round them alike, but again at every use."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.weight = nn.Parameter(layer.weight.to(dtype), requires_grad=False)


def _kind(config: Any) -> Any:
    if config.is_encoder_decoder and type(config) in SEQ2SEQ_MODELS:
        return transformers.AutoModelForSeq2SeqLM
    if not config.is_encoder_decoder and type(config) in CAUSAL_MODELS:
        return transformers.AutoModelForCausalLM
    raise Unfit(
        f"a {config.model_type} model cannot write text from text. Name an encoder-decoder "
        "such as T5, or a decoder-only model such as GPT-2."
    )
