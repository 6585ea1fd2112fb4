"""A tokeniser's special tokens. Those of a template are special, and the data's never are."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

from trainable.settings import Template

FENCE = "\ud800"
"""It stands on both sides of a template's special tokens. No text has it, as it is no character."""


class Marks(NamedTuple):
    """What a tokeniser puts around every text, such as its language and its end."""

    before: list[int]
    after: list[int]

    def around(self, ids: list[int]) -> list[int]:
        return self.before + ids + self.after

    def followed_by(self, token: int) -> Self:
        return self._replace(after=[*self.after, token])


class SpecialTokens:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = {key for key, token in tokenizer.added_tokens_decoder.items() if token.special}
        every = sorted(added.union(tokenizer.all_special_ids))
        self._by_text = dict(zip(tokenizer.convert_ids_to_tokens(every), every, strict=True))
        longest_first = sorted(self._by_text, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        self.unknown: int | None = tokenizer.unk_token_id
        if self.unknown == tokenizer.eos_token_id:  # To a tokeniser of bytes nothing is unknown.
            self.unknown = None
        self.ids = set(every) - {self.unknown}
        """Those that stand for no text, as the unknown token does."""

    def fenced(self, template: Template) -> Template:
        """With FENCE around its special tokens, which tells them from any that facts bring in."""
        parts = vars(template).items()
        fence = rf"{FENCE}\g<0>{FENCE}"
        return Template(**{name: self._pattern.sub(fence, text) for name, text in parts})

    def marks(self, *, of_target: bool) -> Marks:
        (bare,) = self._encode(["a"], of_target)
        (marked,) = self._encode(["a"], of_target, with_marks=True)
        start = next(at for at in range(len(marked) + 1) if marked[at : at + len(bare)] == bare)
        return Marks(marked[:start], marked[start + len(bare) :])

    def encode_plain(self, texts: Sequence[str], *, as_target: bool = False) -> list[list[int]]:
        """A user's own "</s>" is spelt out like any other text."""
        return [self._spelt_out(ids) for ids in self._encode(texts, as_target)]

    def encode_fenced(self, texts: Sequence[str]) -> list[list[int]]:
        """What stands between fences is a special token, and nothing else is."""
        if not any(FENCE in text for text in texts):
            return self.encode_plain(texts)
        joined = [text.replace(FENCE, "") for text in texts]
        found = self._encode(joined, with_special=True)
        for at, text in enumerate(texts):
            parts = text.split(FENCE)
            markers = [self._by_text[part] for part in parts[1::2]]
            # Whole if it can be, since some tokenisers put a space before each part.
            if [each for each in found[at] if each in self.ids] != markers:
                first, *rest = self.encode_plain(parts[::2])
                pairs = zip(markers, rest, strict=True)
                found[at] = list(chain(first, *([marker, *ids] for marker, ids in pairs)))
        return found

    def is_read_into(self, texts: Sequence[str]) -> bool:
        """Whether the tokeniser, even when told not to, finds a special token in any of these."""
        suspects = list(filter(self._pattern.search, texts))
        return not self.ids.isdisjoint(chain(*self._encode(suspects)))

    def _encode(
        self,
        texts: Sequence[str],
        as_target: bool = False,
        *,
        with_marks: bool = False,
        with_special: bool = False,
    ) -> list[list[int]]:
        if not texts:
            return []
        found = self._tokenizer(
            **{"text_target" if as_target else "text": list(texts)},
            add_special_tokens=with_marks,
            split_special_tokens=not with_special,
            return_attention_mask=False,
            verbose=False,
        )
        return list(found["input_ids"])

    def _spelt_out(self, ids: list[int]) -> list[int]:
        """T5's special tokens are ordinary pieces as well, which it finds whatever it is told."""
        if self.ids.isdisjoint(ids):
            return ids
        spelt = []
        for each in ids:
            if each in self.ids:
                characters = list(self._tokenizer.convert_ids_to_tokens(each))
                found = self._tokenizer.convert_tokens_to_ids(characters)
                spelt += [own for own in found if own is not None and own not in self.ids]
            else:
                spelt.append(each)
        return spelt
