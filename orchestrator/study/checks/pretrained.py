"""A study's keys for a pretrained model, and what is lost between its corpus and that model."""

from collections.abc import Iterator
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from orchestrator.models.checks import embedded_tokens
from orchestrator.study.checks.lengths import Lengths
from trainable.corpus.prepared import SPLITS, Corpus
from trainable.errors import InputError, counted
from trainable.settings import BUILT_IN, Template, Trial

if TYPE_CHECKING:
    from trainable.pretrained.subwords import Subwords

KEY = "model.pretrained"
SHOWN_CHARACTERS = 12


class Tokenised(NamedTuple):
    """A corpus in a model's own tokens, before anything is cut."""

    inputs: list[int]
    """The tokens of each input, of all three splits."""
    references: Lengths
    positions: int
    """How many tokens the encoder can read, or a decoder-only model."""
    has_encoder: bool
    warnings: list[str]


def check_settings(place: str, values: dict[str, Any]) -> None:
    if values[KEY] and values["model.kind"] != BUILT_IN:
        raise InputError(f"{place}: {KEY} and model.kind each name a model. Remove one.")
    for part, default in vars(Template()).items():
        key = f"model.template.{part}"
        known = _names_in(default)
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


def tokenise_corpus(folder: Path, trial: Trial, corpus: Corpus) -> Tokenised:
    """Raises Unfit if an input has a token that the model cannot embed."""
    from trainable.model_folder import Unfit, config_of, tokenizer_of
    from trainable.pretrained.examples import Examples
    from trainable.pretrained.subwords import Subwords

    subwords = Subwords(folder, trial, corpus.format)
    prompts: list[str] = []
    inputs: list[int] = []
    highest = 0
    for split in corpus.splits.values():
        places = range(len(split.ids))
        prompts += [subwords.prompt(split, at) for at in places]
        for ids in subwords.inputs(split, places, cut=False):
            inputs.append(len(ids))
            highest = max(highest, *ids)
    rows = embedded_tokens(config_of(folder))
    if rows and highest >= rows:
        token = tokenizer_of(folder).convert_ids_to_tokens(highest)
        raise Unfit(f"the model has no embedding for {token}. Take it out of model.template.")

    texts = {name: Examples(corpus, name, subwords).texts for name in SPLITS}
    lengths = {}
    for name in SPLITS:
        lengths[name] = np.array([len(ids) - 1 for ids in subwords.targets(texts[name], cut=False)])
    warnings = list(_lacking_characters(subwords, prompts, texts["train"]))
    return Tokenised(inputs, Lengths(**lengths), subwords.positions, subwords.has_encoder, warnings)


def cut_texts(tokenised: Tokenised, subwords: "Subwords", *, is_asked: bool) -> Iterator[str]:
    """Warnings of what is too long to be read. is_asked: if the study set the inputs' limit."""
    if cut := sum(length > subwords.longest_input for length in tokenised.inputs):
        remedy = "Raise model.max_input_tokens" if is_asked else "It can read no more"
        yield (
            f"{cut:,} of {len(tokenised.inputs):,} inputs lose what comes after "
            f"{subwords.longest_input:,} tokens. {remedy}."
        )
    if cut := int((tokenised.references.train >= subwords.longest_text).sum()):
        yield (
            f"{cut:,} of {len(tokenised.references.train):,} training texts lose what comes after "
            f"{subwords.longest_text:,} tokens. It can write no more."
        )


def _lacking_characters(
    subwords: "Subwords", prompts: list[str], texts: list[str]
) -> Iterator[str]:
    if lacking := subwords.lacking([*prompts, *texts]):
        in_prompts = sum(not lacking.isdisjoint(prompt) for prompt in prompts)
        in_texts = sum(not lacking.isdisjoint(text) for text in texts)
        yield (
            f"its tokeniser lacks {counted(len(lacking), 'character')}, such as "
            f"{' '.join(sorted(lacking)[:SHOWN_CHARACTERS])}, in {in_prompts:,} of "
            f"{len(prompts):,} inputs and {in_texts:,} of {len(texts):,} training texts. It reads "
            "them without their accents, or as unknown. An input's word is spelt out again in "
            "outputs, unless another reads alike."
        )
