"""What a training split tells the matcher, so that a corpus needs no lexicon of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from trainable.metrics.facts.entities import short_name
from trainable.metrics.facts.lexicon import FieldWording, Lexicon
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.phrases import plain_words
from trainable.metrics.facts.structure import facts_of, triples_in
from trainable.metrics.text import Fact, Record, Tokens, tokenise

_Train = Mapping[Record, Sequence[str]]


class _Tally(NamedTuple):
    """In how many of the training references each fact is so."""

    said: Counter[Fact]
    missing: Counter[Fact]
    unsupported: Counter[Fact]


def learn_lexicon(written: Lexicon, train: _Train) -> Lexicon:
    """Add each field's values. Of a field that `written` does not describe, the references tell:

    - whether it can be checked: they must spell its value at least half of the time;
    - which values are ordinary words, such as a grade "A": those said more often without support
      than with it. They are looked for only where the record has them.
    """
    facts = Counter(fact for record in train for fact in facts_of(record))
    known: dict[str, list[str]] = {}
    for field, value in sorted(facts):
        known.setdefault(field, []).append(value)
    lexicon = replace(written, known=known)
    if train and all(map(triples_in, train)):
        return _with_entities(lexicon, facts, train)
    if known.keys() <= written.fields.keys():
        return lexicon

    said, missing, unsupported = _tally(lexicon, train)
    wordings = dict(written.fields)
    for field in sorted(known.keys() - written.fields.keys()):
        own = [(field, value) for value in known[field]]
        if sum(said[fact] - missing[fact] for fact in own) < 0:
            wordings[field] = FieldWording(checked=False)
        known[field] = [fact[1] for fact in own if said[fact] >= unsupported[fact]]
    return replace(written, fields=wordings, known=known)


def _with_entities(lexicon: Lexicon, facts: Counter[Fact], train: _Train) -> Lexicon:
    """An entity is an ordinary word or not whatever its predicate. Every predicate is checked,
    since most are too rare for their references to tell.
    """
    commonest_last = sorted(facts, key=lambda fact: (facts[fact], fact))
    entities = {entity: field for field, entity in commonest_last}
    said, _, unsupported = _tally(replace(lexicon, entities=entities), train)
    support: Counter[Tokens] = Counter()
    names = {entity: plain_words(short_name(entity)) for entity in entities}
    for fact in facts:
        support[names[fact[1]]] += said[fact] - unsupported[fact]
    kept = {entity: field for entity, field in entities.items() if support[names[entity]] >= 0}
    known = {field: [v for v in values if v in kept] for field, values in lexicon.known.items()}
    return replace(lexicon, known=known, entities=kept)


def _tally(lexicon: Lexicon, train: _Train) -> _Tally:
    matcher = Matcher(lexicon)
    tally = _Tally(Counter(), Counter(), Counter())
    for record, references in train.items():
        for reference in references:
            found = matcher.check(record, tokenise(reference))
            tally.said.update(set(found.facts).difference(found.missing))
            tally.missing.update(found.missing)
            tally.unsupported.update(found.unsupported)
    return tally
