"""A few seconds' measurement of what an epoch will cost, for trials that have stored none."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from statistics import fmean
from timeit import repeat
from typing import Any

import torch

from trainable.corpus.prepared import Corpus
from trainable.settings import Trial
from trainable.store import Store
from trainable.store.schemas import SCORED_SPLITS
from trainable.training.cohort import Cohort
from trainable.training.device import keep_freed_memory, one_fast_thread
from trainable.training.likelihood import token_log_probs

BATCHES = 4
REPEATS = 3
SCORING_PASSES = 2.4
"""Scoring a split costs about this many forward passes over its references."""


def stacked_seconds(
    stored: list[dict[str, Any]], results: str, device: str, lexicon: dict[str, Any] | None = None
) -> tuple[float, float]:
    """One trial's share of the seconds to train an epoch of this cohort, and those to score it.

    The arguments are plain, so that it can be called in another process.
    """
    trials = list(map(Trial.from_dict, stored))
    corpus = Store(results).corpora.load(trials[0].corpus, lexicon)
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


def _epoch_size(trial: Trial, corpus: Corpus) -> int:
    return trial.train.epoch_size or len(corpus.splits["train"].owners)


def _warm_seconds(call: Callable[[], object]) -> float:
    """The quickest of a few calls. The first may compile a kernel, as a real epoch seldom does."""
    return min(repeat(call, number=1, repeat=REPEATS))
