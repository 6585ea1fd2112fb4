"""A device's losses and scores, which must match the CPU's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import torch

from benchmarks.measure import require_close
from benchmarks.workload import LOSSES, TrialMaker, with_decay
from trainable.corpus.prepared import Corpus
from trainable.evaluation.evaluator import Evaluator
from trainable.settings import Precision, Trial
from trainable.training.cohort import Cohort
from trainable.training.graphs import CudaGraphs

CPU = torch.device("cpu")
COLUMNS = ["Loss", "Precision", "Graphs", "Loss value", "On the CPU", "Accuracy", "On the CPU"]
BATCHES_IN_AN_EPOCH = 15
STEEP_DECAY = 0.1
"""With this, a graph that kept the first epoch's rate would give the second another loss."""
TOLERANCES: dict[Precision, tuple[float, float]] = {"fp32": (0.002, 0.5), "bf16": (0.02, 3.0)}
"""For the loss, as a share of it, and for BLEU and accuracy, in points."""


def lines(
    corpus: Corpus, make_trial: TrialMaker, device: torch.device, graph_choices: list[bool]
) -> Iterator[list[object]]:
    """The table's lines. The first figure that is not the CPU's ends the program."""
    for loss in LOSSES:
        pair = []
        for strength in (1.0, 10.0):
            pair.append(with_decay(make_trial(corpus, loss, "fp32", strength), STEEP_DECAY))
        reference, expected = _trained(pair[:1], corpus, CPU, graphs=False)
        score_on_cpu = Evaluator(pair[0], corpus, "valid", reference.vocabulary, CPU)
        for precision, graphs in product(TOLERANCES, graph_choices):
            share, points = TOLERANCES[precision]
            label = f"{loss} in {precision} with graphs" if graphs else f"{loss} in {precision}"
            trials = [replace(trial, precision=precision) for trial in pair]
            cohort, found = _trained(trials, corpus, device, graphs=graphs)
            require_close(f"The loss of {label}", found, expected, share * expected)

            score = Evaluator(trials[0], corpus, "valid", cohort.vocabulary, device)
            reference.optimizer.restore(0, cohort.optimizer.weights(0))
            scores: Any = score(cohort.model(0)).scores
            wanted: Any = score_on_cpu(reference.model(0)).scores
            for metric in ("bleu", "accuracy"):
                require_close(f"The {metric} of {label}", scores[metric], wanted[metric], points)
            figures = (found, expected, scores["accuracy"], wanted["accuracy"])
            yield [loss, precision, graphs, *(f"{figure:.4f}" for figure in figures)]


def _trained(
    trials: list[Trial], corpus: Corpus, device: torch.device, *, graphs: bool
) -> tuple[Cohort, float]:
    """The cohort after two short epochs, and its first trial's loss in the second."""
    cohort = Cohort(trials, corpus, device, CudaGraphs() if graphs else None)
    cohort.train_epoch(1, BATCHES_IN_AN_EPOCH)
    return cohort, cohort.train_epoch(2, BATCHES_IN_AN_EPOCH)[0]
