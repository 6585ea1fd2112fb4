"""Rule tables: which terms are crucial, and what each contrasts with (section 2.1)."""

from collections.abc import Iterable
from unicodedata import normalize

Rules = dict[str, tuple[str, ...]]
"""Each crucial term's contrasts. Both are sorted, so equal rules hash alike."""


FACTS = "facts"
"""In place of a table: each record gives its own contrasts."""
JOINT = "\N{NO-BREAK SPACE}"
"""Between the tokens of a term that is a phrase. A plain space may be part of a token."""


def terms_of(rules: Rules) -> set[str]:
    """Every term of the rules, including those that are only another's contrast."""
    return set(rules).union(*rules.values())


def tokens_of(terms: Iterable[str]) -> set[str]:
    """The single tokens that these terms are made of."""
    tokens = set()
    for term in terms:
        tokens.update(term.split(JOINT))
    return tokens


def spelt(term: str) -> str:
    return term.replace(JOINT, " ")


def merge(tables: Iterable[Rules]) -> Rules:
    pairs = []
    for rules in tables:
        for term, contrasts in rules.items():
            pairs += [(term, contrast) for contrast in contrasts]
    return from_pairs(pairs)


def from_pairs(pairs: Iterable[tuple[str, str]]) -> Rules:
    """The rules that give each term these contrasts."""
    distinct = {(normalize("NFC", term), normalize("NFC", contrast)) for term, contrast in pairs}
    rules: Rules = {}
    for term, contrast in sorted(distinct):
        rules[term] = (*rules.get(term, ()), contrast)
    return rules
