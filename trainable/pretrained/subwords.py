"""Between texts and a pretrained model's own tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import category, combining, normalize

from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.metrics.text import SENTENCE_ENDS, Tokens
from trainable.model_folder import Unfit, config_of, tokenizer_of
from trainable.pretrained.special_tokens import FENCE, Marks, SpecialTokens
from trainable.settings import MAX_TOKENS, Trial

Ids = list[int]

PLAIN_FORMS = str.maketrans("ıłŁøØđĐ", "ilLoOdD")
"""Letters whose marks Unicode does not set apart."""
_MARKS = "".join(each for each in map(chr, range(0x10000)) if category(each).startswith("M"))
"""Such as the vowel signs of Devanagari, which are no part of a word to `re`."""
_WORD = re.compile(rf"\w[\w{_MARKS}]*")
_WORD_OR_SIGN = re.compile(rf"{_WORD.pattern}|\S")


class Subwords:
    def __init__(self, folder: Path, trial: Trial, format: InputFormat) -> None:
        tuning = trial.pretrained
        assert tuning is not None
        self.config = config_of(folder)
        self.has_encoder: bool = self.config.is_encoder_decoder
        self._tokenizer = tokenizer_of(folder)
        self.end: int = self._tokenizer.eos_token_id
        if self.end is None:
            raise Unfit("its tokeniser cannot end a text. Name a model that writes text.")
        self.special = SpecialTokens(self._tokenizer)
        self._stand_in = cache(self._find_stand_in)

        self._format = format
        self._payload = payload_of(format)
        self._controls = trial.model.controls != "none"
        self._template = self.special.fenced(tuning.template)
        self.has_markers = self._template != tuning.template
        """Whether the template has special tokens, such as a chat format's."""

        self.input_marks = self.special.marks(of_target=False)
        marks = self.special.marks(of_target=True) if self.has_encoder else Marks([], [])
        self.text_marks = marks if self.end in marks.after else marks.followed_by(self.end)

        self.positions = _positions(self.config, "encoder" if self.has_encoder else "decoder")
        """How many tokens its encoder can read, or else its decoder."""
        room = self.positions if self.has_encoder else tuning.input_positions or self.positions // 2
        self.longest_input: int = min(tuning.max_input_tokens, room)
        taken = 0 if self.has_encoder else self.longest_input
        self.longest_text: int = _positions(self.config, "decoder") - taken

    def prompt(self, split: Split, index: int) -> str:
        return self._fenced_prompt(split, index).replace(FENCE, "")

    def inputs(self, split: Split, places: Iterable[int], *, cut: bool = True) -> list[Ids]:
        """One that is too long loses the end of its facts, but not what follows them."""
        prompts = self._readable([self._fenced_prompt(split, at) for at in places])
        every = [self.input_marks.around(ids) for ids in self.special.encode_fenced(prompts)]
        if not cut:
            return every
        (closing,) = self.special.encode_fenced([self._template.prompt.rpartition("{input}")[2]])
        # A decoder-only model has no mark there, but it has the line break.
        kept = len(closing) + max(1, len(self.input_marks.after))
        return [_cut(ids, self.longest_input, kept) for ids in every]

    def longest_of(self, corpus: Corpus) -> int:
        """The length of its longest input, uncut."""
        longest = 0
        for split in corpus.splits.values():
            every = self.inputs(split, range(len(split.ids)), cut=False)
            longest = max(longest, *map(len, every))
        return longest

    def targets(self, texts: Sequence[str], *, cut: bool = True) -> list[Ids]:
        """Each with its end, and with any other marks that the tokeniser gives a label."""
        every = [self.text_marks.around(ids) for ids in self._ids(texts)]
        if not cut:
            return every
        return [_cut(ids, self.longest_text, len(self.text_marks.after)) for ids in every]

    def lacking(self, texts: Iterable[str]) -> set[str]:
        """The characters of these texts that the tokeniser has no token for."""
        return {each for each in set().union(*texts) if self._lacks(each)}

    @property
    def stops(self) -> Ids:
        """A mark has one token where it follows a word, and may have another where it does not."""
        marks = self._ids([before + mark for mark in SENTENCE_ENDS for before in ("a", "a ")])
        return [self.end, *{ids[-1] for ids in marks if self._text(ids[-1:]) in SENTENCE_ENDS}]

    def spell(self, ids: Sequence[int], split: Split, index: int) -> Tokens:
        """A word of the input that the tokeniser cannot write gets its own spelling back.

        It does not if something else in the input reads the same, since either could be meant.
        """
        text = self._text(ids)
        misread = self.misread(split, index)
        for seen in sorted(misread, key=len, reverse=True):
            word, *others = misread[seen]
            if not others and _WORD.fullmatch(word):
                text = re.sub(rf"(?<!\w){re.escape(seen)}(?!\w)", word, text)
        return self._payload.tokens(text)

    def misread(self, split: Split, index: int) -> dict[str, list[str]]:
        """An input's words and signs that the tokeniser cannot write, by what it makes of them.

        For T5, {"Riga": ["Rīga"], "<unk>": ["東京", "大阪"]}.
        """
        words = dict.fromkeys(_WORD_OR_SIGN.findall(self.prompt(split, index)))
        lost = [word for word in words if not all(self._stand_in(each) is None for each in word)]
        found: dict[str, list[str]] = {}
        for word, ids in zip(lost, self._ids(lost), strict=True):
            seen = self._text(ids)
            if seen and seen not in words:
                found.setdefault(seen, []).append(word)
        return found

    def _fenced_prompt(self, split: Split, index: int) -> str:
        given = self._payload.linearised(self._format, split, index, self._template, self._controls)
        return self._template.prompt.format(input=given) + ("" if self.has_encoder else "\n")

    def _ids(self, texts: Sequence[str]) -> list[Ids]:
        return self.special.encode_plain(self._readable(texts), as_target=self.has_encoder)

    def _readable(self, texts: Sequence[str]) -> list[str]:
        characters = set().union(*texts) - {FENCE}
        table = {ord(each): self._stand_in(each) or each for each in characters}
        return [text.translate(table) for text in texts]

    def _text(self, ids: Sequence[int]) -> str:
        said = [each for each in ids if each not in self.special.ids]
        return " ".join(self._tokenizer.decode(said, clean_up_tokenization_spaces=False).split())

    def _lacks(self, text: str) -> bool:
        return self.special.unknown in self.special.encode_plain([text])[0]

    def _find_stand_in(self, character: str) -> str | None:
        """None if it needs none. Otherwise it is the letter without its marks, if that is known."""
        if not self._lacks(character):
            return None
        parts = normalize("NFKD", character.translate(PLAIN_FORMS))
        plain = "".join(each for each in parts if not combining(each))
        return character if self._lacks(plain) else plain


def _cut(ids: Ids, most: int, kept: int) -> Ids:
    """To the most tokens, of which so many are kept from its end.

    >>> _cut([1, 2, 3, 4, 5, 6], most=4, kept=2)
    [1, 2, 5, 6]
    """
    if len(ids) <= most:
        return ids
    kept = min(kept, most)
    return ids[: most - kept] + ids[-kept:]


def _positions(config: Any, side: str) -> int:
    """How many tokens the "encoder" or the "decoder" can read. T5 and BLOOM set no limit."""
    own = getattr(config, side, None) or config
    own = getattr(own, "text_config", own)
    for name in (f"max_{side}_position_embeddings", "max_position_embeddings", "max_seq_len"):
        if (found := getattr(own, name, None) or 0) > 0:
            return found
    return 2 * MAX_TOKENS
