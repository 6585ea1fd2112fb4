"""A cohort: trials that share a seed, trained in one pass over their stacked parameters.

They start from the same weights and see the same batches and dropout masks. `vmap` runs the one
model over the stack, and nothing sums across trials, so even a NaN stays in its own.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from trainable.contrasts import training_twins
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.prepared import Corpus
from trainable.models.build import declared_model, torch_seed
from trainable.models.protocol import Model
from trainable.settings import Trial
from trainable.training.batches import Batch, Batcher, Forks
from trainable.training.device import DTYPES, own_generator
from trainable.training.graphs import Recorder, Replayer
from trainable.training.likelihood import ending_log_probs, smoothed_log_probs, token_log_probs
from trainable.training.losses import Objective
from trainable.training.optimizer import StackedAdam, Tensors
from trainable.training.schedule import learning_rates

Examples = TypeVar("Examples", Batch, Forks)
Part = Batch | Forks
Update = tuple[Batch | list[Batch], Forks | list[Forks] | None]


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
        parts: int = 1,
    ) -> None:
        """With a recorder, the updates are padded to a few shapes and replayed.

        parts: into how many each batch is cut, to save memory. Those are never replayed.
        """
        recorder = recorder if parts == 1 else None
        if len({trial.cohort_key for trial in trials}) != 1:
            raise ValueError("a cohort's trials may differ only in loss, strength and subset")
        shared = trials[0]
        self._device = device
        self._size = len(trials)
        self._shared = shared
        self._recorder = recorder
        self._parts = parts
        self.vocabulary = learn_vocabulary(corpus, shared.rule_words, shared.model)
        model = declared_model(shared, self.vocabulary)
        frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
        self._model = model.requires_grad_(False).to(device)
        self._caller = _Caller(self._model)
        self._objective = Objective(trials, device)
        self._base = Objective([shared.trunk(0)] * len(trials), device)
        self._corpus = corpus
        self._trials = trials
        self._run = Replayer(recorder) if recorder else operator.call

        initial = dict(self._model.named_parameters())
        settings = shared.train
        self._has_ties = len(initial) < len([*self._model.named_parameters(remove_duplicate=False)])
        self.optimizer = StackedAdam(
            initial,
            len(trials),
            DTYPES[shared.precision],
            settings.learning_rate,
            frozen,
            weight_decay=settings.weight_decay,
            clip_norm=settings.clip_norm,
        )

    @cached_property
    def batcher(self) -> Batcher:
        """Made on first use, as a cohort that only decodes has no need of it."""
        return self._batcher_of(self._trials, self._objective)

    @cached_property
    def _base_batcher(self) -> Batcher:
        """Even contrasts that count for nothing would change how BASE's gradients are rounded."""
        return self._batcher_of([self._shared.trunk(0)] * self._size, self._base)

    def _batcher_of(self, trials: Sequence[Trial], objective: Objective) -> Batcher:
        train = self.vocabulary.encode(self._corpus, "train")
        return Batcher(
            self._shared,
            train,
            training_twins(trials, self._corpus, self.vocabulary, train),
            self._device,
            second_update=objective.has_second_update,
            bucketed=self._recorder is not None,
        )

    def train_epoch(self, epoch: int, batches: int | None = None) -> list[float]:
        """batches: only the first so many."""
        settings = self._shared.train
        as_base = epoch <= settings.shared_epochs and self._shared.loss != "base"
        batcher = self._base_batcher if as_base else self.batcher
        rates = learning_rates(settings, len(self._corpus.splits["train"].owners), epoch)
        updates: Iterable[Update] = (
            batcher.epoch(epoch) if self._parts == 1 else batcher.in_parts(epoch, self._parts)
        )
        # A user's model may draw from torch's own generator, as nn.Dropout does.
        with own_generator(torch_seed(self._shared.seed, epoch, "model"), self._device):
            return self.train(islice(updates, batches), rates, as_base=as_base)

    def train(
        self, updates: Iterable[Update], rates: Sequence[float] = (), *, as_base: bool = False
    ) -> list[float]:
        """Make these updates. Returns each trial's mean loss per batch, SENT's two added."""
        total = torch.zeros(self._size, device=self._device)
        batches = 0
        update = partial(self._update, self._base if as_base else self._objective)
        # Shared epochs come here only without a trunk. Their graphs would be taken for the others'.
        run = operator.call if as_base else self._run
        self._model.train()
        for batch, forks in updates:
            if rates:
                self.optimizer.set_learning_rate(rates[batches])
            total += run(update, batch)
            if forks is not None:
                total += run(update, forks)
            batches += 1
        return (total / batches).tolist()

    def model(self, member: int) -> Model:
        """One trial's model, its weights in the type it computes in. The next call rebinds it."""
        for name, weight in self._model.named_parameters():
            weight.data = self.optimizer.stacks[name].detach()[member]
        return cast(Model, self._model.eval())

    def _update(self, objective: Objective, examples: Part | list[Batch] | list[Forks]) -> Tensor:
        found: list[Tensor] = []

        def losses() -> Iterator[Tensor]:
            for part, share in _shares(examples):
                own = self._losses(objective, part)
                own = own if share == 1 else own * share
                found.append(own.detach())
                yield own.sum()

        self.optimizer.update(losses())
        return sum(found[1:], found[0])

    def _losses(self, objective: Objective, part: Part) -> Tensor:
        if isinstance(part, Forks):
            return objective.sentence_loss(part, *self._for_each_trial(ending_log_probs, part))
        if self._shared.train.label_smoothing:
            smoothed = partial(smoothed_log_probs, words=len(self.vocabulary.words))
            return objective.token_loss(part, *self._for_each_trial(smoothed, part))
        return objective.token_loss(part, *self._for_each_trial(token_log_probs, part))

    def _for_each_trial(
        self, function: Callable[[Model, Examples], tuple[Tensor, ...]], examples: Examples
    ) -> tuple[Tensor, ...]:
        def one_trial(weights: Tensors) -> Any:
            arguments = (function, examples)
            return functional_call(self._caller, weights, arguments, tie_weights=self._has_ties)

        weights = {f"model.{name}": stack for name, stack in self.optimizer.stacks.items()}
        if self._size == 1:
            alone = one_trial({name: w.squeeze(0) for name, w in weights.items()})
            return tuple(each[None] for each in alone)
        return tuple(vmap(one_trial, randomness="same")(weights))


def _shares(examples: Part | list[Batch] | list[Forks]) -> list[tuple[Part, float]]:
    """Each part, with its share of the tokens or pairs over which the loss is averaged."""
    if not isinstance(examples, list):
        return [(examples, 1)]
    parts: list[Part] = [*examples]
    sizes = [len(part.targets if isinstance(part, Batch) else part.terms) for part in parts]
    return [(parts[at], size / sum(sizes)) for at, size in enumerate(sizes)]
