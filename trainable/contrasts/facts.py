"""Contrasts from each record: its reference with a wrong value, or stopped too soon."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from random import Random
from typing import NamedTuple

from trainable.corpus.prepared import Corpus
from trainable.corpus.records import matcher_of
from trainable.metrics.facts.matcher import Mention
from trainable.metrics.facts.structure import triples_in
from trainable.metrics.text import SENTENCE_ENDS, Record, Tokens, tokenise
from trainable.settings import facts_key

ALL = "all"
VALUES = "values"
OMISSIONS = "omissions"
DRAWS = 3
"""Of other values for each term, and as many again of a triple's other entities."""
TRIES = 4 * DRAWS


class Contrast(NamedTuple):
    """A sentence of the split, with these words in place of its tokens from `start` up to `end`."""

    sentence: int
    start: int
    end: int
    words: Tokens
    subsets: frozenset[str]


class _Reference(NamedTuple):
    record: Record
    tokens: Tokens
    said: list[Mention]
    """Of the record's own facts."""


class FactContrasts:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._matcher = matcher_of(corpus.lexicon)
        self._references = cache(self._read)
        self._is_false = lru_cache(maxsize=10_000)(self._says_only_false)
        # A value is worded as training words it, so has_multiplayer[no] is "single-player".
        wordings: dict[str, dict[str, list[Tokens]]] = defaultdict(lambda: defaultdict(list))
        for _, tokens, said in self._references("train"):
            for each in said:
                if not each.is_negated:
                    wordings[each.fact[0]][each.fact[1]].append(tokens[each.start : each.end])
        self._wordings = {field: list(values.values()) for field, values in wordings.items()}

    @property
    def subsets(self) -> list[str]:
        """None, if no training text says a fact."""
        fields = {each.fact[0] for _, _, said in self._references("train") for each in said}
        return list(dict.fromkeys([ALL, VALUES, OMISSIONS, *sorted(fields)])) if fields else []

    def draw(self, split: str, seed: int) -> Iterator[Contrast]:
        random = Random(seed)
        for number, reference in enumerate(self._references(split)):
            yield from self._wrong_values(number, reference, random)
            yield from _omissions(number, reference)

    def of(self, sentence: int, seed: int) -> list[Contrast]:
        """One training sentence's, with draws of its own."""
        reference = self._references("train")[sentence]
        random = Random(f"{seed} {sentence}")
        return [*self._wrong_values(sentence, reference, random), *_omissions(sentence, reference)]

    def _read(self, split: str) -> list[_Reference]:
        return [
            _Reference(
                record, text, [m for m in self._matcher.mentions(record, text) if m.is_supported]
            )
            for references, record in self._corpus.truths(split)
            for text in references
        ]

    def _wrong_values(
        self, number: int, reference: _Reference, random: Random
    ) -> Iterator[Contrast]:
        # After a negation, another value would not say what was drawn.
        for term in (each for each in reference.said if not each.is_negated):
            field = term.fact[0]
            record = reference.record
            values = self._wordings.get(field, [])
            drawn = map(random.choice, random.sample(values, min(TRIES, len(values))))
            others = islice((words for words in drawn if self._is_false(record, words)), DRAWS)
            entities = _other_entities(record, term)
            for words in (*others, *random.sample(entities, min(DRAWS, len(entities)))):
                yield Contrast(number, term.start, term.end, words, _subsets(VALUES, field))

    def _says_only_false(self, record: Record, words: Tokens) -> bool:
        """Not if the record supports them, or if the lexicon calls them the same as its value."""
        mentions = self._matcher.mentions(record, words)
        return bool(mentions) and not any(each.is_supported for each in mentions)


_latest: dict[tuple[str, str], FactContrasts] = {}


def fact_contrasts(corpus: Corpus) -> FactContrasts:
    """The latest corpus's are kept, since matching all its references takes seconds."""
    key = corpus.fingerprint, facts_key(corpus.lexicon)
    if key not in _latest:
        _latest.clear()
        _latest[key] = FactContrasts(corpus)
    return _latest[key]


def _other_entities(record: Record, term: Mention) -> list[Tokens]:
    """Those of the input's triples that are wrong in the term's place."""
    triples = triples_in(record)
    right = {each.object for each in triples if each.predicate == term.fact[0]} | {term.fact[1]}
    entities = dict.fromkeys(name for each in triples for name in (each.subject, each.object))
    return [tokenise(name) for name in entities if name not in right and not name.startswith("[")]


def _omissions(number: int, reference: _Reference) -> Iterator[Contrast]:
    """While a new fact is to come: the end after a full stop, and a full stop after a fact."""
    _, tokens, said = reference
    first_said = {each.fact: each.start for each in reversed(said)}
    inside = {at for each in said for at in range(each.start + 1, each.end)}
    stops = [at for at, token in enumerate(tokens) if token in SENTENCE_ENDS]
    stops = [at for at in stops if at not in inside and at + 1 not in inside]
    cuts: dict[int, Tokens] = {}
    for end in (each.end for each in said if each.end not in inside):
        # A question would stop with its own mark.
        cuts[end] = (next((tokens[at] for at in stops if at >= end), "."),)
    cuts |= dict.fromkeys((at + 1 for at in stops), ())
    for cut, words in cuts.items():
        if left := sorted({field for (field, _), start in first_said.items() if start >= cut}):
            yield Contrast(number, cut, len(tokens), words, _subsets(OMISSIONS, *left))


@lru_cache(maxsize=10_000)
def _subsets(*names: str) -> frozenset[str]:
    return frozenset((ALL, *names))
