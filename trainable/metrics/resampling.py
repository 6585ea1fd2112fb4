"""A system's score on each of the bootstrap's resamples of the inputs.

The resamples follow from the number of inputs alone, so any two systems' scores are paired.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2_000
RESAMPLES_AT_ONCE = 250

Values = NDArray[np.float64]
Formula = Callable[[Values], Values]
"""From totals, (statistics, resamples), to scores, (resamples,). Null is NaN."""


class Resampled(NamedTuple):
    statistics: Values
    """(statistics, inputs)."""
    scores: Values
    """(1 + RESAMPLES,). The first is on the inputs as they are."""


def resample(statistics: Values, formula: Formula) -> Resampled:
    return resample_each([statistics], formula)[0]


def resample_each(systems: Sequence[Values], formula: Formula) -> list[Resampled]:
    """Resample several systems on the same inputs, for little more than the cost of one."""
    stacked = np.vstack(systems)
    inputs = stacked.shape[1]
    totals = np.hstack([stacked @ weights.astype(float) for weights in _weights(inputs)])
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = [formula(own) for own in np.split(totals, len(systems))]
    return list(map(Resampled, systems, scores))


def percent(totals: Values) -> Values:
    """The formula of a part and a whole."""
    part, whole = totals
    scores = np.full(part.shape, np.nan)
    np.divide(100 * part, whole, out=scores, where=whole != 0)
    return scores


@lru_cache(maxsize=1)
def _weights(inputs: int) -> list[NDArray[np.uint8]]:
    """How often each input is drawn, in blocks of (inputs, resamples)."""
    random = np.random.default_rng(0)
    blocks = [np.ones((inputs, 1), np.uint8)]
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        drawn = random.integers(inputs, size=(RESAMPLES_AT_ONCE, inputs))
        times_drawn = [np.bincount(each, minlength=inputs) for each in drawn]
        blocks.append(np.array(times_drawn, np.uint8).T)
    return blocks
