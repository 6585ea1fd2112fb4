"""An epoch of fine-tuning: the paper's losses on subwords."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trainable.contrasts import training_contrasts
from trainable.contrasts.facts import Contrast
from trainable.corpus.prepared import Corpus
from trainable.models.build import torch_seed
from trainable.pretrained.examples import EncodedExample, Examples, Twin
from trainable.pretrained.kernels.dropout import QuickDropout
from trainable.pretrained.kernels.softmax import picked
from trainable.pretrained.layouts import ScoringRequest
from trainable.pretrained.network import Network
from trainable.pretrained.optimizer import AdamW
from trainable.pretrained.subwords import Subwords
from trainable.settings import Trial, random_stream
from trainable.training.device import own_generator
from trainable.training.losses import Objective
from trainable.training.packing import upload
from trainable.training.schedule import batches_of, input_owners, learning_rates


class FineTuner:
    def __init__(
        self, trial: Trial, corpus: Corpus, network: Network, subwords: Subwords, parts: int = 1
    ) -> None:
        self._trial = trial
        self._corpus = corpus
        self._network = network
        self._parts = parts
        self._device = network.device
        self._examples = Examples(corpus, "train", subwords)
        self._owners = input_owners(trial, corpus.splits["train"].owners)
        self._objective = Objective([trial], self._device)
        self._base = Objective([trial.trunk(0)], self._device)
        self._dropout = QuickDropout(trial.seed)
        self.optimizer = AdamW(network.trained, trial.train)

    def train_epoch(self, epoch: int) -> float:
        """Returns the mean loss per batch, SENT's two added."""
        trial = self._trial
        sentences = len(self._owners)
        objective = self._base if epoch <= trial.train.shared_epochs else self._objective
        batches = batches_of(trial, sentences, epoch)
        draws = random_stream(trial.seed, epoch, "sent")
        total = torch.zeros((), device=self._device)
        self._network.model.train()
        seed = torch_seed(trial.seed, epoch, "model")
        self._dropout = QuickDropout(seed)
        with own_generator(seed, self._device):
            for chosen, rate in zip(
                batches, learning_rates(trial.train, sentences, epoch), strict=True
            ):
                batch = self.batch(chosen.tolist(), objective)
                total += self._update(self.token_losses(batch, objective), rate)
                if objective.has_second_update and (pairs := self._pairs(batch, draws)):
                    total += self._update(self.sentence_losses(pairs), rate)
        return total.item() / len(batches)

    def batch(self, sentences: list[int], objective: Objective) -> list[EncodedExample]:
        contrasts = []
        if objective.has_rivals or objective.has_second_update:
            contrasts = [each for number in sentences for each in self._contrasts(number)]
        return self._examples.take(sentences, self._owners[sentences].tolist(), contrasts)

    def token_losses(
        self, batch: Sequence[EncodedExample], objective: Objective
    ) -> Iterator[Tensor]:
        """Equation 1, in parts that add up to it."""
        tokens = sum(len(each.target) for each in batch)
        requests = [ScoringRequest(each.source, [each.target]) for each in batch]
        for part in self._network.parts_of(requests, self._parts):
            targets = list[int]()
            rivals = dict[tuple[int, int], None]()
            for each in (batch[at] for at in part):
                rivals |= dict.fromkeys((len(targets) + at, own[0]) for at, own in each.twins)
                targets += each.target
            picks = upload(np.array([*enumerate(targets), *rivals]).T.copy(), self._device)
            found, means = picked(self._logits([requests[at] for at in part]), *picks)
            gold, contrast = found[None].tensor_split([len(targets)], 1)
            uniform = means[None] if self._trial.train.label_smoothing else None
            positions = picks[0, len(targets) :]
            yield objective.token_total(gold, uniform, True, positions, contrast, True)[0] / tokens

    def sentence_losses(self, pairs: Sequence[tuple[EncodedExample, Twin]]) -> Iterator[Tensor]:
        """Equation 3 likewise. What the two sentences share cancels, and is not scored."""
        requests = [
            ScoringRequest(gold.source, [gold.target, gold.as_twin(twin).target], twin.place)
            for gold, twin in pairs
        ]
        for part in self._network.parts_of(requests, self._parts):
            own = [requests[at] for at in part]
            endings = [text[each.first :] for each in own for text in each.targets]
            picks = [(word, number) for number, ending in enumerate(endings) for word in ending]
            words, owners = upload(np.array(picks).T.copy(), self._device)
            found, _ = picked(
                self._logits(own), torch.arange(len(picks), device=self._device), words
            )
            totals = found.new_zeros(1, len(endings)).index_add(1, owners, found[None])
            penalties = self._objective.sentence_penalties(totals[:, ::2], totals[:, 1::2])
            yield penalties.sum() / len(pairs)

    def _update(self, losses: Iterator[Tensor], rate: float) -> Tensor:
        total = torch.zeros((), device=self._device)
        for loss in losses:
            loss.backward()
            total += loss.detach()
        self.optimizer.step(rate)
        return total

    def _pairs(
        self, batch: Sequence[EncodedExample], random: np.random.Generator
    ) -> list[tuple[EncodedExample, Twin]]:
        """One from each sentence that has any, for at most half a batch of sentences."""
        crucial = [each for each in batch if each.twins]
        most = self._trial.train.batch_size // 2
        chosen = [crucial[at] for at in random.permutation(len(crucial))[: max(1, most)]]
        return [(each, each.twins[random.integers(len(each.twins))]) for each in chosen]

    def _logits(self, requests: Sequence[ScoringRequest]) -> Tensor:
        with self._network.computing(), self._network.on_cpu(self._dropout):
            return self._network.logits(requests)

    @cached_property
    def _contrasts(self) -> Callable[[int], list[Contrast]]:
        return training_contrasts(self._trial, self._corpus)
