"""Reading rule tables: groups of terms in TOML, or the authors' classes in JSON."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from orchestrator.corpora.validation import FileSection, expecting, validated
from trainable.errors import InputError, unknown
from trainable.files import read_json, read_toml
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.terms import FactTerms, TableTerms, Terms
from trainable.metrics.text import Tokens
from trainable.rules import FACTS, JOINT, Rules, from_pairs, merge, spelt

PACKAGED_STUDIES = Path(__file__).parents[2] / "studies"
UNKNOWN_POLARITY = "terms"
"""A group's key for terms whose direction nobody has given. Their rules are in `all` alone."""


@dataclass(frozen=True)
class RuleTable:
    subsets: dict[str, Rules]
    """`all` is always there, and holds every other subset."""
    glosses: dict[str, str] = field(default_factory=dict)
    is_facts: bool = False
    """Whether each record gives its own contrasts, in place of any rules."""

    @property
    def rules(self) -> Rules:
        return self.subsets["all"]

    def fitted(self, words: Collection[str], split: Callable[[str], Tokens]) -> "RuleTable":
        """The table with its terms split and cased as in the corpus that has these words."""
        cased = {word.casefold(): word for word in sorted(words)}

        def fit(term: str) -> str:
            if term in words:
                return term
            tokens = []
            for token in split(term):
                tokens.append(token if token in words else cased.get(token.casefold(), token))
            return JOINT.join(tokens) or term

        def fit_all(rules: Rules) -> Rules:
            pairs = [(fit(term), fit(contrast)) for term, contrast in rule_pairs(rules)]
            return from_pairs((term, contrast) for term, contrast in pairs if term != contrast)

        subsets = {name: fit_all(rules) for name, rules in self.subsets.items()}
        glosses = {spelt(fit(term)): gloss for term, gloss in self.glosses.items()}
        return replace(self, subsets=subsets, glosses=glosses)

    def terms(self, matcher: Matcher) -> Terms:
        return FactTerms(matcher) if self.is_facts else TableTerms(self.rules)


FACTS_TABLE = RuleTable({"all": {}}, is_facts=True)
NO_TABLE = RuleTable({"all": {}})


def rule_pairs(rules: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, str]]:
    """Each term with each of its contrasts."""
    for term, contrasts in rules.items():
        for contrast in contrasts:
            yield term, contrast


def packaged_rule_tables() -> dict[str, Path]:
    return {path.stem: path for path in sorted((PACKAGED_STUDIES / "rules").glob("*.toml"))}


def find_rule_table(name: str) -> RuleTable:
    """A packaged table's name, a file, or "facts"."""
    if name == FACTS:
        return FACTS_TABLE
    packaged = packaged_rule_tables()
    if name not in packaged and not Path(name).is_file():
        raise InputError(
            f"{unknown('rule table', name, [*packaged, FACTS])} Or give a file's path."
        )
    return read_rule_table(packaged.get(name, Path(name)))


def read_rule_table(path: Path) -> RuleTable:
    """Read groups of terms from TOML, or the authors' classes of rules from JSON."""
    table = _read_classes(path) if path.suffix.lower() == ".json" else _read_groups(path)
    if not table.rules:
        raise InputError(f"{path}: no rules. Add a term and a word that contrasts with it.")
    return table


_Terms = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    expecting('expected a list of words, such as ["rises", "climbs"].'),
]
Classes = Annotated[
    dict[str, dict[str, _Terms]],
    expecting('write the rules as {"class": {"term": ["contrast", ...]}}.'),
]


class _Group(FileSection):
    key_noun = "polarity"

    up: _Terms = []
    down: _Terms = []
    neutral: _Terms = []
    terms: _Terms = []

    @model_validator(mode="after")
    def _has_contrasts(self) -> Self:
        polarities = self.polarities
        for polarity, terms in self:
            if twice := [term for term in terms if polarities[term] != polarity]:
                raise ValueError(f'"{twice[0]}" has two polarities. Keep one.')
        if len(polarities) < 2:
            raise ValueError("nothing to contrast. Give the group two or more terms.")
        return self

    @property
    def polarities(self) -> dict[str, str]:
        """Each term's polarity: up, down, neutral or terms."""
        found: dict[str, str] = {}
        for polarity, terms in self:
            found |= dict.fromkeys(terms, polarity)
        return found


class _RuleFile(FileSection):
    group: Annotated[list[_Group], expecting("start each group with the line [[group]].")] = []
    glosses: Annotated[dict[str, str], expecting('write each as "term" = "meaning".')] = {}


def _read_groups(path: Path) -> RuleTable:
    file = validated(_RuleFile, read_toml(path), path)
    pairs: dict[str, list[tuple[str, str]]] = {"all": [], "different_type": [], "same_type": []}
    for group in file.group:
        polarity = group.polarities
        for term, contrast in permutations(polarity, 2):
            pairs["all"].append((term, contrast))
            if UNKNOWN_POLARITY not in (polarity[term], polarity[contrast]):
                same = polarity[term] == polarity[contrast]
                pairs["same_type" if same else "different_type"].append((term, contrast))
    subsets = {name: from_pairs(found) for name, found in pairs.items() if found or name == "all"}
    return RuleTable(subsets, file.glosses)


def _read_classes(path: Path) -> RuleTable:
    subsets = {}
    for name, rules in validated(Classes, read_json(path), path).items():
        pairs = list(rule_pairs(rules))
        if itself := [term for term, contrast in pairs if term == contrast]:
            raise InputError(
                f'{path}, class "{name}", term "{itself[0]}": contrasts with itself. '
                "Remove it from its own list."
            )
        if pairs:
            subsets[name] = from_pairs(pairs)
    return RuleTable({**subsets, "all": merge(subsets.values())})
