"""What the host does for `main_table`, whatever the device: its calls, its waits and its seconds.

The model has a width of 8, so that little arithmetic is left. Calls are counted on the tests'
pretend GPU. That is slow itself, so seconds are those of the same code on the CPU's own tensors.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.gpu_timings import STRENGTHS
from benchmarks.host_commits import commit_cost
from benchmarks.measure import print_table, seconds_of
from benchmarks.workload import paper_trial
from orchestrator.corpora.market.simulator import Simulation
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from trainable.corpus.prepared import Corpus
from trainable.settings import EvalSettings, ModelSettings, TrainSettings, Trial
from trainable.trainers.stacked import StackedTrainer
from trainable.training.cohort import Cohort
from trainable.training.device import keep_freed_memory, one_fast_thread
from trainable.training.graphs import Update

CPU = torch.device("cpu")
NARROW = ModelSettings(
    encoder_hidden=8, encoder_output=1, hidden=8, word_embedding=8, hour_embedding=8
)
QUICK_TO_LEARN = TrainSettings(learning_rate=0.01)
COUNTED_BATCHES = 10
REPEATS = 3
GPU_PASS_BYTES = 40e9
"""What a scoring pass may take on a card of 80 GB."""
COHORT_EPOCHS = 300
"""`main_table` has three seeds and 100 epochs of each of its two cohorts."""


class DevicePath(NamedTuple):
    label: str
    is_gpu: bool
    graphs: bool


PATHS = (
    DevicePath("CPU", is_gpu=False, graphs=False),
    DevicePath("GPU, eager", is_gpu=True, graphs=False),
    DevicePath("GPU, graphs", is_gpu=True, graphs=True),
)


class TrainingCost(NamedTuple):
    batch_calls: float
    epoch_seconds: float


class ScoringCost(NamedTuple):
    """Of a whole cohort, on validation and test."""

    calls: int
    waits: int
    seconds: float


class Launches:
    """A recorder whose replay is one call that computes nothing, as a launch is to the host."""

    def rehearse(self, update: Update) -> Tensor:
        return update()

    def record(self, update: Update) -> Update:
        return update().clone


def host(scale: float = 1.0, epochs: int = 100) -> None:
    """scale: the corpus's size. epochs: how many are committed, a second apart."""
    keep_freed_memory()
    corpus = Simulation(scale, seed=0).corpus()
    ordinary = [_trial(corpus, "base", 1.0)]
    for loss in ("unlike", "token"):
        ordinary += [_trial(corpus, loss, strength) for strength in STRENGTHS]
    sent = [_trial(corpus, "sent", strength) for strength in STRENGTHS]
    commit = commit_cost(corpus, epochs)
    trial_epochs = COHORT_EPOCHS * (len(ordinary) + len(sent))
    committing = trial_epochs * commit.seconds
    with one_fast_thread():
        ordinary_scoring = _scoring_costs(corpus, ordinary)
        sent_scoring = _scoring_costs(corpus, sent)
        columns = []
        for path in PATHS:
            training = [_training_cost(path, corpus, trials) for trials in (ordinary, sent)]
            scoring = [ordinary_scoring[path.is_gpu], sent_scoring[path.is_gpu]]
            columns.append(_column(training, scoring, len(ordinary), committing))
    lines = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["On the host", *(path.label for path in PATHS)], lines)
    print(
        f"\nAt one second for a cohort's epoch, a trial's commits take "
        f"{commit.size / 1e6:.1f} MB and {1000 * commit.seconds:.0f} ms an epoch: for "
        f"`main_table`, {trial_epochs * commit.size / 1e9:.0f} GB and "
        f"{committing / 60:.1f} min.\n"
        "These are floors. No GPU's own time is in them."
    )


def _column(
    training: list[TrainingCost], scoring: list[ScoringCost], trials: int, committing: float
) -> dict[str, str]:
    """One path's cells. The costs are the ordinary cohort's, of so many trials, and then SENT's."""
    own, sent = training
    training_seconds = COHORT_EPOCHS * sum(cost.epoch_seconds for cost in training)
    scoring_seconds = COHORT_EPOCHS * sum(cost.seconds for cost in scoring)
    floor = training_seconds + scoring_seconds + committing
    return {
        "A batch's calls (SENT's)": f"{own.batch_calls:,.0f} ({sent.batch_calls:,.0f})",
        "A cohort's epoch (SENT's)": f"{own.epoch_seconds:.2f} s ({sent.epoch_seconds:.2f} s)",
        "Scoring: calls for each trial": f"{scoring[0].calls / trials:,.0f}",
        "Scoring: waits for the cohort": f"{scoring[0].waits:,}",
        "Scoring: time for each trial": f"{1000 * scoring[0].seconds / trials:.0f} ms",
        "`main_table`: training": f"{training_seconds / 60:.1f} min",
        "`main_table`: scoring": f"{scoring_seconds / 60:.1f} min",
        "`main_table`: with commits": f"{floor / 60:.1f} min",
    }


def _trial(corpus: Corpus, loss: str, strength: float) -> Trial:
    """So narrow a model may never end a sentence, so none may outrun the longest reference."""
    longest = int(np.diff(corpus.splits["valid"].offsets).max()) + 1
    trial = paper_trial(corpus, loss, "fp32", strength)
    return replace(trial, model=NARROW, train=QUICK_TO_LEARN, eval=EvalSettings(longest))


def _training_cost(path: DevicePath, corpus: Corpus, trials: list[Trial]) -> TrainingCost:
    def warm_cohort(device: torch.device, batches: int | None) -> Cohort:
        cohort = Cohort(trials, corpus, device, Launches() if path.graphs else None)
        cohort.train_epoch(1, 1)
        if path.graphs:  # A shape is recorded the second time that it occurs.
            cohort.train_epoch(1, batches)
            cohort.train_epoch(1, batches)
        return cohort

    with pretend_gpu() as gpu:
        cohort = warm_cohort(GPU if path.is_gpu else CPU, COUNTED_BATCHES)
        gpu.calls = 0
        cohort.train_epoch(1, COUNTED_BATCHES)
    with _arranged(as_on_a_gpu=path.is_gpu):
        seconds = seconds_of(partial(warm_cohort(CPU, None).train_epoch, 1))
    return TrainingCost(gpu.calls / COUNTED_BATCHES, seconds)


def _scoring_costs(corpus: Corpus, trials: list[Trial]) -> dict[bool, ScoringCost]:
    """By whether the device is a GPU, for the weights after an epoch."""
    trainer = StackedTrainer(trials, corpus, CPU, cuda_graphs=False)
    trainer.train_epoch(1)
    members = range(len(trials))
    with TemporaryDirectory() as folder, pretend_gpu():
        on_gpu = StackedTrainer(trials, corpus, GPU, cuda_graphs=False)
        for member in members:
            weights = Path(folder, str(member))
            weights.write_bytes(b"".join(trainer.weights(member)))
            on_gpu.restore(member, weights)
        on_gpu.evaluate(members)  # The first call uploads the splits.

    costs = {}
    for is_gpu, counted in ((False, trainer), (True, on_gpu)):
        with _arranged(as_on_a_gpu=is_gpu):
            seconds = _seconds_outside_operators(partial(trainer.evaluate, members))
        with pretend_gpu() as gpu:
            counted.evaluate(members)
        costs[is_gpu] = ScoringCost(gpu.calls, len(gpu.syncs), seconds)
    return costs


@contextmanager
def _arranged(*, as_on_a_gpu: bool) -> Iterator[None]:
    """Within it, work on the CPU's tensors may take the calls and the groups of a GPU's."""
    with ExitStack() as patches:
        if as_on_a_gpu:
            patches.enter_context(patch("trainable.training.device.SYNCHRONOUS_DEVICES", set()))
            patches.enter_context(patch("trainable.training.memory.CPU_BYTES", GPU_PASS_BYTES))
        yield


def _seconds_outside_operators(call: Callable[[], object]) -> float:
    """On thousands of inputs even this model's arithmetic counts, and that is a device's work.

    Observing an operator takes some microseconds, which stay in, as a call's own cost would.
    """
    call()
    outside: list[float] = []
    for _ in range(REPEATS):
        with pretend_gpu() as observer:
            outside.append(seconds_of(call) - observer.cpu_seconds)
    return min(outside)
