"""Which sentences each batch has, and its learning rate. Both follow from the epoch alone."""

import math

import numpy as np

from trainable.corpus.prepared import Indices
from trainable.settings import TrainSettings, Trial, random_stream


def batches_of(trial: Trial, sentences: int, epoch: int) -> list[Indices]:
    """An epoch's batches. Epochs are cut from one shuffled pass over the corpus after another."""
    size = trial.train.epoch_size or sentences
    batch_size = trial.train.batch_size
    whole_passes, skipped = divmod((epoch - 1) * size, sentences)
    last_pass = math.ceil(epoch * size / sentences)
    orders = []
    for number in range(whole_passes + 1, last_pass + 1):
        orders.append(random_stream(trial.seed, number, "order").permutation(sentences))
    chosen = np.concatenate(orders)[skipped : skipped + size]
    return np.split(chosen, range(batch_size, size, batch_size))


def learning_rates(settings: TrainSettings, sentences: int, epoch: int) -> list[float]:
    """The learning rate of each of an epoch's batches.

    >>> learning_rates(TrainSettings(8, batch_size=5, decay=0.5, warmup_steps=4), 15, epoch=2)
    [4.0, 4.0, 4.0]
    >>> learning_rates(TrainSettings(8, batch_size=5, decay=0.5, warmup_steps=4), 15, epoch=1)
    [2.0, 4.0, 6.0]
    """
    batches = math.ceil((settings.epoch_size or sentences) / settings.batch_size)
    rate = settings.learning_rate * settings.decay ** (epoch - 1)
    steps = range((epoch - 1) * batches + 1, epoch * batches + 1)
    return [rate * min(1, step / (settings.warmup_steps or 1)) for step in steps]


def input_owners(trial: Trial, owners: Indices) -> Indices:
    """The input that each training sentence is given."""
    if trial.train.shuffle_inputs:
        return random_stream(trial.seed, 0, "inputs").permutation(owners)
    return owners


def parts_of(count: int, parts: int) -> list[slice]:
    """Cuts `count` items into at most so many slices.

    >>> [(part.start, part.stop) for part in parts_of(5, 2)]
    [(0, 3), (3, 6)]
    """
    size = math.ceil(count / parts)
    return [slice(first, first + size) for first in range(0, count, size)]
