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
    """Those that are only contrasts too."""
    return set(rules).union(*rules.values())


def tokens_of(terms: Iterable[str]) -> set[str]:
    return {token for term in terms for token in term.split(JOINT)}


def spelt(term: str) -> str:
    return term.replace(JOINT, " ")


def merge(tables: Iterable[Rules]) -> Rules:
    return from_pairs(
        (term, contrast) for rules in tables for term in rules for contrast in rules[term]
    )


def from_pairs(pairs: Iterable[tuple[str, str]]) -> Rules:
    rules: Rules = {}
    for term, contrast in sorted({(normalize("NFC", a), normalize("NFC", b)) for a, b in pairs}):
        rules[term] = (*rules.get(term, ()), contrast)
    return rules
