"""A few seconds' measurements: what an epoch will cost, and whether CUDA graphs suit it."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from statistics import fmean
from timeit import repeat
from typing import Any

import numpy as np
import torch

from trainable.corpus.prepared import Corpus
from trainable.errors import is_out_of_memory
from trainable.models.protocol import Model
from trainable.settings import Trial
from trainable.store import Store
from trainable.store.schemas import SCORED_SPLITS
from trainable.trainers import trainer_for
from trainable.training.batches import Batch
from trainable.training.cohort import Cohort
from trainable.training.device import (
    avoid_cudnn_attention,
    is_asynchronous,
    keep_freed_memory,
    one_fast_thread,
    release_memory,
)
from trainable.training.graph_check import GraphVerdict, check_graphs
from trainable.training.graphs import CudaGraphs
from trainable.training.likelihood import token_log_probs

BATCHES = 4
REPEATS = 3
SCORING_PASSES = 2.4
"""Scoring a split costs about this many forward passes over its references."""


def stacked_seconds(
    stored: list[dict[str, Any]],
    results: str,
    device_name: str,
    lexicon: dict[str, Any] | None = None,
    cuda_graphs: bool = False,
) -> tuple[float, float]:
    """One trial's share of the seconds to train an epoch of this cohort, and those to score it.

    The arguments are plain, so that it can be called in another process.
    """
    trials = list(map(Trial.from_dict, stored))
    corpus = Store(results).corpora.load(trials[0].corpus, lexicon)
    device = torch.device(device_name)
    is_gpu = is_asynchronous(device)
    keep_freed_memory()
    avoid_cudnn_attention()
    # vmap warns of each operation in a user's model that it can only loop over.
    with one_fast_thread(), warnings.catch_warnings(action="ignore"):
        cohort = Cohort(trials, corpus, device, CudaGraphs() if cuda_graphs and is_gpu else None)
        updates = list(islice(cohort.batcher.epoch(1), BATCHES))
        step = fmean(_warm_seconds(partial(cohort.train, [update])) for update in updates)
        if is_gpu:
            scoring = _timed_scoring(trials, corpus, device)
        else:
            scoring = _scaled_scoring(cohort.model(0), updates[0][0], corpus)

    batches = math.ceil(_epoch_size(trials[0], corpus) / trials[0].train.batch_size)
    return batches * step / len(trials), scoring


def graph_verdicts(
    cohorts: list[tuple[list[dict[str, Any]], dict[str, Any] | None]],
    results: str,
    device_name: str,
) -> list[GraphVerdict | None]:
    """Whether graphs suit each cohort, or None if it does not fit into the memory.

    cohorts: each as its stored trials, and its corpus's lexicon.
    """
    device = torch.device(device_name)
    verdicts: list[GraphVerdict | None] = []
    for stored, lexicon in cohorts:
        trials = list(map(Trial.from_dict, stored))
        corpus = Store(results).corpora.load(trials[0].corpus, lexicon)
        try:
            with one_fast_thread():
                verdicts.append(check_graphs(trials, corpus, device, CudaGraphs()))
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            verdicts.append(None)
        release_memory()
    return verdicts


def _scaled_scoring(model: Model, batch: Batch, corpus: Corpus) -> float:
    """One trial's seconds, from a forward pass over one batch."""
    with torch.inference_mode():
        forward = _warm_seconds(lambda: token_log_probs(model, batch)[0].sum().item())
    scored = sum(len(corpus.splits[name].owners) for name in SCORED_SPLITS)
    return scored / len(batch.inputs.hours) * forward * SCORING_PASSES


def _timed_scoring(trials: list[Trial], corpus: Corpus, device: torch.device) -> float:
    """One trial's share of a real pass, since a GPU takes a split nearly as fast as a batch."""
    # An untrained model never ends a sentence.
    longest = int(np.diff(corpus.splits["valid"].offsets).max()) + 1
    settings = replace(trials[0].eval, max_tokens=min(longest, trials[0].eval.max_tokens))
    trainer = trainer_for([replace(trial, eval=settings) for trial in trials], corpus, device)
    return _warm_seconds(partial(trainer.evaluate, range(len(trials)))) / len(trials)


def _epoch_size(trial: Trial, corpus: Corpus) -> int:
    return trial.train.epoch_size or len(corpus.splits["train"].owners)


def _warm_seconds(call: Callable[[], object]) -> float:
    """The quickest of a few calls. The first two may compile a kernel or record a graph."""
    return min(repeat(call, number=1, repeat=REPEATS))
