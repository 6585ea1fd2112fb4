"""NIST (Doddington, 2002), as the script mteval-v13a counts it."""

import math
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from trainable.metrics.batched import OutputToScore, Statistics
from trainable.metrics.standard.base import WordMetric
from trainable.metrics.text import Tokens, ngram_counts, split_13a

ORDERS = range(1, 6)
BREVITY = math.log(0.5) / math.log(2 / 3) ** 2
"""With this, outputs of two thirds the references' length get half the score."""
_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
"""The script leaves any other capital as it is."""


class Nist(WordMetric):
    heading = "NIST"
    is_percent = False
    splitting = "case:lc|tok:13a"

    def split(self, text: str) -> Tokens:
        return split_13a(text.translate(_LOWERCASE))

    @property
    def signature(self) -> str:
        return f"{self.words_signature}|n:{len(ORDERS)}|as:mteval-v13a"

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        """The bits matched and the n-grams of each order, and then the references' sizes."""
        information, most_in_any = self._prepared
        for output in outputs:
            tokens = self.words(output)
            matched = [0.0] * len(ORDERS)
            allowed = most_in_any[output.place]
            for ngram, count in ngram_counts(tokens, ORDERS).items():
                if ngram in allowed:
                    matched[len(ngram) - 1] += information[ngram] * min(count, allowed[ngram])
            ngrams = (max(0, len(tokens) - order + 1) for order in ORDERS)
            references = self.references[output.place]
            yield (*matched, *ngrams, sum(map(len, references)), len(references), 1)

    def score(self, totals: Statistics) -> float:
        *counts, reference_tokens, references, inputs = totals
        matched = counts[: len(ORDERS)]
        ngrams = counts[len(ORDERS) :]
        if not (ngrams[0] and reference_tokens):
            return 0.0
        references_per_input = references / inputs
        ratio = min(1.0, ngrams[0] / (reference_tokens / references_per_input))
        gain = sum(bits / max(1, count) for bits, count in zip(matched, ngrams, strict=True))
        return gain * math.exp(BREVITY * math.log(ratio) ** 2)

    @cached_property
    def _prepared(self) -> tuple[dict[Tokens, float], list[dict[Tokens, int]]]:
        """The bits that each n-gram's last word carries, and how often an input can match each."""
        everywhere: Counter[Tokens] = Counter()
        most_in_any = []
        for references in self.references:
            most: dict[Tokens, int] = {}
            for reference in references:
                counts = ngram_counts(reference, ORDERS)
                everywhere.update(counts)
                everywhere[()] += len(reference)
                most |= {ngram: n for ngram, n in counts.items() if n > most.get(ngram, 0)}
            most_in_any.append(most)
        bits = {}
        for ngram, count in everywhere.items():
            # To the script's Perl, the word "0" is as false as no word at all.
            context = () if ngram[:-1] == ("0",) else ngram[:-1]
            if ngram:
                bits[ngram] = math.log2(everywhere[context] / count)
        return bits, most_in_any
