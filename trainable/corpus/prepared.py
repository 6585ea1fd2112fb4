"""The prepared corpus: flat arrays, written once and memory-mapped by every worker."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from trainable.errors import InputError
from trainable.files import draft_beside, publish, read_json, sync, write_json
from trainable.metrics import Tokens, bleu_signature
from trainable.settings import MAX_TOKENS

SPLITS = ("train", "valid", "test")

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


class Example(NamedTuple):
    """One input and its sentences, as a reader gives it."""

    id: str
    features: Floats
    """The values of the corpus's named inputs, end to end."""
    hour: int
    prices: Floats
    """The described series as people read it. The model never sees it."""
    references: list[Tokens]


@dataclass(frozen=True)
class Split:
    ids: NDArray[np.str_]  # (inputs,)
    features: NDArray[np.float32]  # (inputs, total width)
    hours: Indices  # (inputs,)
    prices: Floats  # (inputs, points)
    owners: Indices  # (sentences,) the input that each describes, ascending
    offsets: Indices  # (sentences + 1,) where each starts in `tokens`
    tokens: Indices  # positions in the corpus's `words`

    @classmethod
    def of(cls, examples: Iterable[Example], word_ids: dict[str, int]) -> Self:
        """Words that `word_ids` lacks are added to it."""
        ids, features, hours, prices, owners, offsets, tokens = [], [], [], [], [], [0], []
        for owner, example in enumerate(examples):
            ids.append(example.id)
            # Adding zero turns -0.0 into 0.0, so that both spellings have one fingerprint.
            features.append(example.features.astype(np.float32) + np.float32(0))
            hours.append(example.hour)
            prices.append(example.prices)
            for sentence in example.references:
                owners.append(owner)
                tokens += [word_ids.setdefault(word, len(word_ids)) for word in sentence]
                offsets.append(len(tokens))
        return cls(
            ids=np.array(ids),
            features=np.stack(features),
            hours=np.array(hours, dtype=np.int64),
            prices=np.stack(prices),
            owners=np.array(owners, dtype=np.int64),
            offsets=np.array(offsets, dtype=np.int64),
            tokens=np.array(tokens, dtype=np.int64),
        )


@dataclass(frozen=True)
class Corpus:
    kind: str
    """alignment, simulated, truce or imported."""
    inputs: dict[str, int]
    """Each named input's width, in the order of the feature columns."""
    has_hours: bool
    words: list[str]
    splits: dict[str, Split]
    scalings: dict[str, list[float]] = field(default_factory=dict)
    """How the inputs were scaled, so that an exported model can scale new prices alike."""
    simulation: dict[str, float] | None = None
    """The simulator's scale and seed, if they are known."""
    recipe: dict[str, Any] | None = None
    """An import's settings, by which new prices are read and tags are filled in."""

    @classmethod
    def build(
        cls,
        kind: str,
        inputs: dict[str, int],
        examples: Mapping[str, Iterable[Example]],
        *,
        has_hours: bool,
    ) -> Self:
        word_ids: dict[str, int] = {}
        splits = {name: Split.of(examples[name], word_ids) for name in SPLITS}
        return cls(kind, inputs, has_hours, list(word_ids), splits)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what training and scoring see, however the source files were saved."""
        header = [self.kind, list(self.inputs.items()), self.has_hours, self.words]
        digest = hashlib.sha256(json.dumps(header).encode())
        for split in self.splits.values():
            for array in (split.features, split.hours, split.owners, split.offsets, split.tokens):
                digest.update(str(array.shape).encode())
                digest.update(array.data)
        return digest.hexdigest()[:16]

    @property
    def bleu_signature(self) -> str:
        return bleu_signature(np.bincount(self.splits["test"].owners).tolist())

    def frequent_words(self, min_count: int) -> set[str]:
        """The words that the training split has at least this often."""
        counts = np.bincount(self.splits["train"].tokens)
        return {self.words[index] for index in np.flatnonzero(counts >= min_count)}

    def references(self, name: str) -> list[tuple[Tokens, ...]]:
        """Each input's sentences, as written."""
        split = self.splits[name]
        words = [self.words[token] for token in split.tokens.tolist()]
        grouped: list[list[Tokens]] = [[] for _ in split.ids]
        spans = pairwise(split.offsets.tolist())
        for owner, (start, end) in zip(split.owners.tolist(), spans, strict=True):
            grouped[owner].append(tuple(words[start:end]))
        return [tuple(sentences) for sentences in grouped]

    def save(self, folder: Path) -> None:
        draft = draft_beside(folder)
        try:
            header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "splits"}
            write_json(draft / "corpus.json", header | {"fingerprint": self.fingerprint})
            for name, split in self.splits.items():
                for column, array in vars(split).items():
                    path = draft / f"{name}.{column}.npy"
                    np.save(path, array, allow_pickle=False)
                    sync(path)
            sync(draft)
            publish(draft, folder)
        except OSError:
            # Unless another run has just saved the same corpus.
            if not folder.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> Split:
            # Copy-on-write, because torch takes no read-only arrays.
            paths = (folder / f"{name}.{column.name}.npy" for column in fields(Split))
            return Split(*(np.load(path, mmap_mode="c").view(np.ndarray) for path in paths))

        try:
            splits = {name: mapped(name) for name in SPLITS}
        except (OSError, ValueError, EOFError) as error:
            raise _damaged(folder, error) from error
        header = read_json(folder / "corpus.json")
        fingerprint = header.pop("fingerprint")
        corpus = cls(**header, splits=splits)
        # Hashing it again would read every page of the mapping.
        vars(corpus)["fingerprint"] = fingerprint
        return corpus

    @classmethod
    def verify(cls, folder: Path) -> None:
        if replace(cls.load(folder)).fingerprint != folder.name:
            raise _damaged(folder, "its checksum is wrong")


def checked_sentence(tokens: Iterable[str], place: str) -> Tokens:
    # Some systems save げ as け and a mark, which would match no rule.
    sentence = tuple(normalize("NFC", token) for token in tokens)
    if len(sentence) > MAX_TOKENS:
        raise InputError(
            f"{place}: a sentence of {len(sentence):,} tokens; the limit is {MAX_TOKENS:,}. "
            "Split or remove it."
        )
    return sentence


def checked_numbers(values: object, place: str) -> Floats:
    """A list of numbers, which real files also write as strings."""
    if not isinstance(values, list):
        raise InputError(f"{place}: expected a list of numbers, but found {values!r:.40}.")
    try:
        numbers = np.array(list(map(float, values)))
    except (TypeError, ValueError, OverflowError) as error:
        cause = "a value is null or a list" if isinstance(error, TypeError) else error
        raise InputError(f'{place}: {cause}. Write each value like 1917.2 or "1917.2".') from error
    if not (np.abs(numbers) <= np.finfo(np.float32).max).all():
        raise InputError(f"{place}: a value is NaN or infinite, or too large. Correct the row.")
    return numbers


def _damaged(folder: Path, cause: object) -> InputError:
    return InputError(
        f"{folder}: this prepared corpus is missing or damaged ({cause}). "
        "Delete the folder, and `d2tctl study run` will prepare it again."
    )
