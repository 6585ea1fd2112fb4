"""How a corpus's training texts word each field, and what each dialogue act lets a text add.

A training sentence that says one fact and nothing else becomes a pattern, once its subject and its
value are taken out: "Aromi serves Thai food." gives "{subject} serves {value} food." A field is
worded by the pattern that was seen with the most values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from trainable.metrics.batched import Background
from trainable.metrics.facts.entities import short_name
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.standard.inference.lists import without_lists
from trainable.metrics.standard.inference.statements import (
    ACT,
    TRUTHS,
    Statement,
    by_field_name,
    sentences_of,
    statements_of,
)
from trainable.metrics.text import Record, composed, tokenise_written

SUBJECT = "{subject}"
VALUE = "{value}"
MOST_WORDS = 16
"""A longer sentence hardly ever says just one fact."""
FEWEST_USES = 2
"""A pattern with one use may hold anything that its writer knew of that subject."""
USUAL_SHARE = 0.25
"""A way of writing is allowed where this share of the training texts have it."""
SAMPLED_TEXTS = 500

_SLOT = re.compile(f"{re.escape(SUBJECT)}|{re.escape(VALUE)}")
_ARTICLE_OF_VALUE = re.compile(rf"\ban?(?= {re.escape(VALUE)})")
_LISTED_VALUES = re.compile(rf"{re.escape(VALUE)}((,|,? and) {re.escape(VALUE)})+")
_EXCLUSIVE = re.compile(r"\b(only|exclusive|exclusively)\b")
"""A text that says "only on PC" words more than the fact "PC"."""
_LEADING_PRONOUN = re.compile(r"^(It|He|She)(?= )")
_CONVERSATIONAL = re.compile(r"[?？]|\b(I|i(?=[ '])|[Mm]y|me|[Yy]our?)\b")


@dataclass(frozen=True)
class Wordings:
    patterns: dict[str, str] = field(default_factory=dict)
    """By field, or by field[value] for a yes or a no."""
    conversational_acts: list[str] = field(default_factory=list)
    writes_lists: bool = False
    """Whether bare lists of values are usual in the corpus, as they are in product titles."""

    def sentence(self, statement: Statement) -> str:
        """
        >>> Wordings({"type": "{subject} is a {value}."}).sentence(Statement("Zur", "type", "inn"))
        'Zur is an inn.'
        """
        pattern = self.patterns.get(_pattern_key(statement))
        if pattern is None:
            return by_field_name(statement)
        article = "an" if statement.value.lower().startswith(tuple("aeiou")) else "a"
        pattern = _ARTICLE_OF_VALUE.sub(article, pattern)
        fillers = {SUBJECT: statement.subject or "It", VALUE: statement.value}
        return _SLOT.sub(lambda slot: fillers[slot[0]], pattern)

    def allows(self, record: Record, sentence: str) -> bool:
        """Whether the sentence is a question or an opinion, and the record's act asks for those."""
        return dict(record).get(ACT) in self.conversational_acts and _is_conversational(sentence)


@lru_cache(maxsize=2)
def learn_wordings(background: Background) -> Wordings:
    """The result does not depend on the order of the training texts."""
    texts: list[tuple[Record, str]] = []
    for record, references in background.training_inputs():
        texts += [(record, composed(text)) for text in references]
    matcher = Matcher(background.lexicon)
    uses: defaultdict[tuple[str, str], set[Statement]] = defaultdict(set)
    for record, text in texts:
        for statement, pattern in _patterns_in(record, text, matcher):
            uses[_pattern_key(statement), pattern].add(statement)

    def rank(candidate: tuple[str, str]) -> tuple[int, int, int, str]:
        _, pattern = candidate
        values = {statement.value for statement in uses[candidate]}
        return len(values), len(uses[candidate]), -len(pattern), pattern

    patterns = {}
    for key, pattern in sorted(uses, key=rank):
        if len(uses[key, pattern]) >= FEWEST_USES:
            patterns[key] = pattern
    return Wordings(patterns, _conversational_acts(texts), _writes_lists(texts))


def _pattern_key(statement: Statement) -> str:
    value = statement.value.lower()
    return f"{statement.field}[{value}]" if value in TRUTHS else statement.field


def _patterns_in(record: Record, text: str, matcher: Matcher) -> Iterator[tuple[Statement, str]]:
    """The pattern of each sentence that is about a single field of a single subject."""
    statements = statements_of(record)
    for sentence in sentences_of(text, (value for _, value in record)):
        is_plain = not (_is_conversational(sentence) or _EXCLUSIVE.search(sentence))
        if not is_plain or len(sentence.split()) > MOST_WORDS:
            continue
        mentions = matcher.mentions(record, tokenise_written(sentence))
        facts = {mention.fact for mention in mentions}
        said = [each for each in statements if (each.field, each.value) in facts]
        for statement in said:
            fields = {field for field, value in facts if value != statement.subject}
            values = [each.value for each in said if each.field == statement.field]
            if fields == {statement.field} and (pattern := _pattern(sentence, statement, values)):
                yield statement, pattern


def _pattern(sentence: str, statement: Statement, values: list[str]) -> str | None:
    """values: all that the sentence says of the statement's field. A list of them is one slot.

    >>> _pattern("It runs on PC and Xbox", Statement("Doom", "platform", "PC"), ["PC", "Xbox"])
    '{subject} runs on {value}.'
    """
    pattern = sentence if sentence.endswith((".", "。")) else f"{sentence.rstrip('!')}."
    if statement.subject:
        pattern = _with_slot(pattern, statement.subject, SUBJECT)
    if SUBJECT not in pattern:
        pattern = _LEADING_PRONOUN.sub(SUBJECT, pattern)
    if statement.subject and SUBJECT not in pattern:
        return None
    if statement.value.lower() in TRUTHS:
        return pattern
    for value in values:
        pattern = _with_slot(pattern, value, VALUE)
    if pattern.count(VALUE) != len(values):
        return None
    pattern = _ARTICLE_OF_VALUE.sub("a", _LISTED_VALUES.sub(VALUE, pattern))
    return pattern if pattern.count(VALUE) == 1 else None


def _with_slot(sentence: str, value: str, slot: str) -> str:
    """The sentence with the slot in place of the value, if it has that exactly once."""
    for name in (value, short_name(value)):
        as_whole_words = rf"(?<![\w{{]){re.escape(name)}(?![\w}}])"
        replaced, times = re.subn(as_whole_words, slot, sentence, flags=re.IGNORECASE)
        if times == 1:
            return replaced
    return sentence


def _is_conversational(text: str) -> bool:
    return _CONVERSATIONAL.search(text) is not None


def _conversational_acts(texts: list[tuple[Record, str]]) -> list[str]:
    every: Counter[str] = Counter()
    conversational: Counter[str] = Counter()
    for record, text in texts:
        if act := dict(record).get(ACT):
            every[act] += 1
            conversational[act] += _is_conversational(text)
    return sorted(act for act in every if conversational[act] >= USUAL_SHARE * every[act])


def _writes_lists(texts: list[tuple[Record, str]]) -> bool:
    sample = sorted(texts)[:: 1 + len(texts) // SAMPLED_TEXTS]
    with_list = 0
    for record, text in sample:
        sentences = sentences_of(text, (value for _, value in record))
        with_list += without_lists(sentences, record) != sentences
    return with_list > USUAL_SHARE * len(sample)
