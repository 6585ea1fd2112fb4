"""Training a cohort step by step, so that a test can stop it between two commits."""

from tests.support import CPU
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort


def training(store, trials, epochs, device=CPU, **settings):
    """Commits and yields each epoch. Nothing is trained beyond the last one that is asked for."""
    context = Context(store.address, trials[0].corpus)
    settings = {"commit_seconds": 0} | settings
    return train_cohort(TrainRequest(context, trials, epochs, **settings), device)
