"""Is a difference real? The paired bootstrap, the sign test and Holm's correction.

The bootstrap asks whether a gain would last with other seeds and other inputs. Both systems get the
same draws. The inputs are resampled. The variance from resampling the seeds is known exactly, so it
is computed, and since a few seeds measure it poorly the interval is Student's. Plain percentiles of
three resampled seeds would be far too narrow.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from trainable.corpus.prepared import Floats
from trainable.metrics.resampling import Resampled

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05


class Difference(NamedTuple):
    mean: float
    low: float
    high: float
    p_value: float


def paired_bootstrap(
    ours: Sequence[Resampled], theirs: Sequence[Resampled], *, pair_seeds: bool = True
) -> Difference | None:
    """Our mean score over seeds, less theirs. None for a null.

    The inputs are always paired. With `pair_seeds` so are the seeds, if there are equally many.
    """
    from scipy.special import stdtr, stdtrit

    own = np.array([each.scores for each in ours])
    other = np.array([each.scores for each in theirs])
    is_paired = pair_seeds and len(ours) == len(theirs)
    samples = [own - other] if is_paired else [own, -other]
    is_null = np.isnan(np.vstack(samples).sum(axis=0))
    if is_null[0]:
        return None
    variance, freedom = _variance([sample[:, ~is_null] for sample in samples])
    pairs = zip(ours, theirs, strict=True) if is_paired else product(ours, theirs)
    differs = np.array([(a.statistics != b.statistics).any(axis=0) for a, b in pairs])
    freedom = min(freedom, differs.size)
    if 2 in (len(ours), len(theirs)):
        # Two seeds often agree by chance, which Satterthwaite's rule would take for steadiness.
        freedom = 1

    mean = float(sum(sample[:, 0].mean() for sample in samples))
    error = variance**0.5
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    p_value = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    # Chance alone puts all of k inputs on one side once in 2^(k-1) times.
    least_p = 2 * 0.5 ** int(differs.any(axis=0).sum())
    return Difference(mean, mean - margin, mean + margin, min(1.0, max(p_value, least_p)))


def _variance(samples: list[Floats]) -> tuple[float, float]:
    """Of the sum of independent samples' means, with Satterthwaite's degrees of freedom.

    Each is (seeds, 1 + resamples).
    """
    variance = float(np.sum([sample[:, 1:].mean(axis=0) for sample in samples], axis=0).var())
    from_seeds = 0.0
    denominator = 0.0
    for sample in samples:
        seeds = len(sample)
        if seeds == 1:
            continue
        observed = sample[:, 0]
        own = float(observed.var(ddof=1)) / seeds
        # A seed's luck on single inputs shows in both, and must be counted once.
        overlap = float((sample[:, 1:] - observed[:, None]).var(axis=0, ddof=1).mean()) / seeds
        variance += max(0.0, own - overlap)
        from_seeds += own
        denominator += own**2 / (seeds - 1)
    freedom = max(variance, from_seeds) ** 2 / denominator if denominator else np.inf
    return variance, freedom


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of this split, if each side were equally likely. Ties are out.

    >>> sign_test(8, 0)
    0.0078125
    """
    # In whole numbers this is exact, and a report need not wait for scipy to import.
    total = wins + losses
    ways = 1
    tail = 0
    for count in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (total - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << total))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false positive among them all is the nominal one.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted
