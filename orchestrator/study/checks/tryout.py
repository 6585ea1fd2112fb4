"""Trying a user's loss or model on a few sentences: does it train, and what does it heed?"""

import warnings
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, cast

import torch
from torch import Tensor, nn

from orchestrator.study.schema import OPTIONS
from trainable import usercode
from trainable.contrasts.twins import Twins
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import learn_vocabulary
from trainable.errors import InputError
from trainable.evaluation.decoding import StateReader
from trainable.evaluation.search import greedy
from trainable.models.build import declared_model
from trainable.models.protocol import Model
from trainable.settings import ModelSettings, Trial
from trainable.training.batches import Batch, Batcher
from trainable.training.cohort import Cohort
from trainable.training.device import one_fast_thread
from trainable.training.likelihood import token_log_probs
from trainable.training.losses import Loss, loss_of

BATCHES = 2
MODEL_KEYS = {field.name for field in fields(ModelSettings)}
CPU = torch.device("cpu")


def can_share_cohort(trial: Trial, corpus: Corpus) -> bool:
    """Whether `vmap` can batch it. Raises InputError if it cannot even train alone."""
    sources = {path: text for own in trial.code.values() for path, text in own.items()}
    with one_fast_thread(), warnings.catch_warnings(action="ignore"):
        with usercode.blaming(" or ".join(trial.code), sources):
            _train_alone(trial, corpus)
        try:
            Cohort([trial, trial], corpus, CPU).train_epoch(1, BATCHES)
        except (RuntimeError, MemoryError, ValueError, TypeError):
            return False
    return True


def _train_alone(trial: Trial, corpus: Corpus) -> None:
    cohort = Cohort([trial], corpus, CPU)
    module = cast(nn.Module, cohort.model(0))
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    cohort.train_epoch(1, BATCHES)
    for name, buffer in module.named_buffers():
        if not torch.equal(buffer, before[name]):
            raise InputError(
                f"{trial.model.kind}: training changes its buffer {name}, but only parameters are "
                "stored, so it could not resume. Use LayerNorm in place of BatchNorm."
            )
    model, (batch, _) = cohort.model(0), next(cohort.batcher.epoch(1))
    with torch.inference_mode():
        start = model.start(batch.inputs._replace(dropout=None))
        width = model.logits(model.read(start, batch.text)).shape[1]
        words = len(cohort.vocabulary)
        if width != words:
            raise ValueError(f"logits must have a column for each of {words} words, not {width}")
        greedy(StateReader(model, start), max_tokens=3)


def read_by_model(trial: Trial, corpus: Corpus) -> set[str]:
    """The keys under [model] that it reads, or that reach it through its inputs."""
    read: set[str] = set()

    class Watched(ModelSettings):
        def __getattribute__(self, name: str) -> Any:
            read.update(MODEL_KEYS if name == "__dict__" else MODEL_KEYS & {name})
            return super().__getattribute__(name)

    options = _WatchedOptions(trial.model.options)
    vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
    split = vocabulary.encode(corpus, "train")
    batcher = Batcher(
        trial, split, Twins.of(split.sentences, [[]]), CPU, second_update=False, bucketed=False
    )
    batch, _ = next(batcher.epoch(1))
    watched = Watched(**vars(replace(trial.model, options=options)))
    kind = trial.model.kind
    with one_fast_thread(), usercode.blaming(kind, trial.code[kind]):
        model = cast(
            Model, declared_model(trial, vocabulary, watched).requires_grad_(False).train()
        )
        mask = torch.ones(len(batch.inputs.hours), trial.model.hidden)
        if not _scores(model, batch, mask).equal(_scores(model, batch, 0 * mask)):
            read.update(("dropout", "hidden"))
    return {f"model.{name}" for name in read} | {OPTIONS + name for name in options.read}


class _WatchedOptions(dict[str, Any]):
    """Notes which are read. Going through them, as ** does, reads them all."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        self.read.update(super().__iter__())
        return super().__iter__()

    def __getattribute__(self, name: str) -> Any:
        if name in ("items", "values", "copy", "pop", "setdefault"):
            iter(self)
        return super().__getattribute__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self.read.add(name)
        return super().get(name, default)


def read_by_loss(trial: Trial) -> set[str]:
    """Those of the keys `strength` and `rules` that it depends on."""
    loss = loss_of(trial)
    read = set()
    if getattr(type(loss), "penalty", None) is not Loss.penalty:
        read.add("rules")
    levels = -torch.logspace(-3, 2, 8)
    gold, contrast = torch.cartesian_prod(levels, levels).T[:, None]

    def terms(value: float) -> list[list[float]]:
        strength = torch.tensor([[value]])
        both = loss.surprise(gold, strength), loss.penalty(gold, contrast, strength)
        return [term.flatten().tolist() for term in both]

    with usercode.blaming(trial.loss, trial.code[trial.loss]):
        if any(terms(value) != terms(1.0) for value in (0.0, 0.1, 100.0)):
            read.add("strength")
    return read


def _scores(model: Model, batch: Batch, mask: Tensor) -> Tensor:
    masked = batch._replace(inputs=batch.inputs._replace(dropout=mask))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return token_log_probs(model, masked)[0]
