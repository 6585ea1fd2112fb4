"""Between texts and a pretrained model's own tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from unicodedata import combining, normalize

from trainable.corpus.prepared import InputFormat, Split
from trainable.corpus.storage import payload_of
from trainable.metrics.text import SENTENCE_ENDS, Tokens
from trainable.pretrained.loading import Unfit, config_of, tokenizer_of
from trainable.settings import MAX_TOKENS, Trial

Ids = list[int]

PLAIN_FORMS = str.maketrans("ıłŁøØđĐ", "ilLoOdD")
"""Letters whose marks Unicode does not set apart."""
_WORD = re.compile(r"\w+")


class Subwords:
    def __init__(self, folder: Path, trial: Trial, format: InputFormat) -> None:
        assert trial.pretrained is not None
        self._tokenizer, config = tokenizer_of(folder), config_of(folder)
        self._format, self._payload = format, payload_of(format)
        self._template, self._controls = trial.pretrained.template, trial.model.controls != "none"
        self._has_encoder: bool = config.is_encoder_decoder
        self._stand_in = cache(self._find_stand_in)
        self.end: int = self._tokenizer.eos_token_id
        if self.end is None:
            raise Unfit("its tokeniser cannot end a text. Name a model that writes text.")
        self._unknown = self._tokenizer.unk_token_id
        if self._unknown == self.end:  # As in tokenisers of bytes, to which nothing is unknown.
            self._unknown = None
        self._unsaid = set(self._tokenizer.all_special_ids) - {self._unknown}

        positions = getattr(config, "max_position_embeddings", None) or 2 * MAX_TOKENS
        room = positions if self._has_encoder else positions // 2
        self.longest_input: int = min(trial.pretrained.max_input_tokens, room)
        self.longest_text: int = room if self._has_encoder else positions - self.longest_input

    def prompt(self, split: Split, index: int) -> str:
        given = self._payload.spelt_out(self._format, split, index, self._template, self._controls)
        return self._template.prompt.format(input=given) + ("" if self._has_encoder else "\n")

    def inputs(self, split: Split, places: Iterable[int], *, cut: bool = True) -> list[Ids]:
        """One that is too long loses its tail, but for the token that ends it."""
        most, every = self.longest_input, self._ids([self.prompt(split, at) for at in places], True)
        return [[*ids[: most - 1], ids[-1]] if cut and len(ids) > most else ids for ids in every]

    def targets(self, texts: Sequence[str], *, cut: bool = True) -> list[Ids]:
        """Each with its end."""
        every = self._ids(texts, self._has_encoder)
        every = [ids[:-1] if ids[-1:] == [self.end] else ids for ids in every]
        return [[*ids[: self.longest_text - 1 if cut else None], self.end] for ids in every]

    def lacking(self, texts: Iterable[str]) -> set[str]:
        """The characters of these texts that the tokeniser has no token for."""
        return {each for each in set().union(*texts) if self._lacks(each)}

    @property
    def stops(self) -> Ids:
        """A mark has one token where it follows a word, and may have another where it does not."""
        marks = self._ids(
            [before + mark for mark in SENTENCE_ENDS for before in ("a", "a ")], False
        )
        return [self.end, *{ids[-1] for ids in marks if self._text(ids[-1:]) in SENTENCE_ENDS}]

    def spell(self, ids: Sequence[int], split: Split, index: int) -> Tokens:
        """A word of the input that the tokeniser cannot write gets its own spelling back."""
        text, words = self._text(ids), _WORD.findall(self.prompt(split, index))
        lost = [word for word in words if not all(self._stand_in(each) is None for each in word)]
        spellings = dict(zip(map(self._text, self._ids(lost, False)), lost, strict=True))
        for seen in sorted(spellings.keys() - {"", *words}, key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(seen)}(?!\w)", spellings[seen], text)
        return self._payload.tokens(text)

    def _ids(self, texts: Sequence[str], with_marks: bool) -> list[Ids]:
        table = {ord(each): self._stand_in(each) or each for each in set().union(*texts)}
        return self._encode([text.translate(table) for text in texts], with_marks) if texts else []

    def _encode(self, texts: list[str], with_marks: bool = False) -> list[Ids]:
        # A user's own "<|endoftext|>" stays text, as far as the tokeniser has another spelling.
        found = self._tokenizer(
            texts,
            add_special_tokens=with_marks,
            split_special_tokens=True,
            return_attention_mask=False,
            verbose=False,
        )
        return list(found["input_ids"])

    def _text(self, ids: Sequence[int]) -> str:
        said = [each for each in ids if each not in self._unsaid]
        return " ".join(self._tokenizer.decode(said, clean_up_tokenization_spaces=False).split())

    def _lacks(self, text: str) -> bool:
        return self._unknown in self._encode([text])[0]

    def _find_stand_in(self, character: str) -> str | None:
        """None if it needs none. Otherwise it is the letter without its marks, if that is known."""
        if not self._lacks(character):
            return None
        parts = normalize("NFKD", character.translate(PLAIN_FORMS))
        plain = "".join(each for each in parts if not combining(each))
        return character if self._lacks(plain) else plain
