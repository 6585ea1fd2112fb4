"""Which training input is nearest to another input, for numbers and for records."""

from collections import defaultdict

import numpy as np

from trainable.corpus.prepared import Given, Indices, Split

ROWS_AT_ONCE = 500


def nearest_numbers(train: Split, split: Split) -> Indices:
    """By Euclidean distance, among the training inputs of the same hour if there are any.

    Much of a comment follows from its hour.
    """
    nearest = np.zeros(len(split.ids), np.int64)
    for hour in np.unique(split.hours):
        pool = np.flatnonzero(train.hours == hour)
        if not len(pool):
            pool = np.arange(len(train.hours))
        # In fp32 the difference of two large sums would lose a near copy among the rest.
        known = train.features[pool].astype(np.float64)
        squares = np.einsum("ij,ij->i", known, known)
        asking = np.flatnonzero(split.hours == hour)
        for rows in np.split(asking, range(ROWS_AT_ONCE, len(asking), ROWS_AT_ONCE)):
            # The squared distance, less the asking input's own square.
            distances = squares - 2 * split.features[rows] @ known.T
            nearest[rows] = pool[np.argmin(distances, axis=1)]
    return nearest


def nearest_records(train: list[Given], asking: list[Given]) -> Indices:
    """The distance between two records is the number of facts that only one of them has."""
    holders = defaultdict(list)
    for index, given in enumerate(train):
        for fact in set(given.record):
            holders[fact].append(index)
    sizes = np.array([len(set(given.record)) for given in train])
    nearest = []
    for given in asking:
        distances = sizes.copy()
        for fact in set(given.record):
            distances[holders[fact]] -= 2
        nearest.append(distances.argmin())
    return np.array(nearest)
