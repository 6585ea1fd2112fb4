"""T5's feed-forward layers, computed only where their ReLU is not zero.

In a pretrained T5 about one unit in 25 fires for a token. Of a layer's six products, only the one
that finds those units then has to be computed whole.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.t5.modeling_t5 import T5DenseActDense

from trainable.corpus.prepared import Indices

MOST_FIRING = 0.1
"""If a larger share fires, whole products are quicker."""


def skip_unfired_units(model: nn.Module) -> None:
    """For fp32 on a CPU, without an adapter."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, T5DenseActDense) and isinstance(layer.act, nn.ReLU):
            model.set_submodule(name, _FeedForward(layer))


class _FeedForward(nn.Module):
    def __init__(self, layer: T5DenseActDense) -> None:
        super().__init__()
        self.wi, self.wo, self.dropout = layer.wi, layer.wo, layer.dropout
        # The same matrix, with each unit's weights side by side in memory.
        self.wo.weight.data = self.wo.weight.data.T.contiguous().T

    def forward(self, states: Tensor) -> Tensor:
        hidden, outgoing = self.wi(states), self.wo.weight.T
        levels = hidden.detach().numpy().ravel()
        firing = np.flatnonzero(levels > 0)
        if len(firing) > MOST_FIRING * len(levels):
            whole: Tensor = self.dropout(hidden.relu()) @ outgoing
            return whole
        scales = self.dropout(torch.ones(len(firing)))
        tokens, units = np.divmod(firing, len(outgoing))
        fired = _Fired(tokens, units, scales * torch.from_numpy(levels[firing]), scales)
        output: Tensor = _ThroughFired.apply(states.flatten(0, -2), self.wi.weight, outgoing, fired)
        return output.view(states.shape)


class _Fired(NamedTuple):
    """One entry for each unit that fires for a token, in the order of the tokens."""

    tokens: Indices
    units: Indices
    levels: Tensor
    scales: Tensor
    """What dropout has multiplied the levels by."""


class _Pattern:
    """Where a matrix is not zero. The entries are in the order of their rows."""

    def __init__(self, rows: Indices, columns: Indices, height: int) -> None:
        self._rows, self._columns = torch.from_numpy(rows), torch.from_numpy(columns)
        self._starts = torch.from_numpy(np.searchsorted(rows, np.arange(height)))

    def product(self, entries: Tensor, right: Tensor) -> Tensor:
        """The matrix with these entries, times `right`."""
        return functional.embedding_bag(
            self._columns, right, self._starts, mode="sum", per_sample_weights=entries
        )

    def entries_of(self, left: Tensor, right: Tensor) -> Tensor:
        """Those of left @ right.T."""
        entries: Tensor = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            left, right, self._columns, self._starts, self._rows, mode=0
        )
        return entries


class _ThroughFired(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, incoming: Tensor, outgoing: Tensor, fired: _Fired
    ) -> Tensor:
        """states: (tokens, width). Both weights: (units, width)."""
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(states, incoming, outgoing)
        ctx.fired, ctx.by_token = fired, _Pattern(fired.tokens, fired.units, len(states))
        output: Tensor = ctx.by_token.product(fired.levels, outgoing.detach())
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor | None) -> Any:
        if d_output is None:  # The loss is flat.
            return None, None, None, None
        states, incoming, outgoing = (each.detach() for each in ctx.saved_tensors)
        tokens, units, levels, scales = ctx.fired
        # NumPy sorts small integers by counting.
        order = np.argsort(units.astype(np.min_scalar_type(len(incoming))), kind="stable")
        by_unit = _Pattern(units[order], tokens[order], len(incoming))
        d_output, d_levels = d_output.contiguous(), torch.empty_like(levels)
        d_levels[order] = by_unit.entries_of(outgoing, d_output)
        d_levels *= scales
        return (
            ctx.by_token.product(d_levels, incoming),
            by_unit.product(d_levels[order], states),
            by_unit.product(levels[order], d_output),
            None,
        )
