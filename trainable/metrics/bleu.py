"""The counts behind BLEU, and the protocols by which a corpus's published scores were counted."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from trainable.errors import InputError, unknown
from trainable.metrics.batched import EvaluationSet, OutputToScore
from trainable.metrics.scripts import Script
from trainable.metrics.text import Tokens, ngram_counts

NONWORD = "nonword"
"""Every character that is no part of a word is a token, as in Ribeiro et al. (2021)."""


class BleuProtocol(NamedTuple):
    tokenizer: str
    """The name of one of sacrebleu's tokenisers, or NONWORD."""
    lowercase: bool = False
    references: int | None = None
    """If set, only the first so many references of an input count."""


BLEU_PROTOCOLS = {
    "e2e": BleuProtocol("13a", lowercase=True),
    "webnlg-2017": BleuProtocol(NONWORD, lowercase=True, references=3),
    "webnlg-2020": BleuProtocol("13a"),
    "13a": BleuProtocol("13a"),
    "intl": BleuProtocol("intl"),
    "zh": BleuProtocol("zh"),
    "char": BleuProtocol("char"),
    "none": BleuProtocol("none"),
}
PROTOCOL_OF_SCRIPT: dict[Script, str] = {
    "chinese": "zh",
    "japanese": "char",
    "southeast-asian": "char",
}
NGRAM_ORDERS = (1, 2, 3, 4)
BLEU_COUNTS = (
    "output_length",
    "reference_length",
    *(f"matches_{order}" for order in NGRAM_ORDERS),
    *(f"ngrams_{order}" for order in NGRAM_ORDERS),
)


def checked_protocol(name: object, place: str) -> str:
    """A protocol's key, from its name as a user typed it in `place`."""
    key = str(name).lower()
    if key not in BLEU_PROTOCOLS:
        raise InputError(f"{place}: {unknown('BLEU protocol', name, BLEU_PROTOCOLS)}")
    return key


def own_protocol(*, running_text: bool) -> str:
    """The protocol that scores a corpus's own tokens, which in running text are E2E's."""
    return "e2e" if running_text else "none"


class Bleu:
    """Counts BLEU by one protocol, on one set of inputs."""

    def __init__(self, inputs: EvaluationSet, name: str | None, *, running_text: bool) -> None:
        """name: the protocol's. None is the default for these references."""
        self._inputs = inputs
        own = own_protocol(running_text=running_text)
        if name is None and running_text:
            name = PROTOCOL_OF_SCRIPT.get(inputs.script)
        self.name = name or own
        self._is_own = self.name == own
        self._protocol = BLEU_PROTOCOLS[self.name]
        # A corpus that is only known as tokens may have lost its case, so none is claimed.
        if not (self._is_own or inputs.written):
            self._protocol = self._protocol._replace(lowercase=True)

    @property
    def needs_text(self) -> bool:
        """Whether it reads an output as it is written, and not only its tokens."""
        return not self._is_own and self._protocol.tokenizer != NONWORD

    @property
    def signature(self) -> str:
        signature = self._sacrebleu(self._inputs.stand_in_references).get_signature()
        signature.info["tok"] = self._protocol.tokenizer
        if self._protocol.references:
            signature.info["nrefs"] = f"first{self._protocol.references}"
        prefix = f"protocol:{self.name}|" if self.name.startswith("webnlg") else ""
        return f"{prefix}{signature}"

    def count(self, output: OutputToScore) -> tuple[int, ...]:
        """The output's BLEU_COUNTS."""
        return count_ngrams(self._words(output.tokens, output.text), self._references[output.place])

    @cached_property
    def _references(self) -> list[tuple[Tokens, ...]]:
        references = []
        for case, texts in zip(self._inputs.cases, self._inputs.texts, strict=True):
            words = tuple(map(self._words, case.references, texts))
            references.append(words[: self._protocol.references])
        return references

    def _words(self, tokens: Tokens, text: str) -> Tokens:
        if self._is_own:
            return tokens
        if self._protocol.tokenizer == NONWORD:
            return tuple(re.findall(r"\w+|\S", " ".join(tokens).lower()))
        cased = text.lower() if self._protocol.lowercase else text
        return tuple(self._tokenizer(cased.rstrip()).split())

    @cached_property
    def _tokenizer(self) -> Any:
        return self._sacrebleu().tokenizer

    def _sacrebleu(self, references: Any = None) -> Any:
        from sacrebleu.metrics.bleu import BLEU

        tokenizer = "none" if self._protocol.tokenizer == NONWORD else self._protocol.tokenizer
        return BLEU(lowercase=self._protocol.lowercase, tokenize=tokenizer, references=references)


# A model repeats most of its outputs from epoch to epoch, and so do the trials of a cohort.
@lru_cache(maxsize=100_000)
def count_ngrams(output: Tokens, references: tuple[Tokens, ...]) -> tuple[int, ...]:
    """One input's BLEU_COUNTS, as sacrebleu counts them on the tokens as they are."""
    allowed = _most_in_any(references).copy()
    matches = [0] * len(NGRAM_ORDERS)
    for start in range(len(output)):
        for order in NGRAM_ORDERS[: len(output) - start]:
            ngram = output[start : start + order]
            left = allowed.get(ngram)
            if left is None:
                break  # Nor can a reference hold a longer one that starts so.
            if left:
                allowed[ngram] = left - 1
                matches[order - 1] += 1
    # Of two references that are equally near in length, the shorter counts.
    lengths = map(len, references)
    closest = min(lengths, key=lambda length: (abs(length - len(output)), length), default=0)
    ngrams = (max(0, len(output) - order + 1) for order in NGRAM_ORDERS)
    return (len(output), closest, *matches, *ngrams)


def bleu_score(totals: Sequence[float]) -> float:
    """sacrebleu's own score, from the sums of BLEU_COUNTS."""
    # Imported late, as reports need this module but not sacrebleu's start-up time.
    from sacrebleu.metrics.bleu import BLEU

    output_length, reference_length, *counts = map(round, totals)
    matches = counts[: len(NGRAM_ORDERS)]
    ngrams = counts[len(NGRAM_ORDERS) :]
    return BLEU.compute_bleu(matches, ngrams, output_length, reference_length, "exp").score


@lru_cache(maxsize=50_000)
def _most_in_any(references: tuple[Tokens, ...]) -> dict[Tokens, int]:
    """How often each n-gram can be matched: the most times that any one reference has it."""
    most: Counter[Tokens] = Counter()
    for text in references:
        most |= ngram_counts(text, NGRAM_ORDERS)
    return dict(most)
