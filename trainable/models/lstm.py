"""The LSTM's recurrence over packed sentences, for a stack of trials at once.

`vmap` has no rule for nn.LSTM, so the cell is explicit. So is its gradient: autograd would
take the recurrent weight's at every step and add them up, where one large product does.
The gates are in nn.LSTM's order: input, forget, candidate, output.
"""

from typing import Any

import torch
from torch import Tensor

from trainable.models.layers import tanh_into

aten = torch.ops.aten


def unroll(
    drive: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    """The hidden and cell states after every token, each (tokens, width), in fp32.

    drive: (tokens, 4 × width), each token's share of the gates, biases included.
    hidden, cell: (sentences, width). weight: (width, 4 × width).
    sizes: how many sentences are still running at each step; the longest come first.
    """
    # The products run in the drive's type, which autocast chose. The states stay in fp32.
    tensors = (drive, hidden.float(), cell.float(), weight.to(drive.dtype))
    hiddens, cells, _, _ = _Recurrence.apply(*(tensor[None] for tensor in tensors), sizes)
    return hiddens.squeeze(0), cells.squeeze(0)


class _Recurrence(torch.autograd.Function):
    """`unroll`, with a first dimension of trials on every tensor."""

    @staticmethod
    def forward(
        drive: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor, sizes: list[int]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gates = hidden.new_empty(drive.shape)
        hiddens, cells, squashed = (torch.empty_like(gates.chunk(4, 2)[0]) for _ in range(3))
        per_step = _steps(sizes, drive, gates, *gates.chunk(4, 2), hiddens, cells, squashed)
        for (
            size,
            pushed,
            gate,
            write,
            forget,
            candidate,
            show,
            new_hidden,
            new_cell,
            squash,
        ) in per_step:
            torch.add(pushed, hidden[:, :size].to(weight.dtype).bmm(weight), out=gate)
            # One sigmoid serves all four gates, since tanh(x) = 2σ(2x) - 1.
            candidate.mul_(2)
            gate.sigmoid_()
            candidate.mul_(2).sub_(1)
            cell = torch.mul(forget, cell[:, :size], out=new_cell).addcmul_(write, candidate)
            hidden = torch.mul(show, tanh_into(cell, squash), out=new_hidden)
        return hiddens, cells, gates, squashed

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, hidden, cell, weight, ctx.sizes = inputs
        ctx.mark_non_differentiable(*output[2:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(hidden, cell, weight, *output)

    @staticmethod
    def backward(ctx: Any, d_hiddens: Tensor | None, d_cells: Tensor | None, *_: None) -> Any:
        hidden, cell, weight, hiddens, cells, gates, squashed = ctx.saved_tensors
        sizes: list[int] = ctx.sizes
        write, forget, candidate, show = gates.chunk(4, 2)

        # Each gate's local derivative, for all steps at once. The loop scales them in place.
        d_gates = torch.empty_like(gates)
        d_write, d_forget, d_candidate, d_show = d_gates.chunk(4, 2)
        aten.sigmoid_backward(candidate, write, grad_input=d_write)
        aten.sigmoid_backward(_previous(cell, cells, sizes), forget, grad_input=d_forget)
        aten.tanh_backward(write, candidate, grad_input=d_candidate)
        aten.sigmoid_backward(squashed, show, grad_input=d_show)
        through_hidden = aten.tanh_backward(show, squashed)
        d_cell_gates = d_gates.unflatten(2, (4, -1))[:, :, :3]

        d_hiddens = torch.zeros_like(hiddens) if d_hiddens is None else d_hiddens.clone()
        d_cells = torch.zeros_like(cells) if d_cells is None else d_cells.clone()
        d_hidden, d_cell = hidden[:, :0], cell[:, :0]
        transposed = weight.mT
        per_step = _steps(
            sizes, d_hiddens, d_cells, through_hidden, forget, d_gates, d_cell_gates, d_show
        )
        for _size, dh, dc, through, kept, d_gate, d_cell_gate, d_shown in reversed(per_step):
            continuing = d_hidden.shape[1]
            dh[:, :continuing].add_(d_hidden)
            dc[:, :continuing].add_(d_cell)
            dc.addcmul_(dh, through)
            d_cell_gate.mul_(dc.unsqueeze(2))
            d_shown.mul_(dh)
            d_hidden, d_cell = d_gate.to(weight.dtype).bmm(transposed), dc * kept

        d_drive = d_gates.to(weight.dtype)
        d_weight = _previous(hidden, hiddens, sizes).to(weight.dtype).mT.bmm(d_drive)
        return d_drive, d_hidden.float(), d_cell, d_weight, None

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        *tensors, sizes = arguments
        stacked = [
            tensor.expand(info.batch_size, -1, -1) if dim is None else tensor.movedim(dim, 0)
            for tensor, dim in zip(tensors, in_dims, strict=False)
        ]
        outputs = _Recurrence.apply(*(tensor.flatten(0, -3) for tensor in stacked), sizes)
        return tuple(output.unsqueeze(1) for output in outputs), (0, 0, 0, 0)


def _steps(sizes: list[int], *tensors: Tensor) -> list[tuple[Any, ...]]:
    """For each step, its size and its slice of each tensor."""
    return list(zip(sizes, *(tensor.split(sizes, 1) for tensor in tensors), strict=True))


def _previous(first: Tensor, states: Tensor, sizes: list[int]) -> Tensor:
    """The state from which each token was read."""
    before = zip((first, *states.split(sizes, 1)), sizes, strict=False)
    return torch.cat([state[:, :size] for state, size in before], dim=1)
