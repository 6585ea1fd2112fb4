"""A trained model as a folder of JSON and safetensors, which runs without a store or a corpus."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import SafetensorError

from trainable.corpus.prepared import Corpus, InputFormat, Split
from trainable.corpus.storage import payload_of
from trainable.corpus.vocabulary import SPECIAL_WORDS, learn_vocabulary
from trainable.errors import InputError
from trainable.evaluation.decoding import Decoder
from trainable.files import read_json, write_json
from trainable.metrics.text import Tokens
from trainable.models.build import initial_model, with_weights
from trainable.models.protocol import Model
from trainable.rules import tokens_of
from trainable.settings import Decoding, Trial
from trainable.trainers.tensor_files import read_tensors
from trainable.training.device import one_fast_thread
from trainable.usercode import require_trust

FORMAT_VERSION = 2


def write_model(
    folder: Path,
    trial: Trial,
    corpus: Corpus,
    weights: Path,
    origin: dict[str, Any],
    decoding: Decoding,
) -> None:
    settings = {"format": FORMAT_VERSION, "origin": origin, "trial": trial.as_dict()}
    write_json(
        folder / "settings.json", settings | {"decode": asdict(decoding), "lexicon": corpus.lexicon}
    )
    vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
    write_json(folder / "vocabulary.json", vocabulary.words)
    write_json(folder / "features.json", asdict(corpus.format))
    shutil.copyfile(weights, folder / "model.safetensors")


class PortableModel:
    """Computes in fp32 on the CPU, whatever it was trained in."""

    def __init__(self, folder: Path, *, trust_code: bool = False) -> None:
        remedy = "Give a folder that `d2tctl model export` wrote."
        if not (folder / "settings.json").is_file():
            raise InputError(f"{folder}: no model here. {remedy}")
        try:
            settings = read_json(folder / "settings.json")
            if settings["format"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(f"{folder}: written by a newer d2tctl. Upgrade d2tctl.")
            trial = Trial.from_dict(settings["trial"])
            if trial.model.kind in trial.code and not trust_code:
                require_trust({trial.model.kind: trial.code[trial.model.kind]}, folder)
            self.format = InputFormat(**read_json(folder / "features.json"))
            self.decoding = Decoding(**settings.get("decode", {}))
            self._lexicon, self._max_tokens = settings.get("lexicon"), trial.eval.max_tokens
            known = read_json(folder / "vocabulary.json")[len(SPECIAL_WORDS) :]
            self._payload = payload_of(self.format)
            self.vocabulary = self._payload.vocabulary(
                known, self.format, tokens_of(trial.rule_words), trial.model
            )
            model = initial_model(trial, self.vocabulary)
            weights = read_tensors(folder / "model.safetensors")
            self._model = cast(Model, with_weights(model, weights))
        except (KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{folder}: its files are damaged or incomplete. {remedy}") from error

    def generate(self, split: Split, decoding: Decoding) -> list[Tokens]:
        decode = Decoder(self.vocabulary, self._max_tokens, decoding, self._payload, self._lexicon)
        with one_fast_thread():
            return decode.whole(self._model, split, torch.device("cpu"))
