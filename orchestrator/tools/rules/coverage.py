"""How much of a corpus a rule table speaks of, and what contrasts it makes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

from orchestrator.corpora.kinds import kind_named, kind_of
from orchestrator.corpora.rules import RuleTable, find_rule_table
from orchestrator.corpora.settings import SIMULATED, DataSettings
from orchestrator.corpora.sources import fitted_table, read_corpus
from trainable.contrasts.facts import ALL, Contrast, fact_contrasts
from trainable.corpus.prepared import SPLITS, Corpus
from trainable.errors import InputError
from trainable.metrics.terms import Phrases
from trainable.metrics.text import Tokens
from trainable.rules import JOINT, spelt, terms_of

SAMPLED_SUBSETS = 3
SAMPLES = 3
"""So many contrasts are shown of each of the first so many subsets."""


def describe_rules(
    rules: str | Path | None = None, data: Path | str = SIMULATED, *, language: str | None = None
) -> dict[str, Any]:
    """A table's subsets and terms, each counted in every split of a corpus, and some contrasts."""
    corpus, name, table = corpus_and_table(DataSettings(str(data), language=language), rules)
    if name is None:
        raise InputError(f"{data}: it has no rule table of its own. Name one, or a file.")
    sentences = {split: sentences_of(corpus, split) for split in SPLITS}
    names = fact_contrasts(corpus).subsets if table.is_facts else list(table.subsets)
    contrasts = {split: _by_subset(corpus, table, split) for split in SPLITS}
    find = Phrases(terms_of(table.rules))
    counts = {s: Counter(mark.term for mark in chain(*map(find, sentences[s]))) for s in SPLITS}

    def describe(subset: str) -> dict[str, Any]:
        own = table.subsets.get(subset, {})
        return {
            "rules": len(contrasts["train"][subset])
            if table.is_facts
            else sum(map(len, own.values())),
            "contrasts": {spelt(term): list(map(spelt, own[term])) for term in own},
            "sentences": {s: len({each.sentence for each in contrasts[s][subset]}) for s in SPLITS},
        }

    sampled = [subset for subset in names if subset != ALL][:SAMPLED_SUBSETS] or names
    return {
        "table": name,
        "simulated": kind_named(corpus.kind).is_simulated,
        "sentences": {split: len(sentences[split]) for split in SPLITS},
        "subsets": {subset: describe(subset) for subset in names},
        "terms": {
            spelt(term): {split: counts[split][term] for split in SPLITS}
            for term in sorted(terms_of(table.rules))
        },
        "glosses": table.glosses,
        "notes": corpus.notes,
        "samples": [
            {"subset": subset, **sample}
            for subset in sampled
            for sample in _samples(corpus, sentences["train"], contrasts["train"][subset])
        ],
    }


def corpus_and_table(
    data: DataSettings, rules: str | Path | None
) -> tuple[Corpus, str | None, RuleTable]:
    """With no `rules`, the table is the corpus's own, and empty if it has none."""
    # Read first, so that a misspelt name does not wait for a large corpus.
    is_facts = rules is not None and find_rule_table(str(rules)).is_facts
    corpus = read_corpus(data)
    if is_facts and not corpus.fields:
        raise InputError(
            f'{data.source}: the rules "facts" need records, and this corpus has numbers.'
        )
    name = kind_of(corpus.format).default_rule_table(corpus) if rules is None else str(rules)
    return corpus, name, fitted_table(name, corpus)


def sentences_of(corpus: Corpus, split: str) -> list[Tokens]:
    return list(chain(*corpus.references(split)))


def _by_subset(corpus: Corpus, table: RuleTable, split: str) -> dict[str, list[Contrast]]:
    found = defaultdict(list)
    if table.is_facts:
        contrasts = fact_contrasts(corpus).draw(split, seed=0)
    else:
        contrasts = _by_table(sentences_of(corpus, split), table)
    for contrast in contrasts:
        for subset in contrast.subsets:
            found[subset].append(contrast)
    return found


def _by_table(sentences: list[Tokens], table: RuleTable) -> Iterator[Contrast]:
    find = Phrases(terms_of(table.rules))
    subsets = {
        (term, other): frozenset(
            n for n, own in table.subsets.items() if other in own.get(term, ())
        )
        for term in table.rules
        for other in table.rules[term]
    }
    for number, sentence in enumerate(sentences):
        for start, end, term, _ in find(sentence):
            for other in table.rules.get(term, ()):
                yield Contrast(number, start, end, tuple(other.split(JOINT)), subsets[term, other])


def _samples(
    corpus: Corpus, sentences: list[Tokens], contrasts: list[Contrast]
) -> Iterator[dict[str, str]]:
    kind = kind_of(corpus.format)
    train = corpus.splits["train"]
    for number, start, end, words, _ in Random(0).sample(contrasts, min(SAMPLES, len(contrasts))):
        index = int(train.owners[number])
        gold = sentences[number]
        yield {
            "input": kind.record(train, index) or str(train.ids[index]),
            "reference": train.written[number]
            if train.written
            else kind.sentence(train, index, gold),
            "contrast": kind.sentence(train, index, (*gold[:start], *words, *gold[end:])),
        }
