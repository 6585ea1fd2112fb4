"""A tokeniser's special tokens. Those of a template are special, and the data's never are."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from trainable.settings import Template

FENCE = "\ud800"
"""It stands on both sides of a template's special tokens. No text has it, as it is no character."""
BREAK = "\ud801"
"""It hides a special token of the data, by standing between its characters."""


class Affixes(NamedTuple):
    """The tokens that a tokeniser puts around every text, such as its language and its end."""

    prefix: list[int]
    suffix: list[int]

    def around(self, ids: list[int]) -> list[int]:
        return self.prefix + ids + self.suffix


class SpecialTokens:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = {key for key, token in tokenizer.added_tokens_decoder.items() if token.special}
        every = sorted(added.union(tokenizer.all_special_ids))
        self._id_of = dict(zip(tokenizer.convert_ids_to_tokens(every), every, strict=True))
        longest_first = sorted(self._id_of, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        self.unknown: int | None = tokenizer.unk_token_id
        if self.unknown == tokenizer.eos_token_id:  # To a tokeniser of bytes nothing is unknown.
            self.unknown = None
        self.ids = set(every) - {self.unknown}
        """The special tokens that stand for no text. The unknown token does stand for some."""

    def fenced(self, template: Template) -> Template:
        """The template with FENCE around its special tokens, to tell them from any in the data."""
        return Template(**{name: self.fence(text) for name, text in vars(template).items()})

    def fence(self, text: str) -> str:
        """The text with FENCE around its special tokens, except those that were hidden."""
        return self._pattern.sub(rf"{FENCE}\g<0>{FENCE}", text).replace(BREAK, "")

    def hide_unfenced(self, text: str) -> str:
        """The text without fences, for a chat template to read. `fence` then undoes this."""
        parts = text.split(FENCE)
        for at in range(0, len(parts), 2):
            parts[at] = self._pattern.sub(lambda token: BREAK.join(token[0]), parts[at])
        return "".join(parts)

    def affixes(self, *, of_target: bool) -> Affixes:
        """What the tokeniser adds to an input, or to a target."""
        (bare,) = self._encode(["a"], of_target)
        (whole,) = self._encode(["a"], of_target, with_affixes=True)
        starts = range(len(whole) + 1)
        start = next(place for place in starts if whole[place : place + len(bare)] == bare)
        return Affixes(whole[:start], whole[start + len(bare) :])

    def encode_plain(self, texts: Sequence[str], *, as_target: bool = False) -> list[list[int]]:
        """Encodes texts that have no special tokens: a user's own "</s>" is just characters."""
        return [self._without_special(ids) for ids in self._encode(texts, as_target)]

    def encode_fenced(self, texts: Sequence[str]) -> list[list[int]]:
        """Encodes texts in which what stands between fences is special, and nothing else is."""
        if not any(FENCE in text for text in texts):
            return self.encode_plain(texts)
        # Whole texts are tried first, since some tokenisers put a space before each part.
        whole_texts = self._encode([text.replace(FENCE, "") for text in texts], with_special=True)
        encoded = []
        for text, ids in zip(texts, whole_texts, strict=True):
            parts = text.split(FENCE)
            wanted = [self._id_of[part] for part in parts[1::2]]
            found = [token for token in ids if token in self.ids]
            # The unknown token is not among those found, and the data may spell it too.
            if found != wanted or any(map(self._pattern.search, parts[::2])):
                ids = self._encode_in_parts(parts[::2], wanted)
            encoded.append(ids)
        return encoded

    def are_found_in(self, texts: Sequence[str]) -> bool:
        """Whether the tokeniser, even when told not to, finds a special token in any text."""
        suspects = [text for text in texts if self._pattern.search(text)]
        return not self.ids.isdisjoint(chain.from_iterable(self._encode(suspects)))

    def _encode_in_parts(self, plain_parts: Sequence[str], between: Sequence[int]) -> list[int]:
        ids, *later_parts = self.encode_plain(plain_parts)
        for special, part in zip(between, later_parts, strict=True):
            ids += [special, *part]
        return ids

    def _encode(
        self,
        texts: Sequence[str],
        as_target: bool = False,
        *,
        with_affixes: bool = False,
        with_special: bool = False,
    ) -> list[list[int]]:
        if not texts:
            return []
        argument = "text_target" if as_target else "text"
        found = self._tokenizer(
            **{argument: list(texts)},
            add_special_tokens=with_affixes,
            split_special_tokens=not with_special,
            return_attention_mask=False,
            verbose=False,
        )
        return list(found["input_ids"])

    def _without_special(self, ids: list[int]) -> list[int]:
        """Replaces each special token with its characters.

        T5's special tokens are ordinary pieces as well, which it finds whatever it is told.
        """
        if self.ids.isdisjoint(ids):
            return ids
        plain = []
        for token in ids:
            if token in self.ids:
                characters = list(self._tokenizer.convert_ids_to_tokens(token))
                pieces = self._tokenizer.convert_tokens_to_ids(characters)
                plain += [piece for piece in pieces if piece is not None and piece not in self.ids]
            else:
                plain.append(token)
        return plain
