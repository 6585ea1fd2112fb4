"""English comments: split into lowercased words, and written out again as their corpus would."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from unicodedata import normalize

from orchestrator.corpora.market.tags import TAG
from trainable.metrics.text import SENTENCE_ENDS, Tokens

WORD = r"\d+(?:[.,:]\d+)+|\w+(?:[&'.-]\w+)*|[^\w\s]"
ABBREVIATION = re.compile(r"(?:[a-z]\.)+[a-z]|inc|corp|co|ltd|vs|approx|pts?")
"""A full stop after one of these seldom ends a sentence."""
CLINGS_LEFT = frozenset(".,;:!?%)]/”’")
CLINGS_RIGHT = frozenset("([/$£€¥“‘")
QUOTES = {'"': ("“", "”"), "'": ("‘", "’")}
NUMBER = "0"
ANY_WORD = "a"


def normalised(text: str) -> str:
    return " ".join(normalize("NFKC", text).split()).replace("’", "'")


def term_tokens(term: str) -> Tokens:
    """
    >>> term_tokens('S&P’s High, at <yen val="Δ"/>')
    ("s&p's", 'high', ',', 'at', '<yen val="Δ"/>')
    """
    words = re.findall(f"{TAG}|{WORD}", normalised(term))
    return tuple(word if re.fullmatch(TAG, word) else word.lower() for word in words)


def cased(words: Sequence[str], spellings: Mapping[str, str]) -> list[str]:
    """The words in their usual case, with a capital at the start of each sentence.

    >>> cased(["the", "u.s", ".", "market", "fell", ".", "oil", "too"], {"u.s": "U.S"})
    ['The', 'U.S', '.', 'market', 'fell', '.', 'Oil', 'too']
    """
    written = []
    starts_sentence = True
    for before, word in pairwise(["", *words]):
        spelt = spellings.get(word, word)
        is_capitalised = starts_sentence and spelt == word
        written.append(word[:1].title() + word[1:] if is_capitalised else spelt)
        if word in SENTENCE_ENDS:
            starts_sentence = not (word == "." and ABBREVIATION.fullmatch(before))
        elif not _is_mark(word):
            starts_sentence = False
    return written


def learn_spacing(texts: Iterable[str]) -> dict[str, str]:
    """The gaps between two kinds of word that these texts mostly space in an unusual way.

    >>> learn_spacing(["Up (+0.42) on $1.5bn.", "Flat—for now"])
    {'+ 0': '', '0 bn': '', 'a —': '', '— a': ''}
    """
    votes = Counter[tuple[str, str]]()
    for text in texts:
        found = list(re.finditer(WORD, normalised(text).lower()))
        gaps = _gaps([each[0] for each in found])
        for gap, (left, right) in zip(gaps, pairwise(found), strict=True):
            space = " " if left.end() < right.start() else ""
            votes[gap] += -1 if space == _usual_space(*gap) else 1
    spacing = {}
    for gap in sorted(votes):
        if votes[gap] > 0:
            spacing[" ".join(gap)] = "" if _usual_space(*gap) else " "
    return spacing


def spaces(words: Sequence[str], spacing: Mapping[str, str]) -> list[str]:
    """What goes before each of these lowercased words."""
    between = [spacing.get(" ".join(gap), _usual_space(*gap)) for gap in _gaps(words)]
    return ["", *between] if words else []


def _gaps(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The kinds of word on both sides of each gap. After a number, a word may be its unit."""
    for (left, right), word in zip(pairwise(_kinds(words)), words[1:], strict=True):
        may_be_unit = left == NUMBER and right == ANY_WORD
        yield left, (word if may_be_unit else right)


def _kinds(words: Sequence[str]) -> Iterator[str]:
    """Each word's kind: a number, any word, or the mark itself, with quotes made curly."""
    open_quotes = set[str]()
    for at, word in enumerate(words):
        if word in QUOTES:
            opening, closing = QUOTES[word]
            if word not in open_quotes and word in words[at + 1 :]:
                open_quotes.add(word)
                yield opening
            else:
                open_quotes.discard(word)
                yield closing
        elif _is_mark(word):
            yield word
        else:
            yield NUMBER if word[0].isdecimal() else ANY_WORD


def _is_mark(word: str) -> bool:
    return len(word) == 1 and not word.isalnum()


def _usual_space(left: str, right: str) -> str:
    return "" if left in CLINGS_RIGHT or right in CLINGS_LEFT else " "
