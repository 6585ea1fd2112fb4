"""How much of a corpus a rule table speaks of."""

from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.corpora.kinds import kind_named
from orchestrator.corpora.rules import RuleTable, find_rule_table, nearest_packaged_table
from orchestrator.corpora.settings import SIMULATED, DataSettings
from orchestrator.corpora.sources import read_corpus
from trainable.corpus.prepared import SPLITS, Corpus
from trainable.metrics.text import Tokens
from trainable.rules import Rules, words_of


def describe_rules(rules: str | Path | None = None, data: Path | str = SIMULATED) -> dict[str, Any]:
    """A table's subsets and terms, each counted in every split of a corpus."""
    corpus, name, table = corpus_and_table(data, rules)
    sentences = {split: sentences_of(corpus, split) for split in SPLITS}
    counts = {split: Counter(chain(*sentences[split])) for split in SPLITS}
    return {
        "table": name,
        "simulated": kind_named(corpus.kind).is_simulated,
        "sentences": {split: len(sentences[split]) for split in SPLITS},
        "subsets": {
            subset: {
                "rules": sum(map(len, its_rules.values())),
                "contrasts": {term: list(contrasts) for term, contrasts in its_rules.items()},
                "sentences": {split: with_terms(sentences[split], its_rules) for split in SPLITS},
            }
            for subset, its_rules in table.subsets.items()
        },
        "terms": {
            term: {split: counts[split][term] for split in SPLITS}
            for term in sorted(words_of(table.rules))
        },
        "glosses": table.glosses,
    }


def corpus_and_table(data: Path | str, rules: str | Path | None) -> tuple[Corpus, str, RuleTable]:
    """With no `rules`, the table is the packaged one that suits the corpus best."""
    # Read first, so that a misspelt name does not wait for a large corpus.
    given = None if rules is None else find_rule_table(str(rules))
    corpus = read_corpus(DataSettings(str(data)))
    name = nearest_packaged_table(corpus)[0] if rules is None else str(rules)
    return corpus, name, given or find_rule_table(name)


def sentences_of(corpus: Corpus, split: str) -> list[Tokens]:
    return list(chain(*corpus.references(split)))


def with_terms(sentences: list[Tokens], rules: Rules) -> int:
    return sum(not rules.keys().isdisjoint(sentence) for sentence in sentences)
