"""Between tokens and texts as they were written: where each token is, and how words are cased."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from trainable.corpus.prepared import Sample
from trainable.corpus.record_text import value_places
from trainable.metrics.text import SENTENCE_ENDS, Tokens

IN_THE_OPEN, IN_A_VALUE, AT_A_START = range(3)
"""Where a word stood. The first says most about how it is written."""


def locate(tokens: Tokens, text: str) -> list[tuple[int, int]]:
    """Each token's start and end in the text. One that is not spelt there, a tag say, is empty.

    >>> locate(("up", "<tag>", "now"), "Up 5 now")
    [(0, 2), (2, 2), (5, 8)]
    """
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = "".join(letter.lower()[0] for letter in text)
    lowered = lowered.replace("’", "'")
    spans = []
    end = 0
    for token in tokens:
        start = lowered.find(token.lower().replace("’", "'"), end)
        start, end = (end, end) if start < 0 else (start, start + len(token))
        spans.append((start, end))
    return spans


def learn_spellings(train: Iterable[Sample]) -> list[str]:
    """Each word as it is most often written inside a sentence.

    So "need" keeps its small letter, however often records have Need for Speed.
    """
    seen: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for sample in train:
        for tokens, text in zip(sample.references, sample.written, strict=False):
            in_value = value_places(tokens, sample.given.record if sample.given else ())
            starts_sentence = True
            for token, (start, end), is_value in zip(
                tokens, locate(tokens, text), in_value, strict=True
            ):
                word = text[start:end]
                place = IN_A_VALUE if is_value else IN_THE_OPEN
                if starts_sentence and word[1:] == token[1:] and not is_value:
                    word = token
                    place = AT_A_START
                if word.lower() == token:
                    seen[token][place, word] += 1
                starts_sentence = token in SENTENCE_ENDS or (starts_sentence and token in '"()')
    return [_usual(counts) for _, counts in sorted(seen.items())]


def _usual(counts: Counter[tuple[int, str]]) -> str:
    return min(counts, key=lambda each: (each[0], -counts[each], each[1]))[1]
