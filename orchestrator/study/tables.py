"""The rule tables of a study's configurations, each fitted to its corpus and checked against it."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.rules import NO_TABLE, RuleTable
from orchestrator.corpora.sources import fitted_table
from orchestrator.study.schema import AUTO
from trainable.contrasts.facts import fact_contrasts
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError, unknown
from trainable.metrics.terms import Phrases
from trainable.rules import FACTS, JOINT, spelt, terms_of

TRAINING = "train.rule_table"
EVALUATION = "eval.rule_table"
PAPERS_TABLE = "nikkei"
SHOWN_SUBSETS = 30


class Tables:
    def __init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}
        self._table, self._present = cache(self._fitted), cache(self._terms_in_training)
        self._fact_subsets = cache(lambda key: fact_contrasts(self._corpora[key]).subsets)
        self._default = cache(self._own_table)

    def training(self, values: dict[str, Any], corpus: Corpus) -> RuleTable:
        name = self.name(TRAINING, values, corpus)
        return NO_TABLE if values["loss"] == "base" else self._table(name, corpus.fingerprint)

    def evaluation(self, values: dict[str, Any], corpus: Corpus) -> RuleTable:
        return self._table(self.name(EVALUATION, values, corpus), corpus.fingerprint)

    def check(self, place: str, values: dict[str, Any], corpus: Corpus) -> Iterator[str]:
        """Refuses a table that would do nothing. Yields warnings."""
        uses = [(self.name(EVALUATION, values, corpus), "all")]
        if values["loss"] != "base":
            uses.append((self.name(TRAINING, values, corpus), values["rules"]))
            if uses[-1][0] is None:
                raise InputError(
                    f"{place}: its loss needs contrasts, and this corpus has no rule table of its "
                    f"own, nor facts that can be checked. Set {TRAINING} to a file: "
                    "`d2tctl study init` writes a first one."
                )
        for name, subset in uses:
            if name == FACTS:
                self._check_facts(place, subset, corpus)
            elif name:
                yield from self._check_table(place, name, subset, corpus.fingerprint)

    def name(self, key: str, values: dict[str, Any], corpus: Corpus) -> str | None:
        self._corpora[corpus.fingerprint] = corpus
        if key == EVALUATION and values[key]:
            return str(values[key])
        name = str(values[TRAINING])
        return self._default(corpus.fingerprint) if name == AUTO else name

    def _own_table(self, fingerprint: str) -> str | None:
        """The paper's table wherever it has a use, and otherwise the corpus's own."""
        if self._present(PAPERS_TABLE, fingerprint):
            return PAPERS_TABLE
        corpus = self._corpora[fingerprint]
        own = kind_of(corpus.format).default_rule_table(corpus)
        return None if own == FACTS and not self._fact_subsets(fingerprint) else own

    def _fitted(self, name: str | None, fingerprint: str) -> RuleTable:
        return fitted_table(name, self._corpora[fingerprint])

    def _terms_in_training(self, name: str, fingerprint: str) -> set[str]:
        terms = terms_of(self._table(name, fingerprint).rules)
        corpus = self._corpora[fingerprint]
        if not any(JOINT in term for term in terms):
            return terms & corpus.frequent_words(1)
        marks = map(Phrases(terms), chain(*corpus.references("train")))
        return {mark.term for mark in chain.from_iterable(marks)}

    def _check_facts(self, place: str, subset: str, corpus: Corpus) -> None:
        if not corpus.fields:
            raise InputError(
                f'{place}: the rule table "{FACTS}" needs a corpus of records, and this one has '
                "numbers. Name a table's file, or change --data."
            )
        if not (subsets := self._fact_subsets(corpus.fingerprint)):
            raise InputError(
                f"{place}: no training text says a fact of its record, so there are no contrasts "
                "to make. See what was understood with `d2tctl data show`, and write a facts.toml."
            )
        if subset not in subsets:
            shown = subsets[:SHOWN_SUBSETS]
            raise InputError(f"{place}: in {FACTS}, {unknown('rule subset', subset, shown)}")

    def _check_table(self, place: str, name: str, subset: str, fingerprint: str) -> Iterator[str]:
        try:
            table = self._table(name, fingerprint)
        except InputError as error:
            raise error if Path(name).is_file() else InputError(f"{place}: {error}") from None
        if subset not in table.subsets:
            raise InputError(f"{place}: in {name}, {unknown('rule subset', subset, table.subsets)}")
        seen = self._present(name, fingerprint)
        if seen.isdisjoint(table.subsets[subset]):
            which = name if subset == "all" else f"{name} (subset {subset})"
            terms = spelt(", ".join(list(table.subsets[subset])[:4]))
            raise InputError(
                f"{place}: the rule table {which} matches no training sentence: none has a token "
                f"like {terms}. Set {TRAINING} to a table for this corpus: facts for records, "
                "truce for TRUCE, e2e for E2E, nikkei for Japanese headlines, or a file."
            )
        if missing := spelt(", ".join(sorted(terms_of(table.rules) - seen))):
            yield f"No training sentence has these terms of {name}: {missing}."
