"""Which model a trial has, and its first weights."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from trainable import usercode
from trainable.batches import random_stream
from trainable.errors import InputError
from trainable.models.attention import RecordModel
from trainable.models.model import EncoderDecoder
from trainable.models.protocol import Model, Shape
from trainable.settings import Trial


def initial_model(trial: Trial, shape: Shape) -> nn.Module:
    """A `Model`, drawn from the trial's seed alone."""
    name = trial.model.kind
    kind = RecordModel if shape.fields else EncoderDecoder
    if name in trial.code:
        kind = usercode.load(name, trial.code[name])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(torch_seed(trial.seed, 0, "init"))
        model: object = kind(shape, trial.model)
    if not (isinstance(model, Model) and isinstance(model, nn.Module)):
        raise InputError(
            f"{name}: not a model. Write a class that derives from trainable.plugins.Stepwise, "
            "with start, step and logits, as docs/plugins.md shows."
        )
    return model.requires_grad_(False)


def torch_seed(seed: int, epoch: int, purpose: str) -> int:
    return int(random_stream(seed, epoch, purpose).integers(2**63))


def with_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> nn.Module:
    """Ready to be scored. Only parameters are stored, and tied ones once."""
    for name, parameter in model.named_parameters():
        parameter.copy_(weights[name].view(parameter.shape))
    return model.eval()
