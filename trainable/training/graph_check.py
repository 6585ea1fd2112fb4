"""Whether CUDA graphs suit a cohort: a few updates are replayed, and compared with eager ones."""

import math
from collections.abc import Sequence
from itertools import islice
from time import perf_counter
from typing import NamedTuple

import torch
from torch import Tensor

from trainable.corpus.prepared import Corpus
from trainable.settings import Precision, Trial
from trainable.training.cohort import Cohort
from trainable.training.graphs import Recorder

BATCHES = 4
RATES = (1e-4, 1e-4, 4e-4, 2e-4)
"""A learning rate for each round of the batches. Two rounds record, and the others only replay.

They differ, so that a graph which kept its first rate is found out. They are small, so that
differences of rounding do not grow.
"""
RECORDING_ROUNDS = 2
LOSS_TOLERANCES: dict[Precision, float] = {"fp32": 0.002, "bf16": 0.02}
STEP_TOLERANCE = 0.1
"""How far apart the weights may end, as a share of how far they have moved."""


class GraphVerdict(NamedTuple):
    use_graphs: bool
    fault: str | None = None
    """Why they cannot be used. None if they work, even if no faster."""


class _Rounds(NamedTuple):
    losses: list[float]
    """Each trial's, round after round."""
    moved: Tensor
    """(trials, parameters): how far the weights have moved."""
    seconds: float
    """Of the quickest round that recorded nothing."""
    capture_failure: str | None


def check_graphs(
    trials: Sequence[Trial], corpus: Corpus, device: torch.device, recorder: Recorder
) -> GraphVerdict:
    """Graphs are to be used if they train these trials as eager updates do, and faster."""
    eager = _train(Cohort(trials, corpus, device), len(trials))
    replayed = _train(Cohort(trials, corpus, device, recorder), len(trials))
    fault = replayed.capture_failure or _difference(eager, replayed, trials[0].precision)
    return GraphVerdict(fault is None and replayed.seconds < eager.seconds, fault)


def _train(cohort: Cohort, trials: int) -> _Rounds:
    before = _weights(cohort, trials)
    losses = []
    seconds = []
    for rate in RATES:
        started = perf_counter()
        losses += cohort.train(islice(cohort.batcher.epoch(1), BATCHES), [rate] * BATCHES)
        seconds.append(perf_counter() - started)
    moved = _weights(cohort, trials).sub_(before)
    return _Rounds(losses, moved, min(seconds[RECORDING_ROUNDS:]), cohort.capture_failure)


def _weights(cohort: Cohort, trials: int) -> Tensor:
    """(trials, parameters), on the host, where they take none of the cohort's memory."""
    rows = []
    for member in range(trials):
        weights = cohort.optimizer.weights(member).values()
        rows.append(torch.cat([weight.flatten() for weight in weights]).cpu())
    return torch.stack(rows)


def _difference(eager: _Rounds, replayed: _Rounds, precision: Precision) -> str | None:
    for wanted, found in zip(eager.losses, replayed.losses, strict=True):
        if not math.isclose(found, wanted, rel_tol=LOSS_TOLERANCES[precision]):
            return f"a replayed update gives a loss of {found:.4f}, and an eager one {wanted:.4f}"
    apart = (replayed.moved - eager.moved).norm(dim=1)
    if not (apart <= STEP_TOLERANCE * eager.moved.norm(dim=1)).all():
        return "replayed updates move the weights otherwise than eager ones"
    return None
