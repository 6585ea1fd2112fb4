"""A fine-tuned model as a folder that `transformers` loads as it is, and writing texts with it."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from trainable.corpus.prepared import InputFormat, Split
from trainable.errors import counted
from trainable.evaluation.decoding import Decoder
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.text import Tokens
from trainable.pretrained.loading import adapted, model_of, tokenizer_of
from trainable.pretrained.network import Network
from trainable.pretrained.subwords import Subwords
from trainable.pretrained.writing import write_split
from trainable.settings import Decoding, Trial

CPU = torch.device("cpu")
TOKEN_SETTINGS = ("bos_token_id", "decoder_start_token_id", "pad_token_id")


def write_pretrained(
    folder: Path, trial: Trial, base: Pretrained, weights: Mapping[str, Tensor], decoding: Decoding
) -> None:
    """An adapter is merged into the weights, and is also written by itself, for peft."""
    assert trial.pretrained is not None
    model, tokenizer, lora = model_of(base.folder), tokenizer_of(base.folder), trial.pretrained.lora
    model.name_or_path = model.config.name_or_path = base.name  # And not the store's own path.
    adapter = adapted(model, lora) if lora.rank else None
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weight.detach().copy_(weights[name])
    if adapter:
        adapter.save_pretrained(folder / "adapter", save_embedding_layers=False)
        model = adapter.merge_and_unload()
    # The original's may ask for sampling, or forbid repetitions.
    before = model.generation_config
    model.generation_config = type(before)(
        **{name: getattr(before, name) for name in TOKEN_SETTINGS},
        eos_token_id=tokenizer.eos_token_id,
        max_new_tokens=trial.eval.max_tokens,
        num_beams=decoding.beam,
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    # T5's config says that they are tied whatever its file said, and older loaders believe it.
    if model.get_output_embeddings().weight is not model.get_input_embeddings().weight:
        model.config.tie_word_embeddings = False
        model.config.save_pretrained(folder)
    # safetensors ignores the umask, and lets only the owner read.
    for path in folder.rglob("*.safetensors"):
        shutil.copymode(folder / "config.json", path)


class Exported:
    def __init__(self, folder: Path, trial: Trial, format: InputFormat) -> None:
        self.speller = Subwords(folder, trial, format)
        self.max_tokens = min(trial.eval.max_tokens, self.speller.longest_text)
        self._network = Network(model_of(folder), CPU, "fp32")

    def doubts(self, split: Split) -> Iterator[str]:
        subwords, places = self.speller, range(len(split.ids))
        most = subwords.longest_input
        if cut := sum(len(ids) > most for ids in subwords.inputs(split, places, cut=False)):
            yield f"{cut:,} of {len(places):,} inputs lose what comes after {most:,} tokens."
        if lacking := subwords.lacking(subwords.prompt(split, at) for at in places):
            count = counted(len(lacking), "character")
            yield (
                f"The tokeniser lacks {count} of the inputs. The first is {min(lacking)}. "
                "It reads them without their accents, or as unknown."
            )

    def write(self, decode: Decoder, split: Split) -> list[Tokens]:
        return write_split(self._network, self.speller, decode, split)
