"""A study's pretrained models: found, copied into the store, and tried on its corpus's texts."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

from orchestrator.pretrained import find_model, keep_in
from orchestrator.study.schema import section
from trainable.corpus.prepared import SPLITS, Corpus
from trainable.errors import InputError, counted
from trainable.settings import BUILT_IN, FineTuning, Lora, Template, Trial
from trainable.store import Store
from trainable.store.schemas import SCORED_SPLITS

KEY = "model.pretrained"
WORKING_BYTES = 2_000_000_000
"""Of a worker, beside the weights: its libraries, the corpus, and a batch's activations."""
SHOWN_CHARACTERS = 12


class Size(NamedTuple):
    parameters: int
    trained: int

    @property
    def least_bytes(self) -> int:
        """A trained weight has a gradient and two averages."""
        return 4 * self.parameters + 12 * self.trained

    @property
    def usual_bytes(self) -> int:
        return self.least_bytes + min(WORKING_BYTES, 32 * self.parameters)

    def require_room(self, name: str, available: int) -> None:
        if self.least_bytes > available:
            lora = "Set model.lora.rank, name" if self.trained == self.parameters else "Name"
            raise InputError(
                f"{name}: too large for the memory. Training it needs over "
                f"{self.least_bytes / 1e9:,.1f} GB, and a worker can have {available / 1e9:,.1f}. "
                f"{lora} a smaller model, or use a machine with more memory."
            )


def size_of(store: Store, tuning: FineTuning) -> Size:
    if not (folder := store.model(tuning.model)).is_dir():
        raise InputError(f"{folder}: the copy of the model is gone. `d2tctl study run` makes one.")
    return _size(folder, tuning.lora)


@cache
def _size(folder: Path, lora: Lora) -> Size:
    require_extra()
    from trainable.pretrained.loading import count_parameters

    return Size(*count_parameters(folder, lora))


def require_extra() -> None:
    if not (find_spec("transformers") and find_spec("peft")):
        raise InputError(
            f"{KEY} needs the extra pretrained. In d2tctl's folder, run: "
            "pip install '.[pretrained]'"
        )


class PretrainedModels:
    def __init__(self, store: Store, folders: Sequence[Path]) -> None:
        self._store, self._folders = store, folders
        self._fingerprint = cache(self._fetch)
        self._texts: dict[str, str] = {}
        self._tried: set[object] = set()
        self.names: dict[str, str] = {}
        """By fingerprint."""

    def tuning(self, values: dict[str, Any], corpus: Corpus) -> FineTuning | None:
        if not values[KEY]:
            return None
        if corpus.fingerprint not in self._texts:
            self._texts[corpus.fingerprint] = _texts_checksum(corpus)
        lora: Lora = section("model.lora.", Lora, values)
        return FineTuning(
            self._fingerprint(values[KEY]),
            self._texts[corpus.fingerprint],
            replace(lora, alpha=lora.alpha or 2.0 * lora.rank) if lora.rank else Lora(),
            section("model.template.", Template, values),
            values["model.max_input_tokens"],
        )

    def try_out(self, trial: Trial, corpus: Corpus) -> Iterator[str]:
        """Refuses a model that cannot be trained. Yields warnings of what it cannot read."""
        tuning, key = trial.pretrained, (trial.pretrained, trial.corpus, trial.eval.max_tokens)
        if tuning is None or key in self._tried:
            return
        self._tried.add(key)
        name = self.names[tuning.model]
        with naming(name):
            size_of(self._store, tuning)
            yield from (f"{name}: {each}" for each in _losses(self._store, trial, tuning, corpus))

    def _fetch(self, given: str) -> str:
        require_extra()
        model = find_model(given, self._folders)
        if model.layer:
            raise InputError(f"{KEY}: only a metric reads one layer. Remove @{model.layer}.")
        if not self._store.model(model.fingerprint).is_dir():
            from trainable.pretrained.network import require_fit

            with naming(model.name):
                require_fit(model.folder)
            keep_in(self._store, model)
        self.names[model.fingerprint] = model.name
        return model.fingerprint


def check_settings(place: str, values: dict[str, Any]) -> None:
    if values[KEY] and values["model.kind"] != BUILT_IN:
        raise InputError(f"{place}: {KEY} and model.kind each name a model. Remove one.")
    for part, default in vars(Template()).items():
        key, known = f"model.template.{part}", _names_in(default)
        # A label may be left out, but nothing that a text has to say.
        if known and not known - {"field", "label"} <= _names_in(values[key]) <= known:
            raise InputError(
                f'{place}: {key} cannot be "{values[key]}". Use the names in "{default}" and no '
                "others, and write a brace twice to mean itself."
            )


def _names_in(template: str) -> set[str]:
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        return {"{"}
    return {name + (spec or "") + (how or "") for _, name, spec, how in parts if name is not None}


@contextmanager
def naming(name: str) -> Iterator[None]:
    from trainable.pretrained.loading import Unfit

    try:
        yield
    except Unfit as error:
        raise InputError(f"{name}: {error}") from error


def _texts_checksum(corpus: Corpus) -> str:
    digest = hashlib.sha256()
    for split in corpus.splits.values():
        digest.update(json.dumps(split.written).encode() + split.prices.tobytes())
    return digest.hexdigest()[:16]


def _losses(store: Store, trial: Trial, tuning: FineTuning, corpus: Corpus) -> Iterator[str]:
    """What is lost between the corpus and the model."""
    from trainable.pretrained.examples import Examples
    from trainable.pretrained.subwords import Subwords

    subwords = Subwords(store.model(tuning.model), trial, corpus.format)
    texts = {name: Examples(corpus, name, subwords).texts for name in SPLITS}
    splits = [(split, range(len(split.ids))) for split in corpus.splits.values()]
    prompts = [subwords.prompt(split, at) for split, places in splits for at in places]
    if lacking := subwords.lacking([*prompts, *texts["train"]]):
        inputs, references = (
            sum(not lacking.isdisjoint(text) for text in own) for own in (prompts, texts["train"])
        )
        yield (
            f"its tokeniser lacks {counted(len(lacking), 'character')}, such as "
            f"{' '.join(sorted(lacking)[:SHOWN_CHARACTERS])}, in {inputs:,} of {len(prompts):,} "
            f"inputs and {references:,} of {len(texts['train']):,} training texts. It reads them "
            "without their accents, or as unknown. An input's words are spelt out again in outputs."
        )
    sources = (ids for split, at in splits for ids in subwords.inputs(split, at, cut=False))
    if cut := sum(len(ids) > subwords.longest_input for ids in sources):
        is_ours = subwords.longest_input == tuning.max_input_tokens
        yield (
            f"{cut:,} of {len(prompts):,} inputs lose what comes after {subwords.longest_input:,} "
            f"tokens. {'Raise model.max_input_tokens' if is_ours else 'It can read no more'}."
        )
    lengths = {name: list(map(len, subwords.targets(texts[name], cut=False))) for name in SPLITS}
    if cut := sum(length > subwords.longest_text for length in lengths["train"]):
        yield f"{cut:,} training texts lose what comes after {subwords.longest_text:,} tokens."
    scored = [length for name in SCORED_SPLITS for length in lengths[name]]
    if (longer := sum(length > trial.eval.max_tokens for length in scored)) > len(scored) / 100:
        yield f"{longer:,} references have more of its tokens than eval.max_tokens lets it write."
