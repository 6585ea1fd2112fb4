"""Contrasts by a rule table: a sentence with one of its terms replaced."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from trainable.contrasts.facts import Contrast
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import SPECIAL_WORDS, Edit, Sentences, Vocabulary
from trainable.metrics.terms import Phrases
from trainable.rules import JOINT, Rules, terms_of


def table_edits(
    rules: Rules, terms: Iterable[str], vocabulary: Vocabulary, sentences: Sentences
) -> list[Edit]:
    """terms: all that are looked for, since one outside the rules may hide a shorter one."""
    if not rules:
        return []
    # Neither the marks between sentences nor the slots for copying are any term's.
    words = np.full(len(vocabulary), "", object)
    words[len(SPECIAL_WORDS) : len(vocabulary.words)] = vocabulary.words[len(SPECIAL_WORDS) :]
    ids = {term: tuple(vocabulary.ids[w] for w in term.split(JOINT)) for term in terms_of(rules)}
    return [
        Edit(start, end, ids[contrast])
        for start, end, term, _ in Phrases(terms)(tuple(words[sentences.tokens]))
        for contrast in rules.get(term, ())
    ]


def table_contrasts(
    rules: Rules, terms: Iterable[str], corpus: Corpus, split: str
) -> Callable[[int], list[Contrast]]:
    """The same by sentence, in the corpus's own tokens."""
    find = Phrases(terms)
    sentences = list(chain.from_iterable(corpus.references(split)))
    return lambda sentence: [
        Contrast(sentence, start, end, tuple(contrast.split(JOINT)), frozenset())
        for start, end, term, _ in find(sentences[sentence])
        for contrast in rules.get(term, ())
    ]
