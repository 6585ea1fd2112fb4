"""What a text may and must say of one record."""

from collections import Counter
from itertools import pairwise, repeat
from typing import NamedTuple

from trainable.metrics.facts.entities import qualifier
from trainable.metrics.facts.index import FactKey, LexiconIndex, Phrase, fact_key
from trainable.metrics.facts.phrases import Trie
from trainable.metrics.facts.structure import SUBJECT, facts_of, is_tree, triples_in
from trainable.metrics.text import Fact, Record, Tokens


class Expected(NamedTuple):
    facts: dict[FactKey, Fact]
    """The record's distinct facts that can be checked."""
    keys: frozenset[FactKey]
    times: Counter[FactKey]
    """How often the record has each of them."""
    supported: dict[FactKey, list[FactKey]]
    """For each value that the record supports, the facts that saying it conveys."""
    repeatable: set[FactKey]
    fields: set[str]
    open_fields: set[str]
    """The fields with a value that cannot be checked, of which a text may say anything."""
    triple_words: str
    """The words of its triples, which a text may use: "Texas", given "Abilene, Texas"."""
    new_phrases: Trie[FactKey | None]
    """The phrases of the values that the lexicon does not know."""


def expected_of(index: LexiconIndex, record: Record) -> Expected:
    stated = facts_of(record)
    has_triples = bool(triples_in(record))
    entities = {value for _, value in stated}
    facts: dict[FactKey, Fact] = {}
    open_fields = set()
    new_phrases: list[Phrase] = []
    stated_keys = [fact_key(field, value) for field, value in stated]
    for key, (field, value) in zip(stated_keys, stated, strict=True):
        if has_triples:
            phrases = index.entity_forms(field, value, qualifier(value) in entities)
        elif key not in index.checkable:
            phrases = index.forms(field, value, [value])
        else:
            phrases = []
        new_phrases += zip(phrases, repeat(key))
        if phrases or key in index.checkable:
            facts.setdefault(key, (field, value))
        else:
            open_fields.add(field)
        if index.wording_of(field).asks:
            open_fields.add(value)

    keys = [key for key in stated_keys if key in facts]
    times = Counter(keys)
    supported = _supported(index, keys, shares_values=has_triples or is_tree(record))
    repeatable = {key for key in supported if has_triples or _may_repeat(index, key)}
    if is_tree(record):
        repeatable.update(key for key in facts if len(supported[key]) > 1 or times[key] > 1)
    triple_words = ""
    if has_triples:
        triple_words = "|".join(spaced(index.normaliser.words_of_text(part)) for _, part in record)
    return Expected(
        facts=facts,
        keys=frozenset(facts),
        times=times,
        supported=supported,
        repeatable=repeatable,
        # Every set of triples has a subject, so that says nothing of an entity's role.
        fields={field for field, _ in facts} - {SUBJECT},
        open_fields=open_fields,
        triple_words=triple_words,
        new_phrases=Trie(new_phrases),
    )


def spaced(words: Tokens) -> str:
    """Join words so that one such string is found in another only as whole words."""
    return f" {' '.join(words)} "


def _supported(
    index: LexiconIndex, keys: list[FactKey], *, shares_values: bool
) -> dict[FactKey, list[FactKey]]:
    """keys: the record's, in order. shares_values: whether a value says all facts that have it."""
    facts = dict.fromkeys(keys)
    if shares_values:
        with_value: dict[Tokens, list[FactKey]] = {}
        for field, value in facts:
            with_value.setdefault(value, []).append((field, value))
        supported = {(field, value): with_value[value] for field, value in facts}
    else:
        supported = {key: [key] for key in facts}
    # Opposites side by side offer a choice, which "do you want parking?" puts in full.
    for one, other in pairwise(keys):
        if index.opposite.get(one) == other:
            supported[one] = [one, other]
            supported[other] = [other, one]
    for key in facts:
        for synonym in index.same.get(key, ()):
            if synonym not in facts:
                supported.setdefault(synonym, []).append(key)
    return supported


def _may_repeat(index: LexiconIndex, key: FactKey) -> bool:
    field, _ = key
    return key in index.generic or index.wording_of(field).repeatable
