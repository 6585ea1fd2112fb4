"""A first rule table for a corpus, made only of words that its training sentences have."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.corpora.rules import (
    UNKNOWN_POLARITY,
    find_rule_table,
    packaged_rule_tables,
)
from orchestrator.tools.rules.coverage import sentences_of
from orchestrator.tools.rules.swaps import fillers
from orchestrator.tools.rules.toml_files import comments, group_text, toml_value
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.files import read_toml
from trainable.metrics.text import Tokens
from trainable.rules import terms_of

Group = dict[str, list[str]]
"""Terms by polarity."""

GIVEN_TABLES = ("nikkei", "truce", "e2e")
"""The packaged tables that were written for a corpus. A mined one was not."""
OWN_TABLE = 0.75
"""A corpus with this share of a packaged table's terms is what that table was made for."""
PLACEHOLDER = (
    "The corpus has no opposites that d2tctl knows, so its rule table is a placeholder. "
    "Write your own groups in it before you trust any score but BLEU."
)
GUIDE = [
    "The terms whose confusion would make a sentence false. Each contrasts with the others in its",
    "group, so keep synonyms apart. A term is a word or a phrase, in any case. A group lists them",
    f"under up, down or neutral, or under {UNKNOWN_POLARITY} if they have no direction.",
    "",
]


def starter_rules(corpus: Corpus, source: str) -> tuple[str, list[str]]:
    """The rule file's text, and warnings."""
    sentences = sentences_of(corpus, "train")
    counts = Counter(word for word in chain(*sentences) if word)
    name, share = _nearest_packaged_table(corpus)
    warnings = []
    if share >= OWN_TABLE:
        groups = _present(_packaged(name)["group"], counts)
        origin = f"These are the groups of the packaged table {name} that this corpus has."
    elif groups := _present(_known_opposites(), counts):
        origin = "These are common opposites that this corpus has. They are only a start."
    else:
        groups = [{UNKNOWN_POLARITY: _interchangeable(sentences, counts, source)}]
        origin = "A PLACEHOLDER: two common words, so that the study runs. Replace them."
        warnings.append(PLACEHOLDER)

    parts = [comments([*GUIDE, origin, "Above each is how often its terms occur in training."])]
    terms: set[str] = set()
    for group in groups:
        seen = ", ".join(f"{term} {counts[term]:,}" for term in chain(*group.values()))
        parts.append(comments([seen]) + group_text(group))
        terms.update(*group.values())
    glosses = ""
    for term, gloss in _packaged(name).get("glosses", {}).items():
        if term in terms:
            glosses += f"{toml_value(term)} = {toml_value(gloss)}\n"
    if glosses:
        parts.append(f"[glosses]\n{glosses}")
    return "\n".join(parts), warnings


def _nearest_packaged_table(corpus: Corpus) -> tuple[str, float]:
    """The table with the largest share of its terms in the training split, and that share."""
    seen = corpus.frequent_words(1)
    shares = {}
    for name in GIVEN_TABLES:
        words = terms_of(find_rule_table(name).rules)
        shares[name] = len(words & seen) / len(words)
    return max(shares.items(), key=lambda item: item[1])


def _packaged(name: str) -> dict[str, Any]:
    return read_toml(packaged_rule_tables()[name])


def _known_opposites() -> Iterator[Group]:
    yield from _packaged("nikkei")["group"]
    for up, down in read_toml(Path(__file__).with_name("opposites.toml"))["pairs"]:
        yield {"up": [up], "down": [down]}


def _present(groups: Iterable[Group], counts: Counter[str]) -> list[Group]:
    """The groups that still have a contrast in the corpus's own words. No word is in two."""
    # In whichever letter case is commonest, as two spellings of a word must not contrast.
    unused = {word.casefold(): word for word, _ in reversed(counts.most_common())}
    present = []
    for group in groups:
        kept = {}
        for polarity, terms in group.items():
            if found := [term for term in terms if term in unused]:
                kept[polarity] = found
        if sum(map(len, kept.values())) > 1:
            present.append({polarity: list(map(unused.pop, kept[polarity])) for polarity in kept})
    return present


def _interchangeable(sentences: list[Tokens], counts: Counter[str], source: str) -> list[str]:
    """The two words that most often stand between the same neighbours, or else the commonest."""
    if len(counts) < 2:
        raise InputError(
            f"{source}: its training sentences have under two different words. Check how they "
            "were split into tokens."
        )
    best = [word for word, _ in counts.most_common(2)]
    best_count = 0
    for words in fillers(Counter(sentences)).values():
        if len(words) < 2 or "" in words:
            continue
        (first, _), (second, count) = words.most_common(2)
        if count > best_count:
            best = [first, second]
            best_count = count
    return best
