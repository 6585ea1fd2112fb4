"""Each kernel, and its gradients, against the same thing written with autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from trainable.models.kernels import stacked
from trainable.models.kernels.layers import dense, sum_rows
from trainable.models.kernels.lstm import unroll
from trainable.models.kernels.softmax import picked_log_probs
from trainable.training.packing import pack


@pytest.fixture(params=[False, True][: 1 + torch.backends.mkldnn.is_available()])
def with_and_without_onednn(request, monkeypatch):
    monkeypatch.setattr(stacked, "ONEDNN_IS_FASTER", request.param)


def leaves(*shapes, scale=1.0):
    random = torch.Generator().manual_seed(0)
    return [(scale * torch.randn(shape, generator=random)).requires_grad_() for shape in shapes]


def assert_same_with_gradients(found, expected, inputs):
    (upstream,) = leaves(expected.shape)
    torch.testing.assert_close(
        (found, *torch.autograd.grad(found, inputs, upstream)),
        (expected, *torch.autograd.grad(expected, inputs, upstream)),
        rtol=1e-4,
        atol=1e-4,
    )


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_the_lstm_and_its_gradients_are_autograds(lengths):
    sizes = pack(np.array(lengths)).sizes
    rows = len(lengths)
    inputs = leaves((2, sum(lengths), 12), (2, rows, 3), (2, rows, 3), (2, 3, 12))
    drive, hidden, cell, weight = inputs
    states = []
    for pushed in drive.split(sizes, 1):
        o, i, f, g = (pushed + hidden[:, : pushed.shape[1]] @ weight).chunk(4, 2)
        cell = f.sigmoid() * cell[:, : pushed.shape[1]] + i.sigmoid() * g.tanh()
        hidden = o.sigmoid() * cell.tanh()
        states.append(torch.cat([hidden, cell], 2))
    found = torch.cat(torch.vmap(lambda *each: unroll(*each, sizes))(*inputs), 2)
    assert_same_with_gradients(found, torch.cat(states, 1), inputs)


# The last of each is large enough for oneDNN, for spare rows and for several pieces.
@pytest.mark.parametrize("rows, width, words", [(1, 2, 3), (9, 5, 7), (131, 64, 2_000)])
def test_the_softmax_and_its_gradients_are_autograds(rows, width, words, with_and_without_onednn):
    inputs = leaves((2, rows, width), (2, width, words), (2, 1, words), scale=0.5)
    hidden, weight, bias = inputs
    entries = torch.randperm(rows * words, generator=torch.Generator().manual_seed(0))[: 2 * rows]
    picks = entries // words, entries % words
    found = torch.vmap(lambda *each: picked_log_probs(*each, *picks))(*inputs)
    assert_same_with_gradients(found, (hidden @ weight + bias).log_softmax(2)[:, *picks], inputs)


@pytest.mark.parametrize("rows, width", [(3, 2), (100, 128)])
def test_a_dense_layer_and_its_gradients_are_autograds(rows, width, with_and_without_onednn):
    inputs = leaves((2, rows, width), (2, width, width), (2, 1, width), scale=0.2)
    values, weight, bias = inputs
    assert_same_with_gradients(dense(*inputs, tanh=True), (values @ weight + bias).tanh(), inputs)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=9))
def test_sums_of_rows_and_their_gradients_are_autograds(pairs):
    (table,) = leaves((2, 6, 3))
    rows = torch.tensor(pairs)
    found = torch.vmap(lambda each: sum_rows(each, rows))(table)
    assert_same_with_gradients(found, table[:, rows].sum(2), [table])
