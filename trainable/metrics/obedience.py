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
    """Calls a text short, medium or long, among the training texts of records with as many facts.

    Against all texts alike, a large record could be short only by leaving facts out.
    """

    def __init__(self, texts: Iterable[tuple[Record, Tokens]]) -> None:
        lengths = defaultdict(list)
        for record, tokens in texts:
            lengths[len(record)].append(len(tokens))
        enough = min(FEWEST_TEXTS, max(map(len, lengths.values())))
        self._limits: dict[int, list[int]] = {}
        """By a record's size, the length of the longest short and of the longest medium text."""
        for size, own in sorted(lengths.items()):
            if len(own) >= enough:
                own.sort()
                last = len(own) - 1
                self._limits[size] = [own[last // 3], own[2 * last // 3]]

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
        self._known: set[object] = set()
        for own in self._counts.values():
            self._known.update(own)
        self._totals = {
            value: own.total() + len(self._known) for value, own in self._counts.items()
        }

    def __call__(self, record: Record, tokens: Tokens) -> str:
        features = _features(tokens) & self._known

        def likelihood(value: str) -> float:
            own = self._counts[value]
            total = self._totals[value]
            evidence = math.fsum(math.log((own[feature] + 1) / total) for feature in features)
            return math.log(self._priors[value]) + evidence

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
        """For each control attribute, what tells the value that a text has."""
        texts = []
        for case in self._training():
            texts += [(case, text) for text in case.references]
        judges: dict[str, Callable[[Record, Tokens], str]] = {}
        for name in self._controls:
            if name == LENGTH:
                judges[name] = LengthBuckets((case.record, text) for case, text in texts)
            else:
                labelled = [(case.controls[name], text) for case, text in texts]
                judges[name] = Classifier([(value, text) for value, text in labelled if value])
        return judges


def _features(tokens: Tokens) -> set[object]:
    return {*tokens, *pairwise(tokens)}
