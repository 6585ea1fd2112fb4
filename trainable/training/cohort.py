"""A cohort: trials that share a seed, trained in one pass over their stacked parameters.

They start from the same weights and see the same batches and dropout masks. `vmap` runs the one
model over the stack, and nothing sums across trials, so even a NaN stays in its own.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from trainable.contrasts import training_twins
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import learn_vocabulary
from trainable.models.build import declared_model, torch_seed
from trainable.models.protocol import Model
from trainable.settings import Trial
from trainable.training.batches import Batch, Batcher, Forks
from trainable.training.device import DTYPES
from trainable.training.graphs import Recorder, Replayer
from trainable.training.likelihood import ending_log_probs, token_log_probs
from trainable.training.losses import Objective
from trainable.training.optimizer import StackedAdam, Tensors

Examples = TypeVar("Examples", Batch, Forks)


class _Caller(nn.Module):
    """Lets `functional_call`, which only calls `forward`, run any function of the model."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, function: Callable[..., Any], examples: object) -> Any:
        return function(self.model, examples)


class Cohort:
    def __init__(
        self,
        trials: Sequence[Trial],
        corpus: Corpus,
        device: torch.device,
        recorder: Recorder | None = None,
    ) -> None:
        """With a recorder, the updates are padded to a few shapes and replayed."""
        if len({trial.cohort_key for trial in trials}) != 1:
            raise ValueError("a cohort's trials may differ only in loss, strength and subset")
        shared, self._device, self._size = trials[0], device, len(trials)
        self._shared, self._recorder = shared, recorder
        self.vocabulary = learn_vocabulary(corpus, shared.rule_words, shared.model)
        model = declared_model(shared, self.vocabulary)
        frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
        self._model = model.requires_grad_(False).to(device)
        self._caller = _Caller(self._model)
        self._objective = Objective(trials, device)
        self._corpus, self._trials = corpus, trials
        self._run = Replayer(recorder) if recorder else operator.call

        initial, rate = dict(self._model.named_parameters()), shared.train.learning_rate
        self._has_ties = len(initial) < len([*self._model.named_parameters(remove_duplicate=False)])
        self.optimizer = StackedAdam(initial, len(trials), DTYPES[shared.precision], rate, frozen)

    @cached_property
    def batcher(self) -> Batcher:
        """Made on first use, as a cohort that only decodes has no need of it."""
        train = self.vocabulary.encode(self._corpus, "train")
        return Batcher(
            self._shared,
            train,
            training_twins(self._trials, self._corpus, self.vocabulary, train),
            self._device,
            second_update=self._objective.has_second_update,
            bucketed=self._recorder is not None,
        )

    def train_epoch(self, epoch: int, batches: int | None = None) -> list[float]:
        """batches: only the first so many."""
        settings = self._shared.train
        self.optimizer.set_learning_rate(settings.learning_rate * settings.decay ** (epoch - 1))
        # A user's model may draw from torch's own generator, as nn.Dropout does.
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(torch_seed(self._shared.seed, epoch, "model"))
            return self.train(islice(self.batcher.epoch(epoch), batches))

    def train(self, updates: Iterable[tuple[Batch, Forks | None]]) -> list[float]:
        """Make these updates. Returns each trial's mean loss per batch, SENT's two added."""
        total, batches = torch.zeros(self._size, device=self._device), 0
        self._model.train()
        for batch, forks in updates:
            total += self._run(self._update, batch)
            if forks is not None:
                total += self._run(self._update, forks)
            batches += 1
        return (total / batches).tolist()

    def model(self, member: int) -> Model:
        """One trial's model, its weights in the type it computes in. The next call rebinds it."""
        for name, weight in self._model.named_parameters():
            weight.data = self.optimizer.stacks[name].detach()[member]
        return cast(Model, self._model.eval())

    def _update(self, examples: Batch | Forks) -> Tensor:
        if isinstance(examples, Batch):
            log_probs = self._for_each_trial(token_log_probs, examples)
            losses = self._objective.token_loss(examples, *log_probs)
        else:
            log_probs = self._for_each_trial(ending_log_probs, examples)
            losses = self._objective.sentence_loss(examples, *log_probs)
        self.optimizer.update(losses.sum())
        return losses.detach()

    def _for_each_trial(
        self, function: Callable[[Model, Examples], tuple[Tensor, Tensor]], examples: Examples
    ) -> tuple[Tensor, Tensor]:
        def one_trial(weights: Tensors) -> Any:
            arguments = (function, examples)
            return functional_call(self._caller, weights, arguments, tie_weights=self._has_ties)

        weights = {f"model.{name}": stack for name, stack in self.optimizer.stacks.items()}
        if self._size == 1:
            gold, contrast = one_trial({name: w.squeeze(0) for name, w in weights.items()})
            return gold[None], contrast[None]
        gold, contrast = vmap(one_trial, randomness="same")(weights)
        return gold, contrast
