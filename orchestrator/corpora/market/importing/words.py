"""From a comment's text to its tokens, with a tag for each number that the prices explain."""

import re
from collections.abc import Callable, Sequence
from unicodedata import normalize

from orchestrator.corpora.market import english
from orchestrator.corpora.market.importing.amounts import Amount, Tagger
from orchestrator.corpora.market.importing.recipe import EXACT, WHOLE
from orchestrator.corpora.market.tags import TAG, YEN, is_wide
from trainable.errors import InputError

WIDE_SPACE = "\u3000"
SPLIT_WORD = rf"{TAG}|[^ \t\r\n]+"


def settle_unit(unit: str | None, language: str, texts: Sequence[str]) -> str:
    """The word that marks an amount, or "" if none does."""
    if language == "en":
        with_wide_characters = sum(any(map(is_wide, text)) for text in texts)
        if 2 * with_wide_characters > len(texts):
            raise InputError(
                "The comments are not English. Give --language ja, or --language split."
            )
    if unit is not None:
        return unit.strip()
    is_yen = language == "ja" or (language == "split" and any(YEN in text for text in texts))
    return YEN if is_yen else ""


class Tokeniser:
    def __init__(
        self, language: str, unit: str, tolerance: float | None, amounts: str = WHOLE
    ) -> None:
        self._language = language
        self._words = _word_splitter(language)
        self._tagger = Tagger(unit, tolerance, is_exact=amounts == EXACT)

    def __call__(self, text: str, price: float, close: float) -> list[str]:
        """The text's tokens, given the latest price and the close that it has moved from."""
        text = self._normalised(text)
        tokens = []
        done = 0
        for amount in self._tagger(text, price, close):
            start, end = amount.span
            if amount.tag:
                tokens += [*self._words(text[done:start]), amount.tag]
                done = end
            elif self._language == "ja":
                # Cut all the same, or 147円高 would end in 円高, a strong yen.
                tokens += self._words(text[done:end])
                done = end
        return tokens + self._words(text[done:])

    def tagged(self, text: str, price: float, close: float) -> list[Amount]:
        """The amounts that it turns into tags."""
        amounts = self._tagger(self._normalised(text), price, close)
        return [amount for amount in amounts if amount.tag]

    def _normalised(self, text: str) -> str:
        if self._language == "en":
            return english.normalised(text).lower()
        if self._language == "ja":
            return " ".join(normalize("NFKC", text).split())
        return text


def _word_splitter(language: str) -> Callable[[str], list[str]]:
    if language == "ja":
        return _japanese()
    return re.compile(english.WORD if language == "en" else SPLIT_WORD).findall


def _japanese() -> Callable[[str], list[str]]:
    try:
        import sudachipy

        # The shortest units, in which 高 and 安 stand alone, as the paper's rules need.
        sudachi = sudachipy.Dictionary().tokenizer(sudachipy.SplitMode.A)
    except ImportError as error:
        raise InputError(
            "--language ja needs a tokeniser: pip install 'd2tctl[ja]'. "
            "For text that already has spaces between its tokens, give --language split."
        ) from error
    # A headline's spaces divide its clauses, and the paper's corpus keeps them as tokens.
    return lambda text: [word.surface().strip() or WIDE_SPACE for word in sudachi.tokenize(text)]
