"""A lexicon, compiled for matching: the phrases that say each fact, and how the facts relate."""

from functools import lru_cache
from itertools import chain, product

from trainable.metrics.facts.entities import names_of, short_name
from trainable.metrics.facts.lexicon import VALUE, FieldWording, Lexicon
from trainable.metrics.facts.negation import Negation
from trainable.metrics.facts.phrases import Normaliser, Trie, expand, plain_words
from trainable.metrics.text import UNSPOKEN, Fact, Tokens

FactKey = tuple[str, Tokens]
"""A fact, however its value is spelt."""
Phrase = tuple[Tokens, FactKey | None]
"""Some words, and the fact that they say. A neutral phrase says none."""

_VERBATIM = FieldWording()


def fact_key(field: str, value: str) -> FactKey:
    return field, plain_words(value)


class LexiconIndex:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._wordings = dict(lexicon.fields)
        if lexicon.usage:
            self._wordings |= dict.fromkeys(lexicon.usage.respelt_fields, _VERBATIM)
        self.field_names = {*lexicon.fields, *lexicon.known}
        self.normaliser = Normaliser(lexicon.ignore, lexicon.synonyms)
        self.negation = Negation(
            self.normaliser.words_of_text(" ".join(lexicon.negations)),
            self._phrases(lexicon.negations_after),
            lexicon.negation_reach,
        )
        self.entity_forms = lru_cache(maxsize=50_000)(self._entity_forms)
        self.usual_roles = {fact_key(field, entity) for entity, field in lexicon.entities.items()}
        """Each entity of the triples, under its commonest predicate."""
        self.hints: dict[Tokens, set[FactKey]] = {}
        """The phrases that are too vague to be held against a text, with their facts."""
        self.same: dict[FactKey, list[FactKey]] = {}
        """For a fact, all that mean the same, itself included."""
        self.opposite: dict[FactKey, FactKey] = {}
        self.generic: set[FactKey] = set()
        self.spelling: dict[FactKey, Fact] = {}
        self.checkable: set[FactKey] = set()
        """The facts that some phrase of the lexicon says."""

        phrases: list[Phrase] = []
        for field in dict.fromkeys([*lexicon.fields, *lexicon.known]):
            if self.wording_of(field).checked:
                phrases += self._add_values(field)
                self._add_relations(field)
        phrases += [(words, None) for words in self._phrases(lexicon.neutral)]
        self.trie = Trie(phrases)

    def wording_of(self, field: str) -> FieldWording:
        return self._wordings.get(field, _VERBATIM)

    def negated(self, key: FactKey) -> FactKey:
        return self.opposite.get(key, key)

    def is_bare(self, field: str) -> bool:
        """Whether a value says its fact with no word around it."""
        return VALUE in self.wording_of(field).forms

    def is_described(self, field: str) -> bool:
        """Whether the lexicon lists the field's wordings, so that no others are looked for."""
        wording = self.wording_of(field)
        return bool(wording.phrases or wording.hints or not self.is_bare(field))

    def forms(self, field: str, value: str, names: list[str]) -> list[Tokens]:
        """The field's forms, filled with each of the names by which the value may be called."""
        wording = self.wording_of(field)
        if not wording.checked or _is_unspoken(value) or not self.normaliser.words_of_text(value):
            return []
        texts = names
        if wording.forms != _VERBATIM.forms:
            forms = chain.from_iterable(map(expand, wording.forms))
            texts = [form.replace(VALUE, name) for form, name in product(forms, names)]
        return [words for words in map(self.normaliser.words_of_text, texts) if words]

    def _entity_forms(self, predicate: str, entity: str, is_two_names: bool) -> list[Tokens]:
        forms = self.forms(predicate, entity, names_of(entity, predicate, is_two_names))
        return list(dict.fromkeys(forms))

    def _add_values(self, field: str) -> list[Phrase]:
        """Take in the field's values, and return the phrases that say them."""
        wording = self.wording_of(field)
        known = self._lexicon.known.get(field, [])
        related = chain(*wording.same, *wording.opposites)
        found: list[Phrase] = []
        for value in dict.fromkeys([*known, *wording.phrases, *wording.hints, *related]):
            key = fact_key(field, value)
            self.spelling.setdefault(key, (field, value))
            phrases = self._phrases(wording.phrases.get(value, []))
            hints = self._phrases(wording.hints.get(value, []))
            name = short_name(value) if value in self._lexicon.entities else value
            forms = self.forms(field, value, [name])
            if wording.ordinary:
                hints += forms
            else:
                phrases += forms
            for words in set(hints).difference(phrases):
                self.hints.setdefault(words, set()).add(key)
            found += [(words, key) for words in phrases + hints]
            if phrases or hints:
                self.checkable.add(key)
        return found

    def _add_relations(self, field: str) -> None:
        """Take in which of the field's values are generic, opposite or the same."""
        wording = self.wording_of(field)
        self.generic.update(fact_key(field, value) for value in wording.generic)
        for pair in wording.opposites:
            one, other = (fact_key(field, value) for value in pair)
            self.opposite[one] = other
            self.opposite[other] = one
            self._check_all_if_any([one, other])
        for group in wording.same:
            keys = [fact_key(field, value) for value in group]
            self.same |= dict.fromkeys(keys, keys)
            self._check_all_if_any(keys)

    def _check_all_if_any(self, related: list[FactKey]) -> None:
        if not self.checkable.isdisjoint(related):
            self.checkable.update(related)

    def _phrases(self, patterns: list[str]) -> list[Tokens]:
        texts = chain.from_iterable(map(expand, patterns))
        return [words for words in map(self.normaliser.words_of_text, texts) if words]


def _is_unspoken(value: str) -> bool:
    # RNNLG writes both dontcare and dont_care.
    return value.lower().replace("_", "") in UNSPOKEN
