"""Which model a trial has, and its first weights."""

from collections.abc import Mapping
from copy import deepcopy

import torch
from torch import Tensor, nn

from trainable import usercode
from trainable.corpus.vocabulary import Vocabulary
from trainable.errors import InputError
from trainable.models.paper import EncoderDecoder
from trainable.models.protocol import Model
from trainable.models.records import RecordModel
from trainable.settings import Trial, random_stream

BUILT_IN_MODELS = {"paper": EncoderDecoder, "records": RecordModel}
"""The models, by a vocabulary's `built_in_model`."""


def initial_model(trial: Trial, vocabulary: Vocabulary) -> nn.Module:
    """The model with its first weights, none of which requires a gradient."""
    return declared_model(trial, vocabulary).requires_grad_(False)


def declared_model(trial: Trial, vocabulary: Vocabulary) -> nn.Module:
    """A `Model`, drawn from the trial's seed alone. What requires no gradient is frozen."""
    name = trial.model.kind
    kind = BUILT_IN_MODELS[vocabulary.built_in_model]
    if name in trial.code:
        kind = usercode.load(name, trial.code[name])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(torch_seed(trial.seed, 0, "init"))
        # A copy, since a model that pops its options would otherwise change the trial's id.
        model: object = kind(vocabulary.shape, deepcopy(trial.model))
    if not (isinstance(model, Model) and isinstance(model, nn.Module)):
        raise InputError(
            f"{name}: not a model. Write a class that derives from trainable.plugins.Stepwise, "
            "with start, step and logits, as docs/plugins.md shows."
        )
    return model


def count_parameters(trial: Trial, vocabulary: Vocabulary) -> int:
    """Counts the model's parameters, without allocating them if it can be built that way."""
    sources = trial.code.get(trial.model.kind, {})
    if sources:
        # First, so that the tensors that its module makes for itself are real.
        usercode.load(trial.model.kind, sources)
    try:
        with torch.device("meta"):
            model = declared_model(trial, vocabulary)
    except Exception:
        with usercode.blaming(trial.model.kind, sources):
            model = declared_model(trial, vocabulary)
    return sum(weight.numel() for weight in model.parameters())


def torch_seed(seed: int, epoch: int, purpose: str) -> int:
    return int(random_stream(seed, epoch, purpose).integers(2**63))


def with_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> nn.Module:
    """The model with these stored weights, ready to be scored. Tied weights are stored once."""
    for name, parameter in model.named_parameters():
        parameter.copy_(weights[name].view(parameter.shape))
    return model.eval()
