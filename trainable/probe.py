"""A few seconds' measurement of what an epoch will cost, for trials that have stored none."""

import math
import time
import timeit
from collections.abc import Sequence
from itertools import islice
from statistics import median

import torch

from trainable.cohort import Cohort
from trainable.corpus.prepared import Corpus
from trainable.device import keep_freed_memory, one_fast_thread
from trainable.likelihood import token_log_probs
from trainable.records import SCORED_SPLITS
from trainable.settings import Trial

WARM_UP_BATCHES = 2
TRAINING_SECONDS = 0.4
SCORING_PASSES = 2.4
"""Scoring a split costs about this many forward passes over its references."""


def epoch_seconds(trials: Sequence[Trial], corpus: Corpus, device: torch.device) -> float:
    """One trial's share of an epoch of this cohort: training and scoring."""
    keep_freed_memory()
    with one_fast_thread():
        cohort = Cohort(trials, corpus, device)
        # Any number of epochs' batches would do; a tiny corpus has few in one.
        updates = (update for epoch in range(100) for update in cohort.batcher.epoch(epoch))
        cohort.train(islice(updates, WARM_UP_BATCHES))
        steps, started = [], time.perf_counter()
        for update in updates:
            step_started = time.perf_counter()
            cohort.train([update])
            steps.append(time.perf_counter() - step_started)
            if len(steps) >= 3 and time.perf_counter() - started > TRAINING_SECONDS:
                break

        batch, model = update[0], cohort.model(0)
        with torch.inference_mode():
            passes = timeit.repeat(lambda: token_log_probs(model, batch)[0].sum().item(), number=1)
        per_sentence = median(passes) / len(batch.inputs.hours)

    batches = math.ceil(len(corpus.splits["train"].owners) / trials[0].train.batch_size)
    scored = sum(len(corpus.splits[name].owners) for name in SCORED_SPLITS)
    # The median, because a step is slow the first time that it meets a shape.
    training = batches * median(steps) / len(trials)
    return training + scored * per_sentence * SCORING_PASSES
