"""A split's references and their contrastive twins, in a pretrained model's tokens."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from trainable.contrasts.facts import Contrast
from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.corpus.spelling import locate
from trainable.metrics.text import SENTENCE_ENDS, Tokens, tokenise
from trainable.pretrained.subwords import Ids, Subwords


class Twin(NamedTuple):
    """A sentence that is its gold one up to a place, and differs there."""

    place: int
    ending: tuple[int, ...]
    """From that place, up to and with the end."""


class EncodedExample(NamedTuple):
    source: Ids
    target: Ids
    twins: Sequence[Twin] = ()

    def as_twin(self, twin: Twin) -> "EncodedExample":
        return EncodedExample(self.source, [*self.target[: twin.place], *twin.ending])


class Examples:
    def __init__(self, corpus: Corpus, name: str, subwords: Subwords) -> None:
        self._corpus = corpus
        self._split = corpus.splits[name]
        self._subwords = subwords
        self._cases = list(corpus.cases(name))
        self._tokens = [tokens for case in self._cases for tokens in case.references]
        written = payload_of(corpus).written(corpus, name)
        self.texts = list(chain(*written) if written else map(" ".join, self._tokens))

    def take(
        self, sentences: Sequence[int], inputs: Iterable[int], contrasts: Sequence[Contrast] = ()
    ) -> list[EncodedExample]:
        """inputs: one for each sentence. contrasts: of any of the sentences."""
        sources = self._subwords.inputs(self._split, inputs)
        targets = self._subwords.targets([self.texts[each] for each in sentences])
        gold = dict(zip(sentences, targets, strict=True))
        twins: dict[int, dict[Twin, None]] = {each: {} for each in sentences}
        spans = {
            each: locate(self._tokens[each], self.texts[each]) for each in sentences if contrasts
        }
        # Whole texts, since a word's subwords depend on its neighbours.
        others = self._subwords.targets(
            [self._text(each, spans[each.sentence]) for each in contrasts]
        )
        for contrast, ids in zip(contrasts, others, strict=True):
            pairs = enumerate(zip(gold[contrast.sentence], ids, strict=False))
            place = next((at for at, (right, wrong) in pairs if right != wrong), None)
            if place is not None:
                twins[contrast.sentence][Twin(place, tuple(ids[place:]))] = None
        return [
            EncodedExample(source, target, list(twins[each]))
            for each, source, target in zip(sentences, sources, targets, strict=True)
        ]

    def _text(self, contrast: Contrast, spans: list[tuple[int, int]]) -> str:
        """The reference as it is written, with other words that are cased to fit."""
        sentence, start, end, words, _ = contrast
        text = self.texts[sentence]
        tokens = self._tokens[sentence]
        head = text[: spans[start][0]]
        tail = text[spans[end - 1][1] :]
        if not words or words[0] in SENTENCE_ENDS:
            return head.rstrip() + "".join(words) + tail
        case = self._cases[self._split.owners[sentence]]
        write = payload_of(self._corpus).text
        if words in self._values:
            written = self._values[words]
        else:
            # After another word, so that it is not cased as the start of a sentence.
            written = write(self._corpus, case, ("x", *words))[1:].strip()
        starts_sentence = not start or tokens[start - 1] in SENTENCE_ENDS
        if starts_sentence and text[spans[start][0] :][:1].isupper():
            written = written[:1].upper() + written[1:]
        return head + written + tail

    @cached_property
    def _values(self) -> dict[Tokens, str]:
        """The records' names as they spell them. Miscased, they would be too easy to reject."""
        records = chain(self._corpus.splits["train"].records, self._split.records)
        values = dict.fromkeys(value for given in records for _, value in given.record)
        return {tokenise(value): value for value in values}
