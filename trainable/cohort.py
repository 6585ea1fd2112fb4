"""A cohort: trials that share a seed, trained in one pass over their stacked parameters.

They start from the same weights and see the same batches and dropout masks. `vmap` runs the one
model over the stack, and nothing sums across trials, so even a NaN stays in its own.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.optim.adam import adam

from trainable.batches import Batch, Batcher, Forks, random_stream
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import Vocabulary
from trainable.device import DTYPES
from trainable.likelihood import ending_log_probs, token_log_probs
from trainable.losses import Objective
from trainable.models.model import Decoder, EncoderDecoder
from trainable.rules import merge
from trainable.settings import Trial

Tensors = dict[str, Tensor]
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
    def __init__(self, trials: Sequence[Trial], corpus: Corpus, device: torch.device) -> None:
        if len({trial.cohort_key for trial in trials}) != 1:
            raise ValueError("a cohort's trials may differ only in loss, strength and subset")
        self._shared = shared = trials[0]
        self._device, self._size, self._dtype = device, len(trials), DTYPES[shared.precision]
        self.vocabulary = Vocabulary(corpus, shared.rule_words, shared.model.min_word_count)
        self._model = initial_model(shared, corpus, self.vocabulary).to(device)
        self._model.requires_grad_(False)
        self._caller = _Caller(self._model)
        self._objective = Objective(trials, self.vocabulary, device)

        train = corpus.splits["train"]
        contrasts = self.vocabulary.contrasts(merge(trial.train_rules for trial in trials))
        self.batcher = Batcher(shared, train, self.vocabulary.encode(train), contrasts, device)

        self._weights = {
            name: torch.stack([weight] * len(trials)).requires_grad_()
            for name, weight in self._model.named_parameters()
        }
        # Adam's state is held here because a checkpoint is one trial's slice of it.
        self._means = {name: torch.zeros_like(w) for name, w in self._weights.items()}
        self._squares = {name: torch.zeros_like(w) for name, w in self._weights.items()}
        self._steps = [torch.zeros((), device=device) for _ in self._weights]

    def train(self, updates: Iterable[tuple[Batch, Forks | None]]) -> list[float]:
        """Make these updates. Returns each trial's mean loss per batch, SENT's two added."""
        total, batches = torch.zeros(self._size, device=self._device), 0
        for batch, forks in updates:
            log_probs = self._for_each_trial(token_log_probs, batch)
            total += self._step(self._objective.token_loss(batch, *log_probs))
            if forks is not None:
                log_probs = self._for_each_trial(ending_log_probs, forks)
                total += self._step(self._objective.sentence_loss(*log_probs))
            batches += 1
        return (total / batches).tolist()

    def model(self, member: int) -> EncoderDecoder:
        """One trial's model, its weights in the type it computes in. The next call rebinds it."""
        rounded = {name: weight.to(self._dtype) for name, weight in self.weights(member).items()}
        self._model.load_state_dict(rounded, assign=True)
        return self._model

    def weights(self, member: int) -> Tensors:
        return {name: weight.detach()[member] for name, weight in self._weights.items()}

    def optimizer_state(self, member: int) -> Tensors:
        means = {f"mean.{name}": value[member] for name, value in self._means.items()}
        squares = {f"square.{name}": value[member] for name, value in self._squares.items()}
        return {"step": self._steps[0], **means, **squares}

    def restore(self, member: int, weights: Tensors, optimizer_state: Tensors) -> None:
        saved = weights | optimizer_state
        for name, tensor in (self.weights(member) | self.optimizer_state(member)).items():
            tensor.copy_(saved[name])
        for step in self._steps:
            step.copy_(saved["step"])

    def _for_each_trial(
        self, function: Callable[[Decoder, Examples], tuple[Tensor, Tensor]], examples: Examples
    ) -> tuple[Tensor, Tensor]:
        def one_trial(weights: Tensors) -> Any:
            return functional_call(self._caller, weights, (function, examples), tie_weights=False)

        # The model computes in the type of the weights it is given. Adam updates them in fp32.
        weights = {f"model.{name}": w.to(self._dtype) for name, w in self._weights.items()}
        if self._size == 1:
            gold, contrast = one_trial({name: w.squeeze(0) for name, w in weights.items()})
            return gold[None], contrast[None]
        gold, contrast = vmap(one_trial)(weights)
        return gold, contrast

    def _step(self, losses: Tensor) -> Tensor:
        weights = list(self._weights.values())
        gradients = torch.autograd.grad(losses.sum(), weights)
        with torch.no_grad():
            adam(
                weights,
                # The fused kernel reads memory in order, whatever a tensor's strides.
                [gradient.contiguous() for gradient in gradients],
                list(self._means.values()),
                list(self._squares.values()),
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._shared.train.learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
        return losses.detach()
