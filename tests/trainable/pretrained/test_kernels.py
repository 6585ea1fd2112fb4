"""The quicker ways, against torch's own."""

from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import linear, scaled_dot_product_attention
from transformers.models.t5.modeling_t5 import T5Config, T5DenseActDense

from trainable.pretrained.kernels.attention import QuickAttention, WritingAttention
from trainable.pretrained.kernels.dropout import QuickDropout
from trainable.pretrained.kernels.feed_forward import skip_unfired_units
from trainable.pretrained.kernels.linear import few_row_linear
from trainable.pretrained.kernels.softmax import picked

SIZES = st.integers(1, 5)
MASKS = st.sampled_from(["none", "causal", "seen", "added"])


@given(SIZES, SIZES, SIZES, st.sampled_from([1, 2, 4]), MASKS, st.sampled_from([None, 1.0]))
def test_attention_and_its_gradients_are_torchs(rows, tokens, places, key_heads, mask, scale):
    torch.manual_seed(0)
    query = torch.randn(rows, tokens, 4, 8, requires_grad=True)
    key, value = torch.randn(2, rows, key_heads, places, 8, requires_grad=True)
    added = torch.randn(rows, 1, tokens, places)
    options = {
        "attn_mask": {"seen": added >= added[..., :1], "added": added}.get(mask),
        "is_causal": mask == "causal",
        "scale": scale,
        "enable_gqa": key_heads < 4,
    }

    def attended():
        output = scaled_dot_product_attention(query.transpose(1, 2), key, value, **options)
        return output, *torch.autograd.grad(output.square().sum(), (query, key, value))

    expected = attended()
    for quicker in (QuickAttention(), WritingAttention()):
        with quicker:
            torch.testing.assert_close(attended(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_rows_read_their_own_inputs_shared_keys_and_values(dtype, error):
    key, value = torch.randn(2, 3, 2, 7, 8, generator=torch.manual_seed(0)).to(dtype)
    query, rows = torch.randn(5, 2, 1, 8).to(dtype), torch.tensor([2, 0, 2, 2, 1])
    expected = scaled_dot_product_attention(query, key[rows], value[rows])
    with WritingAttention() as attention:
        attention.share([key], [value])
        assert attention.inputs is None  # It has yet to see them used.
        scaled_dot_product_attention(query[:3], key, value)
        attention.share([key], [value])
        attention.inputs = attention.inputs[rows]
        found = scaled_dot_product_attention(query, key, value)
    torch.testing.assert_close(found, expected, atol=error, rtol=0)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.01)])
def test_picked_log_probabilities_and_their_gradients_are_torchs(dtype, error):
    logits = torch.randn(9, 40_000, generator=torch.manual_seed(0)).to(dtype)
    logits[0, 5] = 17  # Nearly certain, where rounding would lose the gradient.
    rows, words = torch.tensor([0, 0, 4, 8]), torch.tensor([5, 6, 1, 39_999])
    # Against this, torch's own fp32 sum of so many words can be off by 3e-5.
    every = logits.requires_grad_().log_softmax(1, dtype=torch.float64).float()
    weights = torch.randn(4 + 9)

    def with_gradient(*outputs):
        return *outputs, *torch.autograd.grad(torch.cat(outputs) @ weights, logits)

    expected = with_gradient(every[rows, words], every.mean(1))
    found = with_gradient(*picked(logits, rows, words))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=error)


@given(st.integers(1, 40), st.booleans(), st.booleans())
def test_a_linear_layer_is_torchs_for_any_rows_and_precision(rows, has_bias, is_bf16):
    torch.manual_seed(0)
    last_tokens, weight = torch.randn(rows, 3, 24)[:, -1:], torch.randn(50, 24)
    given = last_tokens, weight, torch.randn(50) if has_bias else None
    with torch.autocast("cpu", enabled=is_bf16):
        torch.testing.assert_close(few_row_linear(*given), linear(*given))


def test_quick_dropout_drops_its_share_and_leaves_the_mean_of_attention_too():
    queries, keys, values = torch.randn(3, 1, 1, 4, 8, generator=torch.manual_seed(0))
    mask, many = torch.ones(4, 4).tril().log(), queries.expand(20_000, -1, -1, -1)
    with QuickDropout(0):
        dropped = torch.nn.Dropout(0.2)(torch.ones(100_001))
        attended = scaled_dot_product_attention(many, keys, values, attn_mask=mask, dropout_p=0.2)
    assert dropped.unique().tolist() == [0, 1.25] and dropped.mean() == pytest.approx(1, abs=0.01)
    expected = scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    torch.testing.assert_close(attended.mean(0), expected[0], atol=0.03, rtol=0)
    assert attended.std(0).max() > 0.1


def layer_and_states(rows, tokens, threshold, dropout=0.0):
    """A unit fires if a standard normal number passes about that threshold."""
    torch.manual_seed(0)
    layer = T5DenseActDense(T5Config(d_model=17, d_ff=300, dropout_rate=dropout))
    layer.wi.weight.data.normal_(std=0.25)[:, 0] = -threshold
    states = torch.randn(rows, tokens, 17)
    states[..., 0] = 1
    return torch.nn.Sequential(layer), states.requires_grad_()


@given(SIZES, SIZES, st.sampled_from([0, 2, 3, 99]))
def test_a_feed_forward_layer_and_its_gradients_are_t5s_however_many_units_fire(
    rows, tokens, threshold
):
    plain, states = layer_and_states(rows, tokens, threshold)
    skip_unfired_units(skipping := deepcopy(plain))

    def with_gradients(layer):
        output = layer(states)
        return output, *torch.autograd.grad(output.sin().sum(), (states, *layer.parameters()))

    torch.testing.assert_close(with_gradients(skipping), with_gradients(plain))


def test_units_that_fire_are_dropped_out_and_their_gradients_with_them():
    layer, states = layer_and_states(1, 1, threshold=1.8, dropout=0.5)
    expected = layer.eval()(states)
    skip_unfired_units(layer.train())
    with QuickDropout(0):
        output = layer(states.expand(20_000, -1, -1))
    assert type(output.grad_fn.next_functions[0][0]).__name__ == "_ThroughFiredBackward"
    assert output.std(0).min() > 0
    torch.testing.assert_close(output.mean(0), expected[0], atol=0.005, rtol=0)
    # The loss is of the second degree in each of these, whichever units were dropped.
    loss, inputs = output[:3].square().sum(), (states, *layer.parameters())
    for each, gradient in zip(inputs, torch.autograd.grad(loss, inputs), strict=True):
        torch.testing.assert_close((each * gradient).sum(), 2 * loss)
