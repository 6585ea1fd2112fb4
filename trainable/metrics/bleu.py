"""The counts behind BLEU, and the protocols by which a corpus's published scores were counted."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from trainable.metrics.text import Tokens


class BleuProtocol(NamedTuple):
    token: re.Pattern[str]
    """Our own tokens are split further into these."""
    references: int
    """Only the first so many count."""
    signature: str

    def split(self, tokens: Tokens) -> Tokens:
        return tuple(self.token.findall(" ".join(tokens)))


BLEU_PROTOCOLS = {
    # Ribeiro et al. (2021): every character that is no part of a word is a token.
    "webnlg": BleuProtocol(re.compile(r"\w+|\S"), 3, "protocol:webnlg-2017"),
}
NGRAM_ORDERS = (1, 2, 3, 4)


BLEU_COUNTS = (
    "output_length",
    "reference_length",
    *(f"matches_{order}" for order in NGRAM_ORDERS),
    *(f"ngrams_{order}" for order in NGRAM_ORDERS),
)


# A model repeats most of its outputs from epoch to epoch, and so do the trials of a cohort.
@lru_cache(maxsize=100_000)
def count_ngrams(
    output: Tokens, references: tuple[Tokens, ...], protocol: str | None = None
) -> tuple[int, ...]:
    """One input's BLEU_COUNTS, as sacrebleu counts them on the tokens as they are."""
    if protocol:
        own = BLEU_PROTOCOLS[protocol]
        output, references = own.split(output), tuple(map(own.split, references[: own.references]))
    allowed, matches = _most_in_any(references).copy(), [0] * len(NGRAM_ORDERS)
    for start in range(len(output)):
        for order in NGRAM_ORDERS[: len(output) - start]:
            ngram = output[start : start + order]
            left = allowed.get(ngram)
            if left is None:
                break  # Nor can a reference hold a longer one that starts so.
            if left:
                allowed[ngram] = left - 1
                matches[order - 1] += 1
    closest = min(map(len, references), key=lambda length: (abs(length - len(output)), length))
    ngrams = (max(0, len(output) - order + 1) for order in NGRAM_ORDERS)
    return (len(output), closest, *matches, *ngrams)


def bleu_score(totals: Sequence[float]) -> float:
    """From the sums of BLEU_COUNTS."""
    # Imported late, as reports need this module but not sacrebleu's start-up time.
    from sacrebleu.metrics.bleu import BLEU

    output_length, reference_length, *counts = map(round, totals)
    matches, ngrams = counts[: len(NGRAM_ORDERS)], counts[len(NGRAM_ORDERS) :]
    return BLEU.compute_bleu(matches, ngrams, output_length, reference_length, "exp").score


def bleu_signature(
    reference_counts: Iterable[int], *, running_text: bool = False, protocol: str | None = None
) -> str:
    """sacrebleu's signature for inputs with these numbers of references."""
    from sacrebleu.metrics.bleu import BLEU

    streams = list(zip_longest(*(["word"] * count for count in set(reference_counts))))
    tokenizer = "13a" if running_text else "none"
    signature = BLEU(lowercase=running_text, tokenize=tokenizer, references=streams).get_signature()
    if protocol:
        own = BLEU_PROTOCOLS[protocol]
        signature.info |= {"nrefs": f"first{own.references}", "tok": "nonword"}
        return f"{own.signature}|{signature}"
    return str(signature)


@lru_cache(maxsize=50_000)
def _most_in_any(references: tuple[Tokens, ...]) -> dict[Tokens, int]:
    """How often each n-gram can be matched."""
    most: Counter[Tokens] = Counter()
    for text in references:
        spans = ((at, at + order) for order in NGRAM_ORDERS for at in range(len(text) - order + 1))
        most |= Counter(text[start:end] for start, end in spans)
    return dict(most)
