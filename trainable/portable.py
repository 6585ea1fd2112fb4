"""A trained model as a folder of JSON and safetensors, which runs without a store or a corpus."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from trainable.corpus.prepared import Corpus, Indices
from trainable.corpus.unlabelled import InputFormat
from trainable.corpus.vocabulary import Vocabulary
from trainable.decode import beam_search, greedy
from trainable.device import one_fast_thread
from trainable.errors import InputError
from trainable.evaluate import INPUTS_AT_ONCE
from trainable.files import read_json, write_json
from trainable.metrics import Tokens
from trainable.models.model import EncoderDecoder, Inputs
from trainable.settings import Trial

FORMAT_VERSION = 1


def write_model(
    folder: Path, trial: Trial, corpus: Corpus, weights: bytes, origin: dict[str, Any]
) -> None:
    vocabulary = Vocabulary(corpus, trial.rule_words, trial.model.min_word_count)
    settings = {"format": FORMAT_VERSION, "origin": origin, "trial": trial.as_dict()}
    write_json(folder / "settings.json", settings)
    write_json(folder / "vocabulary.json", vocabulary.words)
    write_json(folder / "features.json", InputFormat.of(corpus)._asdict())
    (folder / "model.safetensors").write_bytes(weights)


class PortableModel:
    """Computes in fp32 on the CPU, whatever it was trained in."""

    def __init__(self, folder: Path) -> None:
        remedy = "Give a folder that `d2tctl model export` wrote."
        if not (folder / "settings.json").is_file():
            raise InputError(f"{folder}: no model here. {remedy}")
        try:
            settings = read_json(folder / "settings.json")
            if settings["format"] != FORMAT_VERSION:
                raise InputError(f"{folder}: written by a newer d2tctl. Upgrade d2tctl.")
            trial = Trial.from_dict(settings["trial"])
            self.format = InputFormat(**read_json(folder / "features.json"))
            self._words: list[str] = read_json(folder / "vocabulary.json")
            self._max_tokens = trial.eval.max_tokens
            self._model = EncoderDecoder(
                self.format.inputs.values(),
                len(self._words),
                trial.model,
                torch.Generator(),
                has_hours=self.format.has_hours,
            )
            self._model.load_state_dict(load_file(folder / "model.safetensors"))
        except (KeyError, TypeError, RuntimeError, OSError, SafetensorError) as error:
            raise InputError(f"{folder}: its files are damaged or incomplete. {remedy}") from error
        self._model.requires_grad_(False)

    def generate(
        self, features: NDArray[np.float32], hours: Indices, beam: int = 1
    ) -> list[Tokens]:
        # In the batches that scoring uses, so that rounding falls as it did then.
        size, outputs = max(1, INPUTS_AT_ONCE["cpu"] // beam), []
        with one_fast_thread(), torch.inference_mode():
            for part in (slice(start, start + size) for start in range(0, len(hours), size)):
                start = self._model.start(Inputs(*map(torch.tensor, (features[part], hours[part]))))
                if beam == 1:
                    outputs += greedy(self._model, start, self._max_tokens)
                else:
                    outputs += beam_search(self._model, start, self._max_tokens, beam)
        return [tuple(map(self._words.__getitem__, ids)) for ids in outputs]
