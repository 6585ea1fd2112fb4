"""A few seconds' measurement of what an epoch will cost, for trials that have stored none."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from timeit import repeat
from typing import Any

import torch

from trainable.corpus.storage import load_corpus
from trainable.settings import Trial
from trainable.store.schemas import SCORED_SPLITS
from trainable.training.cohort import Cohort
from trainable.training.device import keep_freed_memory, one_fast_thread
from trainable.training.likelihood import token_log_probs

BATCHES, REPEATS = 4, 3
SCORING_PASSES = 2.4
"""Scoring a split costs about this many forward passes over its references."""


def epoch_seconds(
    stored: list[dict[str, Any]], folder: str, device: str, lexicon: dict[str, Any] | None = None
) -> tuple[float, float]:
    """One trial's share of training an epoch of this cohort, and of scoring it.

    The arguments are plain, so that it can be called in another process.
    """
    trials, corpus = list(map(Trial.from_dict, stored)), load_corpus(Path(folder), lexicon)
    keep_freed_memory()
    # vmap warns of each operation in a user's model that it can only loop over.
    with one_fast_thread(), warnings.catch_warnings(action="ignore"):
        cohort = Cohort(trials, corpus, torch.device(device))
        updates = list(islice(cohort.batcher.epoch(1), BATCHES))
        step = fmean(_warm_seconds(partial(cohort.train, [update])) for update in updates)
        batch, model = updates[0][0], cohort.model(0)
        with torch.inference_mode():
            forward = _warm_seconds(lambda: token_log_probs(model, batch)[0].sum().item())

    batches = math.ceil(len(corpus.splits["train"].owners) / trials[0].train.batch_size)
    scored = sum(len(corpus.splits[name].owners) for name in SCORED_SPLITS)
    scoring = scored / len(batch.inputs.hours) * forward * SCORING_PASSES
    return batches * step / len(trials), scoring


def _warm_seconds(call: Callable[[], object]) -> float:
    """A kernel is compiled when it first meets a shape, which a real epoch seldom waits for."""
    return min(repeat(call, number=1, repeat=REPEATS))
