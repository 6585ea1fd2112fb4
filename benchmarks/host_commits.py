"""What the real loop writes, and what that costs the host, if a cohort's epoch takes one second.

Which weights are written depends on how the scores move. So a small model really learns, slowly,
and its files are padded to the size of the paper's model's.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import psutil
import torch

from benchmarks.workload import paper_trial, train_in_new_store
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.prepared import Corpus
from trainable.models.build import count_parameters
from trainable.settings import EvalSettings, ModelSettings, TrainSettings, Trial
from trainable.store import Chunks
from trainable.store.schemas import Evaluation
from trainable.trainers.stacked import StackedTrainer

EPOCH_SECONDS = 1.0
LOSSES = ("base", "token")
SMALL = ModelSettings(
    encoder_hidden=8, encoder_output=1, hidden=32, word_embedding=16, hour_embedding=8
)
SHORT_EPOCHS = TrainSettings(learning_rate=0.005, epoch_size=1_500)
BYTES_PER_PARAMETER = 4


class CommitCost(NamedTuple):
    size: float
    """The bytes that are written for each epoch of each trial."""
    seconds: float
    """Likewise the processor's time, on any thread, that is neither training nor scoring."""


def commit_cost(corpus: Corpus, epochs: int) -> CommitCost:
    full_sized = [paper_trial(corpus, loss, "fp32") for loss in LOSSES]
    trials = []
    for trial in full_sized:
        trials.append(replace(trial, model=SMALL, train=SHORT_EPOCHS, eval=EvalSettings(32)))
    missing = _parameters(full_sized[0], corpus) - _parameters(trials[0], corpus)
    padding = bytes(BYTES_PER_PARAMETER * missing)
    computing: list[float] = []
    starts: list[_Usage] = []

    class Padded(StackedTrainer):
        def train_epoch(self, epoch: int) -> list[float]:
            starts.append(_Usage.now())
            started = time.thread_time()
            losses = super().train_epoch(epoch)
            computing.append(time.thread_time() - started)
            return losses

        def evaluate(self, members: Sequence[int]) -> list[dict[str, Evaluation]]:
            started = time.thread_time()
            evaluations = super().evaluate(members)
            computing.append(time.thread_time() - started)
            return evaluations

        def weights(self, member: int) -> Chunks:
            return chain(super().weights(member), [padding])

        def state(self, member: int) -> Chunks:
            # Adam keeps two averages for each weight.
            return chain(super().state(member), [padding, padding])

    # The loop's clock counts epochs, so that the bytes do not depend on this machine's speed.
    clock = SimpleNamespace(monotonic=lambda: EPOCH_SECONDS * len(starts))
    with (
        TemporaryDirectory() as name,
        patch("trainable.trainers.StackedTrainer", Padded),
        patch("trainable.committing.time", clock),
    ):
        list(train_in_new_store(Path(name, "results"), corpus, trials, epochs, torch.device("cpu")))
        end = _Usage.now()
    start = starts[0]
    trial_epochs = epochs * len(trials)
    return CommitCost(
        size=(end.written - start.written) / trial_epochs,
        seconds=(end.processor - start.processor - sum(computing)) / trial_epochs,
    )


class _Usage(NamedTuple):
    processor: float
    written: int

    @classmethod
    def now(cls) -> "_Usage":
        written = psutil.Process().io_counters().write_chars
        return cls(time.process_time(), written)


def _parameters(trial: Trial, corpus: Corpus) -> int:
    return count_parameters(trial, learn_vocabulary(corpus, trial.rule_words, trial.model))
