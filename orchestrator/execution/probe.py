"""A few seconds' measurement of what an epoch will cost, for trials that have stored none."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from timeit import repeat, timeit
from typing import Any

import torch

from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus
from trainable.settings import Trial
from trainable.store import Store
from trainable.store.schemas import SCORED_SPLITS
from trainable.trainers import trainer_for
from trainable.training.cohort import Cohort
from trainable.training.device import keep_freed_memory, one_fast_thread
from trainable.training.likelihood import token_log_probs

BATCHES = 4
REPEATS = 3
SCORING_PASSES = 2.4
"""Scoring a split costs about this many forward passes over its references."""
GENERATION_COST = 0.25
"""What it costs a pretrained model to write an output, if training on a sentence costs 1."""
ACCURACY_COST = 2.5
"""What it costs it to score a reference against its contrasts, on the same scale."""


def stacked_seconds(
    stored: list[dict[str, Any]], folder: str, device: str, lexicon: dict[str, Any] | None = None
) -> tuple[float, float]:
    """One trial's share of the seconds to train an epoch of this cohort, and those to score it.

    The arguments are plain, so that it can be called in another process.
    """
    trials = list(map(Trial.from_dict, stored))
    corpus = load_corpus(Path(folder), lexicon)
    keep_freed_memory()
    # vmap warns of each operation in a user's model that it can only loop over.
    with one_fast_thread(), warnings.catch_warnings(action="ignore"):
        cohort = Cohort(trials, corpus, torch.device(device))
        updates = list(islice(cohort.batcher.epoch(1), BATCHES))
        step = fmean(_warm_seconds(partial(cohort.train, [update])) for update in updates)
        batch = updates[0][0]
        model = cohort.model(0)
        with torch.inference_mode():
            forward = _warm_seconds(lambda: token_log_probs(model, batch)[0].sum().item())

    batches = math.ceil(_epoch_size(trials[0], corpus) / trials[0].train.batch_size)
    scored = sum(len(corpus.splits[name].owners) for name in SCORED_SPLITS)
    scoring = scored / len(batch.inputs.hours) * forward * SCORING_PASSES
    return batches * step / len(trials), scoring


def pretrained_seconds(
    stored: dict[str, Any], results: str, device: str, lexicon: dict[str, Any] | None = None
) -> tuple[float, float]:
    """The seconds to train a pretrained model's epoch and to score it, from epochs of one batch."""
    trial = Trial.from_dict(stored)
    store = Store(results, vetted=True)
    corpus = load_corpus(store.corpus(trial.corpus), lexicon)
    size = min(trial.train.batch_size, _epoch_size(trial, corpus))
    brief = replace(trial, train=replace(trial.train, epoch_size=size, shared_epochs=0))
    keep_freed_memory()
    with one_fast_thread():
        trainer = trainer_for([brief], corpus, torch.device(device), store)
        trainer.train_epoch(1)  # To warm up.
        timings = [timeit(partial(trainer.train_epoch, epoch), number=1) for epoch in (2, 3)]
    sentence_seconds = fmean(timings) / size

    scoring_cost = 0.0
    for name in SCORED_SPLITS:
        split = corpus.splits[name]
        references = min(len(split.owners), trial.eval.accuracy_sentences or math.inf)
        scoring_cost += len(split.ids) * GENERATION_COST + references * ACCURACY_COST
    base_sentence_seconds = sentence_seconds / trial.loss_cost.epoch_weight
    return _epoch_size(trial, corpus) * sentence_seconds, scoring_cost * base_sentence_seconds


def _epoch_size(trial: Trial, corpus: Corpus) -> int:
    return trial.train.epoch_size or len(corpus.splits["train"].owners)


def _warm_seconds(call: Callable[[], object]) -> float:
    """The quickest of a few calls. The first may compile a kernel, as a real epoch seldom does."""
    return min(repeat(call, number=1, repeat=REPEATS))
