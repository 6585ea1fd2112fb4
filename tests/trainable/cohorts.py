"""Training a cohort step by step, so that a test can stop it between two commits."""

from tests.support import CPU
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort


def training(store, trials, epochs, device=CPU, **settings):
    """Yields each commit. Nothing is trained beyond the last one that is asked for."""
    context = Context(str(store.root), trials[0].corpus)
    return train_cohort(TrainRequest(context, trials, epochs, **settings), device)
