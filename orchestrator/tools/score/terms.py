"""The crucial terms by which files of outputs are scored."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from orchestrator.corpora.market.importing.words import SPLIT_WORD
from orchestrator.corpora.rules import find_rule_table
from orchestrator.tools.score.reading import SystemOutputs
from trainable.errors import InputError
from trainable.metrics.facts.lexicon import Lexicon
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.terms import Terms, Truth
from trainable.metrics.text import Tokens, tokenise


def terms_for(
    rules: str | Path | None, systems: Sequence[SystemOutputs]
) -> tuple[Terms | None, list[str]]:
    """The terms of the given rules, or else of the corpus's own, and notes on that choice."""
    first = systems[0].seeds[0]
    gold = first.gold
    notes = []
    if rules is None:
        if gold is None or not gold.rule_table:
            return None, ["The term metrics are left out: they need --rules."]
        rules = gold.rule_table
        notes.append(f"The term metrics use the corpus's rules: {rules}.")
    table = find_rule_table(str(rules))
    if table.is_facts and first.matcher is None:
        raise InputError("--rules facts needs a corpus of records. Give one with --data.")

    texts = _outputs_and_references(systems)
    words = set(chain.from_iterable(texts))
    split_term = tokenise if first.is_running_text else _split_at_spaces
    terms = table.fitted(words, split_term).terms(first.matcher or Matcher(Lexicon()))
    if gold is None and not any(terms.marks(text, Truth(())) for text in texts):
        raise InputError(
            f"--rules: no sentence has a term of the rule table {rules}. Give a table for these "
            "texts, and write a language without spaces as lists of tokens."
        )
    return terms, notes


def _outputs_and_references(systems: Sequence[SystemOutputs]) -> list[Tokens]:
    texts = []
    for system in systems:
        for seed in system.seeds:
            texts += [output.tokens for output in seed.outputs]
            texts += chain.from_iterable(seed.references)
    return texts


def _split_at_spaces(term: str) -> Tokens:
    return tuple(re.findall(SPLIT_WORD, term))
