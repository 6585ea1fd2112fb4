"""The script of some references, by which a metric's own program is told how to split them."""

import re
from collections.abc import Iterable
from typing import Literal

Script = Literal["latin", "spaced", "chinese", "japanese", "southeast-asian"]
"""The first two have spaces between words. Cyrillic, Devanagari and Hangul are "spaced"."""
UNSPACED: tuple[Script, ...] = ("chinese", "japanese", "southeast-asian")

_KANA = "\u3041-\u30ff\uff66-\uff9f"
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_SOUTHEAST_ASIAN = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Tibetan, Burmese and Khmer."""
_LATIN = "A-Za-z\u00c0-\u024f\u1e00-\u1eff"
_COMMON_ENGLISH = frozenset(["the", "and", "with", "has", "it"])
_EAST_ASIAN_WORD = 3
_SOUTHEAST_ASIAN_WORD = 8
"""The mean word has fewer characters than these, so longer runs are clauses."""


def script_of(texts: Iterable[str]) -> Script:
    """The script of most of the words. Texts that someone has split into words count as spaced.

    >>> [script_of([text]) for text in ("Aromi 位于河边，供应泰国菜。", "Aromi 位于 河边 。")]
    ['chinese', 'spaced']
    >>> script_of(["The Old Quay (老码头餐厅) serves cheap Thai food in town."])
    'latin'
    """
    text = " ".join(texts)
    if text.isascii():
        return "latin"
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    if _is_unspaced(words, _KANA + _HAN, _EAST_ASIAN_WORD):
        has_kana = 10 * _count(_KANA, text) > _count(_HAN, text)
        return "japanese" if has_kana else "chinese"
    if _is_unspaced(words, _SOUTHEAST_ASIAN, _SOUTHEAST_ASIAN_WORD):
        return "southeast-asian"
    latin_words = sum(_count(_LATIN, word) > 0 for word in words)
    return "latin" if 2 * latin_words > len(words) else "spaced"


def is_english(texts: Iterable[str]) -> bool:
    """Texts are English unless they are in another script, or have accents and few English words.

    >>> is_english(["The café is cheap."]), is_english(["Kavárna je levná."])
    (True, False)
    """
    text = " ".join(texts)
    words = text.lower().split()
    accented = sum(not word.isascii() for word in words)
    common = sum(word in _COMMON_ENGLISH for word in words)
    return script_of([text]) == "latin" and accented <= 5 * common + len(words) / 100


def _is_unspaced(words: list[str], letters: str, word_length: int) -> bool:
    """Whether these letters make up most of the text, in runs that are longer than words."""
    lengths = [_count(letters, word) for word in words]
    other_words = lengths.count(0)
    own_words = len(words) - other_words
    return sum(lengths) > max(other_words, word_length * own_words)


def _count(letters: str, text: str) -> int:
    return len(re.findall(f"[{letters}]", text))
