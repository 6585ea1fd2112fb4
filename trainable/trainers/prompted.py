"""The trainer of `loss = "prompt"`, which only scores a pretrained model as it is."""

from pathlib import Path

import torch

from trainable.corpus.prepared import Corpus
from trainable.pretrained.network import Network
from trainable.pretrained.probes import frozen_network
from trainable.pretrained.shots import with_shots
from trainable.settings import Trial
from trainable.store import Chunks
from trainable.trainers.pretrained import PretrainedTrainer
from trainable.trainers.tensor_files import tensor_chunks


class PromptedTrainer(PretrainedTrainer):
    """Its checkpoint has no tensors: the store's copy of the model is all that it needs."""

    def __init__(self, trial: Trial, corpus: Corpus, device: torch.device, folder: Path) -> None:
        super().__init__(trial, corpus, device, folder)
        self.subwords = with_shots(self.subwords, trial, corpus)

    def _load(self, folder: Path, device: torch.device) -> Network:
        return frozen_network(folder, device, self._trial.precision)

    def train_epoch(self, epoch: int) -> list[None]:  # type: ignore[override]
        return [None]

    def weights(self, member: int) -> Chunks:
        return tensor_chunks({})

    def state(self, member: int) -> Chunks:
        return tensor_chunks({})

    def restore(self, member: int, weights: Path, state: Path | None = None) -> None:
        pass
