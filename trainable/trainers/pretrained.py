"""The trainer of a pretrained model. It has one member."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from trainable.contrasts import contest_contrasts
from trainable.corpus.payload import payload_of
from trainable.corpus.prepared import Corpus
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.decoding import Decoder
from trainable.metrics.text import Tokens
from trainable.models.build import torch_seed
from trainable.pretrained.accuracy import wins
from trainable.pretrained.examples import EncodedExample, Examples
from trainable.pretrained.generation import write_split
from trainable.pretrained.probes import network_for
from trainable.pretrained.revisions import require_revision
from trainable.pretrained.subwords import Subwords
from trainable.pretrained.updates import FineTuner
from trainable.settings import GREEDY, Decoding, Trial
from trainable.store.schemas import SCORED_SPLITS, Evaluation
from trainable.trainers.protocol import Snapshot, Trainer
from trainable.trainers.tensor_files import read_tensors, tensor_chunks
from trainable.training.device import keep_few_kernels, return_freed_memory


class PretrainedTrainer(Trainer):
    def __init__(
        self, trial: Trial, corpus: Corpus, device: torch.device, folder: Path, parts: int = 1
    ) -> None:
        assert trial.pretrained is not None
        keep_few_kernels()
        self._trial = trial
        self._corpus = corpus
        self._parts = parts
        require_revision(folder, trial, corpus)
        self.subwords = Subwords(folder, trial, corpus.format)
        lora = trial.pretrained.lora
        seed = torch_seed(trial.seed, 0, "init")
        self.network = network_for(folder, lora, device, trial.precision, seed)
        self._contests: dict[str, tuple[list[int], list[EncodedExample]]] = {}

    @cached_property
    def tuner(self) -> FineTuner:
        return FineTuner(self._trial, self._corpus, self.network, self.subwords, self._parts)

    def train_epoch(self, epoch: int) -> list[float]:
        return_freed_memory()
        loss = self.tuner.train_epoch(epoch)
        total = sum(weight.detach().sum() for weight in self.network.trained.values())
        return [loss if math.isfinite(total) else math.nan]

    def evaluate(self, member: int) -> dict[str, Evaluation]:
        return_freed_memory()
        return {split: self._evaluation(split) for split in SCORED_SPLITS}

    def decode(self, member: int, split: str, decoding: Decoding) -> list[Tokens]:
        trial = self._trial
        corpus = self._corpus
        subwords = self.subwords
        longest = min(trial.eval.max_tokens, subwords.longest_text)
        decode = Decoder(
            subwords, longest, decoding, payload_of(corpus), corpus.lexicon, trial.seed
        )
        return write_split(self.network, subwords, decode, corpus.splits[split], self._parts)

    def save(self, member: int) -> Snapshot:
        # On a CPU these are no copies, which would double the memory.
        weights, state = (
            {name: tensor.detach().cpu() for name, tensor in tensors.items()}
            for tensors in (self.network.trained, self.tuner.optimizer.state)
        )
        return Snapshot(tensor_chunks(weights), tensor_chunks(state))

    def restore(self, member: int, weights: Path, state: Path | None = None) -> None:
        self.network.restore(read_tensors(weights))
        if state:
            self.tuner.optimizer.restore(read_tensors(state))

    def _evaluation(self, name: str) -> Evaluation:
        if name not in self._contests:
            self._contests[name] = self._references_with_twins(name)
        owners, examples = self._contests[name]
        has_won = wins(self.network, examples, self.subwords.end, self._parts)
        entered = np.array(owners, np.int64)
        inputs = len(self._corpus.splits[name].ids)
        counts = [np.bincount(own, minlength=inputs) for own in (entered, entered[has_won])]
        return OutputCounter(self._trial, self._corpus, name)(self.decode(0, name, GREEDY), counts)

    def _references_with_twins(self, name: str) -> tuple[list[int], list[EncodedExample]]:
        """And the input of each."""
        contrasts = list(contest_contrasts(self._trial, self._corpus, name))
        sentences = sorted({each.sentence for each in contrasts})
        owners = self._corpus.splits[name].owners[sentences].tolist()
        examples = Examples(self._corpus, name, self.subwords).take(sentences, owners, contrasts)
        kept = [at for at, each in enumerate(examples) if each.twins]
        return [owners[at] for at in kept], [examples[at] for at in kept]
