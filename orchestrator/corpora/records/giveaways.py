"""Columns that give away the text: a copy of it, a template of it, or a rival to it.

A model that reads such a column copies its answer, so the column is left out of the records.
A value that the text merely says, such as a long title, is a fact and stays.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import TypeVar
from unicodedata import category, normalize

from orchestrator.corpora.records.cells import facts
from orchestrator.corpora.records.notation import as_record
from orchestrator.corpora.records.rows import RawRow, name_key
from trainable.metrics.text import Tokens

SOURCE_COLUMNS = ("source", "src", "input")
"""These hold a text to be rewritten, so they stay inputs even if they are nearly the text."""
SAMPLED_ROWS = 500
FEWEST_WORDS = 4
"""A shorter value or text is too like a fact to tell."""
FEWEST_SHARED_WORDS = 3
FEWEST_ROWS = 5
"""A column that is like the text in this many rows need be so in only a quarter of them."""
NEAR = 0.7
"""A value gives a text away if it has this share of the text's words."""
NEAR_IF_NAMED = 0.35
"""That share, for a column that is named like a system's output."""
WHOLE = 0.9
"""That share, for a value whose words are all in the text, since it may be a fact that is said."""

_DELEXICALISED = re.compile("delex")
_REJECTED = re.compile(r"rejected(text|response|output|completion)?s?[.-]?\d*")
_OUTPUT = re.compile("chosen|completion|generat|output|paraphras|predict|reject|response")
_BLANK = re.compile(r"\b_+\b|\{\}")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
"""Thai, Lao, Burmese, Khmer, kana and Han, in which each character is counted as a word."""

Words = Counter[str]
Row = TypeVar("Row")


def sampled(rows: Sequence[Row]) -> list[Row]:
    """Enough rows to judge a column by, and the same ones every time."""
    return Random(0).sample(rows, min(len(rows), SAMPLED_ROWS))


def giveaway_columns(
    rows: Sequence[tuple[RawRow, Sequence[str]]], fields: Sequence[str], kept: Collection[str] = ()
) -> list[str]:
    """Those of the columns `fields` that give the texts away. It never names them all.

    rows: each with its texts. kept: columns that are inputs, whatever they hold.
    """
    candidates = {name for name in fields if name_key(name) not in SOURCE_COLUMNS} - set(kept)
    filled = Counter[str]()
    near = Counter[str]()
    named = set()
    for row, texts in rows:
        values = _values(row, fields)
        for name in candidates & values.keys():
            filled[name] += 1
            if _is_named_as_a_text(name, values[name]):
                named.add(name)
            least = NEAR_IF_NAMED if _OUTPUT.search(name_key(name)) else NEAR
            if gives_away(name, values, texts, least):
                near[name] += 1

    alike = {name for name in near if _is_usual(near[name], filled[name])}
    found = named | alike
    # Where nothing else is left, rewriting that column is the task, and the audit warns of it.
    if found == set(fields):
        found = named
    if found == set(fields):
        return []
    return [name for name in fields if name in found]


def giveaway_note(names: Sequence[str]) -> str:
    listed = ", ".join(f'"{name}"' for name in names)
    return (
        f"left out of the records, since a model could copy the text from there: {listed}. "
        'If a text is there to be rewritten, call it "source".'
    )


def gives_away(
    name: str, values: Mapping[str, Sequence[str]], texts: Iterable[str], least: float = NEAR
) -> bool:
    """Whether a value of the field `name` is nearly one of the texts. values: by field.

    >>> record = {"name": ["The Old Mill"], "form": ["X-name is a quiet pub."]}
    >>> [gives_away(name, record, ["The Old Mill is a quiet pub."]) for name in record]
    [False, True]
    """
    own = values[name]
    listed = _counted(" ".join(own))
    if listed.total() < FEWEST_WORDS:
        return False
    others: list[Words] = []
    for field, its_values in values.items():
        if field != name:
            others += map(_counted, its_values)
    for text in texts:
        words = _counted(text)
        if words.total() < FEWEST_WORDS:
            continue
        if len(own) > 1 and listed == words:  # The list has the text's tokens.
            return True
        for value in own:
            # An answer repeats most of its question.
            is_question = _is_question(value) and not _is_question(text)
            if not is_question and _is_near(_counted(value), words, others, least):
                return True
    return False


def quotes_whole(value: str, text: str) -> bool:
    """Whether the value has the whole text in it, word for word."""
    if len(value) < len(text) // 2:
        return False
    words = _words(text)
    return len(words) >= FEWEST_WORDS and f" {' '.join(words)} " in f" {' '.join(_words(value))} "


def _is_near(value: Words, text: Words, others: Sequence[Words], least: float) -> bool:
    """Whether the value has the share `least` of the text. others: the other fields' values."""
    if not FEWEST_WORDS <= value.total() <= 2 * text.total():
        return False
    if value <= text:
        # A value that holds several of the other fields is a sentence about them, and no fact.
        other_facts = sum(bool(other) and other <= value for other in others)
        share = least if other_facts > 1 else WHOLE
        return value.total() >= share * text.total()
    for part in (text, _wording(text, others)):
        if (value & part).total() >= max(least * part.total(), FEWEST_SHARED_WORDS):
            return True
    return False


def _wording(text: Words, others: Iterable[Words]) -> Words:
    """The text without the facts of the other fields, for which a template has placeholders."""
    wording = text.copy()
    for value in others:
        # A longer one may be a second copy of the text, which would hide the first.
        if 2 * value.total() <= text.total():
            wording -= value
    return wording


def _is_usual(near: int, filled: int) -> bool:
    """Whether a column is near the text in enough of its filled rows to be left out."""
    return 2 * near > filled or near >= max(FEWEST_ROWS, filled / 4)


def _is_named_as_a_text(name: str, values: Sequence[str]) -> bool:
    """Whether it is named like delex_text or rejected, and is too long for a flag or a count."""
    key = name_key(name)
    if not (_DELEXICALISED.search(key) or _REJECTED.fullmatch(key)):
        return False
    return len(_words(" ".join(values))) >= FEWEST_SHARED_WORDS


def _is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def _values(row: RawRow, fields: Collection[str]) -> dict[str, list[str]]:
    """Each filled column's values. A cell that spells a record has that record's."""
    values: dict[str, list[str]] = {}
    for name, cell in row.cells:
        if name not in fields:
            continue
        for _, value in facts(name, cell, row.place_of(name)):
            record = as_record(value) or ()
            if len(record) > 1:
                values.setdefault(name, []).extend(inner for _, inner in record)
            elif value:
                values.setdefault(name, []).append(value)
    return values


def _counted(text: str) -> Words:
    return Counter(_words(text))


@lru_cache(maxsize=10_000)
def _words(text: str) -> Tokens:
    """
    >>> _words("X-name's café, 北京!")
    ('xname', 's', 'café', '北', '京')
    """
    spaced = _UNSPACED.sub(r" \g<0> ", normalize("NFKC", text).casefold())
    joined = re.sub(r"(?<=\w)[-_](?=\w)", "", _BLANK.sub(" blank ", spaced))
    # Not \w, which ends a word at each vowel sign of Devanagari.
    letters = [char if category(char)[0] in "LMN" else " " for char in joined]
    return tuple("".join(letters).split())
