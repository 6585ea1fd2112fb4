"""Trying a user's loss or model on a few sentences: does it train, and what does it heed?"""

import warnings
from typing import cast

import torch
from torch import nn

from trainable import usercode
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.evaluation.decoding import StateReader
from trainable.evaluation.search import greedy
from trainable.settings import Trial
from trainable.training.cohort import Cohort
from trainable.training.device import one_fast_thread
from trainable.training.losses import Loss, loss_of

BATCHES = 2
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
