"""The paper's losses (section 2.2), for the trials of a cohort at once.

`gold` and `contrast` are log-probabilities, (trials, pairs); `strength` is (trials, 1).
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from trainable.batches import Batch, Forks
from trainable.corpus.vocabulary import PADDING, Vocabulary
from trainable.settings import Trial

NEARLY_CERTAIN = -1e-6
"""The log-probability above which fp32 cannot tell 1 - p from 0."""


def unlikelihood(gold: Tensor, contrast: Tensor, strength: Tensor) -> Tensor:
    """Equation 2: -α log(1 - p(contrast)), finite even as p → 1."""
    return -strength * torch.log(-torch.expm1(contrast.clamp(max=NEARLY_CERTAIN)))


def margin(gold: Tensor, contrast: Tensor, strength: Tensor) -> Tensor:
    """A hinge on how far gold leads: equation 3 for sentences, section 2.2.4 for tokens."""
    return torch.relu(strength - (gold - contrast))


PENALTIES = {"unlike": unlikelihood, "token": margin}
"""The g of equation 1. BASE has none, nor has SENT's first update."""


class Objective:
    """Each trial's loss, with its strength and its rules as tensors."""

    def __init__(
        self, trials: Sequence[Trial], vocabulary: Vocabulary, device: torch.device
    ) -> None:
        strengths = [[trial.strength or 0.0] for trial in trials]
        self._strength = torch.tensor(strengths, device=device)

        # Rule words get slots of their own, to keep the table of allowed pairs small.
        # All other words share slot 0, to which no rule applies.
        slot = {word: index for index, word in enumerate(trials[0].rule_words, start=1)}
        self._slots = torch.zeros(len(vocabulary), dtype=torch.int64)
        self._slots[[vocabulary.ids[word] for word in slot]] = 1 + torch.arange(len(slot))
        self._slots = self._slots.to(device)
        self._applies: dict[str, Tensor] = {}
        for loss in sorted(PENALTIES.keys() & {trial.loss for trial in trials}):
            applies = torch.zeros(len(trials), 1 + len(slot), 1 + len(slot))
            for row, trial in enumerate(trials):
                for term, contrasts in trial.train_rules.items() if trial.loss == loss else ():
                    applies[row, slot[term], [slot[word] for word in contrasts]] = 1
            self._applies[loss] = applies.to(device)

    def token_loss(self, batch: Batch, gold: Tensor, contrast: Tensor) -> Tensor:
        """Equation 1, per target token. gold: (trials, tokens). Returns (trials,)."""
        counted = batch.targets != PADDING
        total = -(gold * counted).sum(1)
        crucial = gold.index_select(1, batch.positions)
        terms, contrasts = self._slots[batch.targets[batch.positions]], self._slots[batch.contrasts]
        for loss, applies in self._applies.items():
            penalties = PENALTIES[loss](crucial, contrast, self._strength)
            total = total + (penalties * applies[:, terms, contrasts]).sum(1)
        return total / counted.sum()

    def sentence_loss(self, forks: Forks, gold: Tensor, contrast: Tensor) -> Tensor:
        """Equation 3, averaged over the pairs: SENT's second update. Returns (trials,)."""
        counted = forks.terms[: gold.shape[1]] != PADDING
        return (margin(gold, contrast, self._strength) * counted).sum(1) / counted.sum()
