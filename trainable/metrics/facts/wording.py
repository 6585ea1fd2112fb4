"""The words by which a text may call a record's values, beyond the lexicon's phrases."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from trainable.metrics.facts.english import related_words, same_places
from trainable.metrics.facts.entities import short_name, without_accents
from trainable.metrics.facts.phrases import field_words, plain_words
from trainable.metrics.text import Record, Tokens

SMALL_WORDS = frozenset(["the", "a", "an", "of", "and", "in", "at", "on", "for", "de", "la"])
_CLASS_NOUNS = frozenset(["people", "language", "music", "cuisine", "architecture"])
"""They tell "Turkish people" from "Turkish language", and a text leaves them out."""
_SHORTEST_MISSPELT = 5
_PLAIN_LETTERS = str.maketrans("ıøłđð", "ioldd")
_MOST_WORDS_BETWEEN = 3
_LONG_NAME = 4
"""A quarter of the words of a name this long may be left out."""


@lru_cache(maxsize=100_000)
def unaccented(word: str) -> str:
    return without_accents(word).translate(_PLAIN_LETTERS) or word


@lru_cache(maxsize=50_000)
def content_words(text: str) -> Tokens:
    words = map(unaccented, plain_words(text.replace("_", " ")))
    return tuple(filter(_is_content, words))


@lru_cache(maxsize=50_000)
def other_names(value: str) -> tuple[Tokens, ...]:
    """A value without its class noun, its initials, and the other names of its country.

    >>> other_names("Massachusetts Institute of Technology"), other_names("Spain")[1]
    ((('mit',), ('m', 'i', 't')), ('spanish',))
    """
    words = content_words(short_name(value))
    names = []
    if len(words) > 1 and words[-1] in _CLASS_NOUNS:
        words = words[:-1]
        names.append(words)
    names += [tuple(name.split()) for name in same_places().get(" ".join(words), [])]
    if len(words) > 2 and all(map(str.isalpha, words)):
        initials = tuple(word[0] for word in words)
        names += [("".join(initials),), initials]
    return tuple(names)


class RecordWords:
    """The words of a record's values and fields, in every form that a text may give them."""

    def __init__(self, record: Record) -> None:
        self._own: set[str] = set()
        self._forms: set[str] = set()
        for field, value in record:
            for text in (field_words(field), value):
                self._own.update(content_words(text))
                self._forms.update(_word_forms(text))

    def has(self, word: str) -> bool:
        word = unaccented(word)
        return word in self._forms or not self._own.isdisjoint(_related(word))

    def has_misspelt(self, word: str) -> bool:
        return any(is_misspelling(unaccented(word), own) for own in self._own)


def is_misspelling(word: str, right: str) -> bool:
    """Whether one letter after the first is added, left out, changed, or swapped with the next.

    >>> is_misspelling("indonseia", "indonesia"), is_misspelling("gambia", "zambia")
    (True, False)
    """
    if word[0] != right[0] or max(len(word), len(right)) < _SHORTEST_MISSPELT:
        return False
    same = 0
    while same < len(word) and word[same] == right[same : same + 1]:
        same += 1
    ours = word[same:]
    theirs = right[same:]
    is_swap = ours[:2] == theirs[1::-1] and ours[2:] == theirs[2:]
    is_edit = theirs == ours[1:] or theirs[1:] in (ours, ours[1:])
    return (is_swap or is_edit) and word.isalpha() and right.isalpha()


def find_reworded(
    value: str, words: Tokens, free: Collection[int], spelt_right: Collection[str]
) -> tuple[int, int] | None:
    """Where the words say a value in another order or form, or by another name.

    free: the places that say no other fact. One of the value's words must be in such a place.
    spelt_right: words that are no misspelling of another.
    """
    for name in _names(value):
        if not _hits(name, words, free, spelt_right):
            continue
        hits = _hits(name, words, range(len(words)), spelt_right)
        for start, end in _windows(name, hits, words):
            if any(start <= at < end and at in free for at, _ in hits):
                return start, end
    return None


@lru_cache(maxsize=50_000)
def _names(value: str) -> list[Tokens]:
    return list(dict.fromkeys([content_words(short_name(value)), *other_names(value)]))


def _hits(
    name: Tokens, words: Tokens, places: Iterable[int], spelt_right: Collection[str]
) -> list[tuple[int, str]]:
    """Those of the places that have some word of the name, each with that word."""
    by_initial = _by_initial(name)
    hits = []
    for at in [at for at in places if words[at][0] in by_initial or not words[at].isascii()]:
        word = unaccented(words[at])
        for own in by_initial.get(word[0], ()):
            is_split = own.startswith(word) and "".join(words[at : at + 2]) == own
            if is_split or _is_form_of(word, own, word in spelt_right):
                hits.append((at, own))
    return hits


def _windows(
    name: Tokens, hits: Sequence[tuple[int, str]], words: Tokens
) -> Iterator[tuple[int, int]]:
    """The start and end of each short stretch that has the name's words."""
    wanted = set(name)
    needed = len(wanted) - len(wanted) // _LONG_NAME
    if len({own for _, own in hits}) < needed:
        return
    # "Apollo 11" is not "Apollo 12", however long the rest of its name.
    numbers = {word for word in wanted if not word.isalpha()}
    content_before = list(accumulate(map(_is_content, words)))
    for number, (first, _) in enumerate(hits):
        found: dict[str, int] = {}
        for at, own in hits[number:]:
            if content_before[at] - content_before[first] < len(name) + _MOST_WORDS_BETWEEN:
                found.setdefault(own, at)
        if len(found) >= needed and numbers <= found.keys():
            yield first, max(found.values()) + 1


@lru_cache(maxsize=50_000)
def _by_initial(name: Tokens) -> dict[str, list[str]]:
    words: dict[str, list[str]] = {}
    for word in dict.fromkeys(name):
        words.setdefault(word[0], []).append(word)
    return words


@lru_cache(maxsize=100_000)
def _is_content(word: str) -> bool:
    return word[-1].isalnum() and word not in SMALL_WORDS


@lru_cache(maxsize=100_000)
def _is_form_of(word: str, own: str, is_spelt_right: bool) -> bool:
    if word == own or word in _related(own) or own in _related(word):
        return True
    return not is_spelt_right and is_misspelling(word, own)


_related = lru_cache(maxsize=50_000)(related_words)


@lru_cache(maxsize=50_000)
def _word_forms(text: str) -> frozenset[str]:
    words = content_words(text)
    forms = set(words)
    for start, word in enumerate(words):
        forms |= _related(word)
        # A run of words may be shortened to its initials, joined up, or be a country's name.
        for end in range(start + 1, min(start + _LONG_NAME, len(words)) + 1):
            run = words[start:end]
            forms.update(["".join(each[0] for each in run), "".join(run)])
            for name in same_places().get(" ".join(run), []):
                forms.update(name.split())
    forms.update(*other_names(text))
    return frozenset(forms)
