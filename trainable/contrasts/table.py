"""Contrasts by a rule table: a sentence with one of its terms replaced."""

from collections.abc import Collection, Iterable
from itertools import chain

from trainable.contrasts.facts import Contrast
from trainable.corpus.prepared import Corpus
from trainable.corpus.record_text import blank_out
from trainable.metrics.terms import Phrases
from trainable.rules import JOINT, Rules


class TableContrasts:
    """A `ContrastSource` for one split."""

    def __init__(
        self,
        rules: Rules,
        terms: Iterable[str],
        corpus: Corpus,
        name: str,
        delexicalised: Collection[str] = (),
    ) -> None:
        """terms: all that are looked for, since one outside the rules may hide a shorter one.

        delexicalised: fields whose values the model sees as placeholders, and so hold no terms.
        """
        self._rules = rules
        self._find_terms = Phrases(terms)
        self._split = corpus.splits[name]
        self._sentences = list(chain.from_iterable(corpus.references(name))) if rules else []
        self._delexicalised = delexicalised

    def __call__(self, sentence: int) -> list[Contrast]:
        if not self._rules:
            return []
        tokens = self._sentences[sentence]
        if self._delexicalised:
            tokens = blank_out(tokens, self._split.record_of(sentence), self._delexicalised)
        contrasts = []
        for mark in self._find_terms(tokens):
            for other in self._rules.get(mark.term, ()):
                words = tuple(other.split(JOINT))
                contrasts.append(Contrast(sentence, mark.start, mark.end, words, frozenset()))
        return contrasts
