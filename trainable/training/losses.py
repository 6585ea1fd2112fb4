"""The paper's losses (section 2.2), for the trials of a cohort at once.

`gold` and `contrast` are log-probabilities, (trials, pairs); `strength` is (trials, 1).
"""

from collections.abc import Sequence
from typing import Literal, Protocol, runtime_checkable

import torch
from torch import Tensor

from trainable import usercode
from trainable.corpus.vocabulary import PADDING
from trainable.errors import InputError
from trainable.settings import Trial
from trainable.training.batches import Batch, Forks

NEARLY_CERTAIN = -1e-6
"""The log-probability above which fp32 cannot tell 1 - p from 0."""
TERMS = ("surprise", "penalty")


@runtime_checkable
class Loss(Protocol):
    """Equation 1: every token's surprise and every pair's penalty, over the number of tokens."""

    level: Literal["token", "sentence"] = "token"
    """What a pair is: a term and its contrast, or in a second update two whole sentences."""

    def surprise(self, gold: Tensor, strength: Tensor) -> Tensor:
        """For each target token. gold: (trials, tokens)."""
        return -gold

    def penalty(self, gold: Tensor, contrast: Tensor, strength: Tensor) -> Tensor:
        """For each pair: the g of equation 1."""
        return 0 * gold


class Base(Loss):
    pass


class Unlikelihood(Loss):
    def penalty(self, gold: Tensor, contrast: Tensor, strength: Tensor) -> Tensor:
        """Equation 2: -α log(1 - p(contrast)), finite even as p → 1."""
        return -strength * torch.log(-torch.expm1(contrast.clamp(max=NEARLY_CERTAIN)))


class TokenMargin(Loss):
    def penalty(self, gold: Tensor, contrast: Tensor, strength: Tensor) -> Tensor:
        """A hinge on how far gold leads (section 2.2.4)."""
        return torch.relu(strength - (gold - contrast))


class SentenceMargin(TokenMargin):
    """Equation 3: the same hinge, on sentences."""

    level = "sentence"


LOSSES: dict[str, Loss] = {
    "base": Base(),
    "unlike": Unlikelihood(),
    "sent": SentenceMargin(),
    "token": TokenMargin(),
}


def loss_of(trial: Trial) -> Loss:
    if trial.loss in LOSSES:
        return LOSSES[trial.loss]
    loss: Loss = usercode.instance(trial.loss, trial.code[trial.loss], Loss)
    if loss.level not in ("token", "sentence"):
        raise InputError(f'{trial.loss}: its level is {loss.level!r}. Give "token" or "sentence".')
    if all(getattr(type(loss), name, None) is getattr(Loss, name) for name in TERMS):
        raise InputError(f"{trial.loss}: it is BASE as it stands. Override {' or '.join(TERMS)}.")
    return loss


class Objective:
    """Each trial's loss, with its strength as a tensor.

    The losses of one cohort have the same surprise and the same level: see `Trial.cohort_key`.
    """

    def __init__(self, trials: Sequence[Trial], device: torch.device) -> None:
        strengths = [[trial.strength or 0.0] for trial in trials]
        self._strength = torch.tensor(strengths, device=device)
        self._shared = loss_of(trials[0])
        self.has_second_update = self._shared.level == "sentence"
        self._smoothing = trials[0].train.label_smoothing
        self._applies: list[tuple[Loss, Tensor]] = []
        """Each loss with a penalty, and (trials, 1) whether a trial has it."""
        if not self.has_second_update:
            losses = {trial.loss: loss_of(trial) for trial in trials if trial.contrasts}
            for name in sorted(losses):
                has_it = torch.tensor([[trial.loss == name] for trial in trials], device=device)
                self._applies.append((losses[name], has_it))

    @property
    def has_rivals(self) -> bool:
        """Whether the first update compares tokens with their contrasts."""
        return bool(self._applies)

    def token_loss(
        self, batch: Batch, gold: Tensor, contrast: Tensor, uniform: Tensor | None = None
    ) -> Tensor:
        """Equation 1, per target token. Returns (trials,).

        gold: (trials, tokens). uniform: likewise, the mean over all words, for label smoothing.
        """
        counted = batch.targets != PADDING
        pairs = (batch.positions, contrast, batch.is_used)
        return self.token_total(gold, uniform, counted, *pairs) / counted.sum()

    def token_total(
        self,
        gold: Tensor,
        uniform: Tensor | None,
        counted: Tensor | bool,
        positions: Tensor,
        contrast: Tensor,
        is_used: Tensor | bool,
    ) -> Tensor:
        surprise = _like(gold, self._shared.surprise(gold, self._strength))
        if uniform is not None:
            surprise = (1 - self._smoothing) * surprise - self._smoothing * uniform
        total = (surprise * counted).sum(1)
        crucial = gold.index_select(1, positions)
        for loss, applies in self._applies:
            penalties = _like(crucial, loss.penalty(crucial, contrast, self._strength))
            total = total + (penalties * (applies & is_used)).sum(1)
        return total

    def sentence_loss(self, forks: Forks, gold: Tensor, contrast: Tensor) -> Tensor:
        """The second update's penalty, averaged over the pairs. Returns (trials,)."""
        counted = forks.terms[: gold.shape[1]] != PADDING
        return (self.sentence_penalties(gold, contrast) * counted).sum(1) / counted.sum()

    def sentence_penalties(self, gold: Tensor, contrast: Tensor) -> Tensor:
        return _like(gold, self._shared.penalty(gold, contrast, self._strength))


def _like(given: Tensor, returned: Tensor) -> Tensor:
    # A sum or a mean would broadcast, and so mix the trials of a cohort without a word.
    if returned.shape != given.shape:
        raise ValueError(
            f"a loss must return a value for each entry, {tuple(given.shape)}, not "
            f"{tuple(returned.shape)}"
        )
    return returned
