"""A cohort: trials that share a seed, trained in one pass over their stacked parameters.

They start from the same weights and see the same batches and dropout masks. `vmap` runs the one
model over the stack, and nothing sums across trials, so even a NaN stays in its own.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from trainable.batches import Batch, Batcher, Forks, random_stream
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import Vocabulary
from trainable.device import DTYPES
from trainable.likelihood import ending_log_probs, token_log_probs
from trainable.losses import Objective
from trainable.models.model import Decoder, EncoderDecoder
from trainable.optimizer import StackedAdam, Tensors
from trainable.replay import Recorder, Replayer
from trainable.rules import merge
from trainable.settings import Trial

Examples = TypeVar("Examples", Batch, Forks)


def initial_model(trial: Trial, corpus: Corpus, vocabulary: Vocabulary) -> EncoderDecoder:
    seed = int(random_stream(trial.seed, 0, "init").integers(2**63))
    random = torch.Generator().manual_seed(seed)
    widths = corpus.inputs.values()
    return EncoderDecoder(widths, len(vocabulary), trial.model, random, has_hours=corpus.has_hours)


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
        self.vocabulary = Vocabulary(corpus, shared.rule_words, shared.model.min_word_count)
        self._model = initial_model(shared, corpus, self.vocabulary).to(device)
        self._model.requires_grad_(False)
        self._caller = _Caller(self._model)
        self._objective = Objective(trials, self.vocabulary, device)

        train = corpus.splits["train"]
        contrasts = self.vocabulary.contrasts(merge(trial.train_rules for trial in trials))
        sentences, bucketed = self.vocabulary.encode(train), recorder is not None
        self.batcher = Batcher(shared, train, sentences, contrasts, device, bucketed=bucketed)
        self._run = Replayer(recorder) if recorder else operator.call

        initial, rate = self._model.state_dict(), shared.train.learning_rate
        self.optimizer = StackedAdam(initial, len(trials), DTYPES[shared.precision], rate)

    def train(self, updates: Iterable[tuple[Batch, Forks | None]]) -> list[float]:
        """Make these updates. Returns each trial's mean loss per batch, SENT's two added."""
        total, batches = torch.zeros(self._size, device=self._device), 0
        for batch, forks in updates:
            total += self._run(self._update, batch)
            if forks is not None:
                total += self._run(self._update, forks)
            batches += 1
        return (total / batches).tolist()

    def model(self, member: int) -> EncoderDecoder:
        """One trial's model, its weights in the type it computes in. The next call rebinds it."""
        weights = {name: stack.detach()[member] for name, stack in self.optimizer.stacks.items()}
        self._model.load_state_dict(weights, assign=True)
        return self._model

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
        self, function: Callable[[Decoder, Examples], tuple[Tensor, Tensor]], examples: Examples
    ) -> tuple[Tensor, Tensor]:
        def one_trial(weights: Tensors) -> Any:
            return functional_call(self._caller, weights, (function, examples), tie_weights=False)

        weights = {f"model.{name}": stack for name, stack in self.optimizer.stacks.items()}
        if self._size == 1:
            gold, contrast = one_trial({name: w.squeeze(0) for name, w in weights.items()})
            return gold[None], contrast[None]
        gold, contrast = vmap(one_trial)(weights)
        return gold, contrast
