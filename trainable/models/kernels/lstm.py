"""The LSTM's recurrence over packed sentences.

`vmap` has no rule for nn.LSTM, so the cell is explicit. So is its gradient: autograd would
take the recurrent weight's at every step and add them up, where one large product does.
The gates are in the order output, input, forget, candidate, so that the sigmoids lie together.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from trainable.models.kernels.stacked import (
    Result,
    apply_kernel,
    product,
    rounded_up,
    tanh_into,
    with_spare_rows,
)

aten = torch.ops.aten


def unroll(
    drive: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    """The hidden state (in the weight's type) and the cell (fp32) after every token.

    drive: (tokens, 4 × width), each token's share of the gates, biases included.
    hidden, cell: (sentences, width). weight: (width, 4 × width).
    sizes: how many sentences are still running at each step; the longest come first.
    """
    stacks = (tensor[None] for tensor in (drive, hidden, cell, weight))
    hiddens, cells = apply_kernel(_recurrence, *stacks, sizes=sizes)
    return hiddens.squeeze(0), cells.squeeze(0)


class _Step(NamedTuple):
    """What the gradient needs of one step. Each is (stack, sentences running, ...)."""

    hidden_before: Tensor
    cell_before: Tensor
    sigmoids: Tensor
    output_gate: Tensor
    input_gate: Tensor
    forget_gate: Tensor
    candidate: Tensor
    cell_tanh: Tensor


def _recurrence(
    drive: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor, *, sizes: list[int]
) -> Result:
    width = hidden.shape[2]
    hidden = hidden.to(weight.dtype)
    steps = []
    hiddens = []
    cells = []
    for size, step_drive in zip(sizes, drive.split(sizes, 1), strict=True):
        if size < hidden.shape[1]:
            hidden = hidden[:, :size]
            cell = cell[:, :size]
        gates = product(hidden, weight, step_drive).float()
        sigmoids = gates[:, :, : 3 * width].sigmoid_()
        output_gate, input_gate, forget_gate, candidate = gates.chunk(4, 2)
        new_cell = (forget_gate * cell).addcmul_(input_gate, tanh_into(candidate, candidate))
        cell_tanh = tanh_into(new_cell, torch.empty_like(new_cell))
        steps.append(
            _Step(
                hidden, cell, sigmoids, output_gate, input_gate, forget_gate, candidate, cell_tanh
            )
        )
        hidden = (output_gate * cell_tanh).to(weight.dtype)
        cell = new_cell
        hiddens.append(hidden)
        cells.append(cell)

    def backward(d_hiddens: Tensor, d_cells: Tensor | None) -> tuple[Tensor, ...]:
        return _through_time(steps, sizes, weight, d_hiddens, d_cells)

    return [_joined(hiddens), _joined(cells)], backward


def _through_time(
    steps: list[_Step], sizes: list[int], weight: Tensor, d_hiddens: Tensor, d_cells: Tensor | None
) -> tuple[Tensor, ...]:
    """The gradients of the drive, the first hidden state, the first cell and the weight."""
    stack, tokens, width = d_hiddens.shape
    d_drive = weight.new_empty((stack, rounded_up(tokens), 4 * width))
    transposed = weight.mT
    *d_step_drives, spare = d_drive.split([*sizes, d_drive.shape[1] - tokens], 1)
    spare.zero_()
    from_hiddens = d_hiddens.to(torch.float32, copy=True).split(sizes, 1)
    from_cells = None if d_cells is None else d_cells.split(sizes, 1)
    d_hidden = d_cell = from_hiddens[0][:, :0]
    for index in reversed(range(len(steps))):
        step = steps[index]
        dh = from_hiddens[index]
        continuing = d_hidden.shape[1]
        dh[:, :continuing].add_(d_hidden)
        dc = aten.tanh_backward.default(dh * step.output_gate, step.cell_tanh)
        dc[:, :continuing].add_(d_cell)
        if from_cells is not None:
            dc.add_(from_cells[index])

        d_gates = dh.new_empty((stack, sizes[index], 4 * width))
        d_output_gate, d_input_gate, d_forget_gate, d_candidate = d_gates.chunk(4, 2)
        torch.mul(dh, step.cell_tanh, out=d_output_gate)
        torch.mul(dc, step.candidate, out=d_input_gate)
        torch.mul(dc, step.cell_before, out=d_forget_gate)
        d_sigmoids = d_gates[:, :, : 3 * width]
        aten.sigmoid_backward.grad_input(d_sigmoids, step.sigmoids, grad_input=d_sigmoids)
        aten.tanh_backward.grad_input(dc * step.input_gate, step.candidate, grad_input=d_candidate)
        d_gates = d_gates.to(weight.dtype)
        d_step_drives[index].copy_(d_gates)
        d_hidden = product(d_gates, transposed)
        d_cell = dc.mul_(step.forget_gate)

    before = with_spare_rows(_joined([step.hidden_before for step in steps]))
    return d_drive[:, :tokens], d_hidden, d_cell, product(before.mT, d_drive)


def _joined(per_step: list[Tensor]) -> Tensor:
    return torch.cat(per_step, 1) if len(per_step) > 1 else per_step[0]
