"""Which words of a text are names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import filterfalse

from trainable.metrics.facts.english import common_words, is_common, may_be_adjective, same_places
from trainable.metrics.facts.lexicon import Usage
from trainable.metrics.facts.wording import SMALL_WORDS, RecordWords
from trainable.metrics.text import SENTENCE_ENDS, Tokens

_AFTER_A_WORD = re.compile(r" (?<![\s.!?:;] )[(\"“]?([^a-z\W\d_]\w*)")
_BEFORE_A_NAME = frozenset(
    ["by", "in", "at", "from", "near", "to", "of", "called", "named", "with", "beside", "opposite"]
)
_AFTER_A_NAME = frozenset(["is", "was", "has", "had", "who"])
_FORMS_OF_ADDRESS = frozenset(["i", "mr", "mrs", "ms", "dr", "st", "jr", "sir", "ok"])
_SHORTEST_NAME = 3
"""Of a name that only its place gives away."""
_MOST_CAPITALS = 0.8
"""A text with a greater share of capitalised words is shouting, or is a headline."""


@lru_cache(maxsize=1)
def capitalised_words(text: str) -> set[str]:
    """The words that have a capital though they start no sentence, in lower case.

    >>> sorted(capitalised_words("The mill (Bath) is old. It is on the River Avon."))
    ['avon', 'bath', 'river']
    """
    found = filterfalse(str.islower, _AFTER_A_WORD.findall(text))
    return set(map(str.lower, found))


class Names:
    """Tells names from ordinary words: by capitals, by the training texts, and by their place."""

    def __init__(self, usage: Usage, values: Iterable[Tokens]) -> None:
        """values: the words of each value in training."""
        self._usage = usage
        self._names = frozenset(usage.names) - _FORMS_OF_ADDRESS
        self.titles = _FORMS_OF_ADDRESS.union(usage.titles)
        self.ordinary = self.titles.union(usage.words, common_words(), "a") - self._names
        """The words that are no name unless a capital says so."""
        self._values = values

    @cached_property
    def spelt_right(self) -> frozenset[str]:
        """The words that are never taken for a misspelling of another."""
        return self.ordinary.union(same_places(), *self._values)

    def capitals(self, text: str) -> set[str]:
        """The words of a text whose capital may make them a name."""
        if not self._usage.capitals_mark_names:
            return set()
        capitals = capitalised_words(text)
        if len(capitals) > _MOST_CAPITALS * text.count(" ") > 4:
            return set()
        return capitals

    def may_be_among(self, words: set[str], text: str) -> bool:
        """A quick test that spares most texts the search for what their record supports."""
        has_capital = not words.isdisjoint(self.capitals(text) - self.titles)
        return has_capital or not self._names.isdisjoint(words) or any(map(self._is_rare, words))

    def unsupported(
        self, words: Tokens, places: Sequence[int], text: str, record: RecordWords
    ) -> Iterator[tuple[int, int]]:
        """The start and end of each name that the record lacks.

        places: those of the words that say no fact, and are not ordinary or have a capital.
        text: as it was written, or "" if only its tokens are known.
        """
        capitals = self.capitals(text)
        strange = []
        for at in places:
            word = words[at]
            if not word[0].isalpha() or word in SMALL_WORDS or record.has(word):
                continue
            if word in self.spelt_right or not record.has_misspelt(word):
                strange.append(at)
        for start, end in _runs(words, strange):
            if self._is_name(words, start, end, capitals, text):
                yield start, end

    def _is_name(self, words: Tokens, start: int, end: int, capitals: set[str], text: str) -> bool:
        own = [word for word in words[start:end] if len(word) > 1 and word not in SMALL_WORDS]
        before = words[start - 1] if start else "."
        after = words[end] if end < len(words) else "."
        is_cased = text != text.lower()
        for word in own:
            if word in self._names and not is_common(word):
                return True
            has_capital = word in capitals if is_cased else word in self._names
            if has_capital and word not in self.titles:
                is_rare = word not in self.ordinary and not is_common(word)
                if is_rare or len(own) > 1 or before in _BEFORE_A_NAME:
                    return True
        if not self._usage.is_english:
            return False
        rare = [word for word in own if self._is_rare(word)]
        if before in SENTENCE_ENDS and any(word.title() in text for word in rare):
            is_subject = after in _AFTER_A_NAME or after.endswith("ed")
            return is_subject or not all(map(may_be_adjective, rare))
        if len(rare) != 1:
            return bool(rare)
        if before in _BEFORE_A_NAME or rare[0] in same_places():
            return True
        if may_be_adjective(rare[0]):
            return False
        if before == "the":
            return words[start - 2] in _BEFORE_A_NAME
        if before in SENTENCE_ENDS:
            return after in _AFTER_A_NAME or after.endswith("ed")
        return before in _AFTER_A_NAME and after in (".", ",", "and")

    def _is_rare(self, word: str) -> bool:
        is_word = len(word) >= _SHORTEST_NAME and word.isalpha()
        return is_word and word not in self.ordinary and not is_common(word)


def _runs(words: Tokens, places: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Join places into spans, also over the small word of "Bank of England"."""
    runs: list[list[int]] = []
    for at in places:
        if runs and words[runs[-1][-1] + 1 : at] in ((), ("of",), ("de",)):
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in runs:
        yield run[0], run[-1] + 1
