"""A fine-tuned model as a folder that `transformers` loads as it is, and writing texts with it."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.errors import counted
from trainable.evaluation.decoding import Decoder
from trainable.metrics.standard.base import Pretrained
from trainable.metrics.text import Tokens
from trainable.model_folder import Unfit, tokenizer_of
from trainable.pretrained.generation import write_split
from trainable.pretrained.loading import adapted, model_of
from trainable.pretrained.probes import network_of
from trainable.pretrained.subwords import Subwords
from trainable.settings import Decoding, Trial

CPU = torch.device("cpu")
TOKEN_SETTINGS = ("bos_token_id", "decoder_start_token_id", "pad_token_id")


def with_whole_room(trial: Trial, corpus: Corpus, base: Pretrained) -> Trial:
    """A limit that cut none of the corpus's inputs is not to cut new and longer ones."""
    assert trial.pretrained is not None
    subwords = Subwords(base.folder, trial, corpus.format)
    if subwords.longest_of(corpus) > subwords.longest_input:
        return trial
    if subwords.has_encoder:
        tuning = replace(trial.pretrained, max_input_tokens=subwords.positions)
    else:
        room = max(subwords.longest_input, subwords.positions - trial.eval.max_tokens)
        tuning = replace(trial.pretrained, max_input_tokens=room, input_positions=room)
    return replace(trial, pretrained=tuning)


def write_pretrained(
    folder: Path, trial: Trial, base: Pretrained, weights: Mapping[str, Tensor], decoding: Decoding
) -> None:
    """An adapter is merged into the weights, and is also written by itself, for peft."""
    assert trial.pretrained is not None
    model = model_of(base.folder)
    tokenizer = tokenizer_of(base.folder)
    lora = trial.pretrained.lora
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
    # Some tokenisers remember where their files were, and would write that down.
    for name, value in list(tokenizer.init_kwargs.items()):
        if name.endswith(("_file", "_path")) and Path(str(value)).is_absolute():
            del tokenizer.init_kwargs[name]
    tokenizer.save_pretrained(folder)
    # T5's config says that they are tied whatever its file said, and older loaders believe it.
    embeddings = [each.weight for each in model.modules() if isinstance(each, nn.Embedding)]
    if all(each is not model.get_output_embeddings().weight for each in embeddings):
        model.config.tie_word_embeddings = False
        model.config.save_pretrained(folder)
    # safetensors ignores the umask, and lets only the owner read.
    for path in folder.rglob("*.safetensors"):
        shutil.copymode(folder / "config.json", path)


class Exported:
    def __init__(self, folder: Path, trial: Trial, format: InputFormat) -> None:
        self.speller = Subwords(folder, trial, format)
        assert trial.pretrained is not None
        if self.speller.has_markers and trial.pretrained.revision is None:
            raise Unfit(
                "an earlier d2tctl trained it with the template's special tokens read as ordinary "
                "text. Run its study again, and export that."
            )
        self.max_tokens = min(trial.eval.max_tokens, self.speller.longest_text)
        self._network = network_of(folder, CPU, "fp32")

    def doubts(self, split: Split) -> Iterator[str]:
        subwords = self.speller
        places = range(len(split.ids))
        most = subwords.longest_input
        if cut := sum(len(ids) > most for ids in subwords.inputs(split, places, cut=False)):
            yield f"{cut:,} of {len(places):,} inputs lose what comes after {most:,} tokens."
        if lacking := subwords.lacking(subwords.prompt(split, at) for at in places):
            count = counted(len(lacking), "character")
            yield (
                f"The tokeniser lacks {count} of the inputs. The first is {min(lacking)}. "
                "It reads them without their accents, or as unknown, and a text has <unk> where "
                "it cannot tell an input's words apart."
            )

    def write(self, decode: Decoder, split: Split) -> list[Tokens]:
        return write_split(self._network, self.speller, decode, split)
