"""Recorders that go wrong as CUDA's may, and a clock by which replays are faster or slower."""

import torch

from tests.trainable.taping import Taping
from trainable.training.cohort import Cohort


class Uncapturable(Taping):
    """Fails as torch does, with a second error on ending the capture."""

    succeeds = 0

    def record(self, update):
        if self.counts["recorded"] < self.succeeds:
            return super().record(update)
        try:
            raise torch.AcceleratorError("operation not permitted when stream is capturing\nAdvice")
        finally:
            raise torch.AcceleratorError("operation failed due to a previous error during capture")


class FailingLater(Uncapturable):
    succeeds = 1


class WrongLoss(Taping):
    def record(self, update):
        replay = super().record(update)
        return lambda: 1.1 * replay()


class Idle(Taping):
    """Its replays give the right loss at first, but leave the weights as they are."""

    def record(self, update):
        return update().clone


def use_recorder(
    monkeypatch, kind, module="trainable.trainers.stacked", *, replays_are_faster=True
):
    """Has the module record with this kind, and returns the list that gathers its instances."""
    made = []

    def make():
        made.append(kind())
        return made[-1]

    monkeypatch.setattr(f"{module}.CudaGraphs", make)
    monkeypatch.setattr("trainable.trainers.stacked._suited_to_graphs", {})

    # Time passes only in eager updates, or else only in replayed ones.
    updates = []
    real = Cohort._update
    monkeypatch.setattr(Cohort, "_update", lambda *given: updates.append(1) or real(*given))

    def clock():
        replays = sum(recorder.counts["replayed"] for recorder in made)
        return len(updates) if replays_are_faster else replays

    monkeypatch.setattr("trainable.training.graph_check.perf_counter", clock)
    return made
