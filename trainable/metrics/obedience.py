"""Control attributes: what a text is asked to be like, and whether it is."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from trainable.metrics.protocol import Case, Metric
from trainable.metrics.text import Record, Tokens

LENGTH = "length"
LENGTHS = ("short", "medium", "long")
FEWEST_TEXTS = 30
"""A size of record with fewer training texts borrows the limits of the nearest size."""


class LengthBuckets:
    """Thirds of the training texts, among records of as many facts.

    Against all texts alike, a large record could be short only by leaving facts out.
    """

    def __init__(self, texts: Iterable[tuple[Record, Tokens]]) -> None:
        lengths = defaultdict(list)
        for record, tokens in texts:
            lengths[len(record)].append(len(tokens))
        enough = min(FEWEST_TEXTS, max(map(len, lengths.values())))
        self._limits = {
            size: [sorted(own)[(len(own) - 1) * third // 3] for third in (1, 2)]
            for size, own in sorted(lengths.items())
            if len(own) >= enough
        }

    def __call__(self, record: Record, tokens: Tokens) -> str:
        nearest = min(self._limits, key=lambda size: abs(size - len(record)))
        return LENGTHS[bisect_left(self._limits[nearest], len(tokens))]


class Classifier:
    """Naive Bayes on a text's words and pairs of words, for an attribute that a column gave."""

    def __init__(self, texts: Sequence[tuple[str, Tokens]]) -> None:
        self._counts: dict[str, Counter[object]] = defaultdict(Counter)
        for value, tokens in texts:
            self._counts[value].update(_features(tokens))
        self._priors = Counter(value for value, _ in texts)
        self._known = set[object]().union(*self._counts.values())
        self._totals = {v: own.total() + len(self._known) for v, own in self._counts.items()}

    def __call__(self, record: Record, tokens: Tokens) -> str:
        features = _features(tokens) & self._known

        def likelihood(value: str) -> float:
            own = self._counts[value]
            total = self._totals[value]
            return math.log(self._priors[value]) + math.fsum(
                math.log((own[feature] + 1) / total) for feature in features
            )

        return max(sorted(self._counts), key=likelihood)


class Obedience(Metric):
    """The attributes that an output has, per attribute that was asked for."""

    def __init__(self, controls: Collection[str], training: Callable[[], Iterable[Case]]) -> None:
        self._controls = controls
        self._training = training

    def count(self, output: Tokens, case: Case) -> tuple[float, float]:
        asked = {name: value for name, value in case.controls.items() if value}
        obeyed = (self._judges[name](case.record, output) == asked[name] for name in asked)
        return sum(obeyed), len(asked)

    @cached_property
    def _judges(self) -> dict[str, Callable[[Record, Tokens], str]]:
        texts = [(case, text) for case in self._training() for text in case.references]
        return {
            name: LengthBuckets((case.record, text) for case, text in texts)
            if name == LENGTH
            else Classifier([(c.controls[name], text) for c, text in texts if c.controls[name]])
            for name in self._controls
        }


def _features(tokens: Tokens) -> set[object]:
    return {*tokens, *pairwise(tokens)}
