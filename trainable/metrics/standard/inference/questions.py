"""What an inference model is asked about one text: does it say each fact, and does it say no more?

Such models learn from premises of one sentence, and lose track of their subject over several. So
each premise is joined into one sentence.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trainable.metrics.standard.inference.lists import without_lists
from trainable.metrics.standard.inference.spelling import respelt
from trainable.metrics.standard.inference.statements import Statement, sentences_of, statements_of
from trainable.metrics.standard.inference.wordings import Wordings
from trainable.metrics.text import Record

_BRACKETED = re.compile(r"(?<=\S) \([^()]*\)")
_OPENING_WORD = re.compile(r"^(It|He|She|They|The|This|Its|His|Her|Their)\b")


class Pair(NamedTuple):
    premise: str
    hypothesis: str


class Questions(NamedTuple):
    prose: str
    """The text without its bare lists of values."""
    facts: list[Pair]
    """For each fact of the record: does the text entail it?"""
    claims: list[Pair]
    """For each sentence of the text: do the facts entail it?"""
    remarks: list[Pair]
    """For each question or opinion that the act allows instead: do the facts contradict it?"""


def questions_on(record: Record, text: str, wordings: Wordings) -> Questions:
    statements = statements_of(record)
    values = list(dict.fromkeys(value for _, value in record))
    every_sentence = sentences_of(text, values)
    prose = every_sentence if wordings.writes_lists else without_lists(every_sentence, record)
    names = [respelt(_without_brackets(value)) for value in values]
    sentences = [respelt(sentence, names) for sentence in prose]
    questions = Questions(text if prose == every_sentence else " ".join(prose), [], [], [])
    if not statements:
        return questions

    premise = _as_one_sentence(sentences)
    for subject, field, value in statements:
        # A text need not say what tells a name from its namesakes, as in "Turn Me On (album)".
        plain = Statement(subject and _without_brackets(subject), field, _without_brackets(value))
        questions.facts.append(Pair(premise, respelt(wordings.sentence(plain))))
    described = _described(statements, wordings)
    for sentence in sentences:
        asked = questions.remarks if wordings.allows(record, sentence) else questions.claims
        asked.append(Pair(described, sentence))
    return questions


def _without_brackets(value: str) -> str:
    return _BRACKETED.sub("", value)


def _described(statements: Sequence[Statement], wordings: Wordings) -> str:
    """The statements as one sentence, in which a subject is not said twice in a row."""
    clauses = []
    last_opening = ""
    for statement in statements:
        sentence = wordings.sentence(statement)
        opening = f"{statement.subject} "
        clauses.append(sentence.removeprefix(opening) if opening == last_opening else sentence)
        last_opening = opening if sentence.startswith(opening) else ""
    return respelt(_as_one_sentence(clauses))


def _as_one_sentence(sentences: Sequence[str]) -> str:
    """
    >>> _as_one_sentence(["Aromi is a pub.", "It is cheap."]), _as_one_sentence([])
    ('Aromi is a pub, and it is cheap.', '')
    """
    if not sentences:
        return ""
    first, *others = (sentence.rstrip(" .") for sentence in sentences)
    lowered = [_OPENING_WORD.sub(lambda word: word[0].lower(), each) for each in others]
    joined = ", and ".join([first, *lowered])
    return joined if joined.endswith(("?", "!", "。")) else f"{joined}."
