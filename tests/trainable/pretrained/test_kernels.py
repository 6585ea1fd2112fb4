"""The quicker ways, against torch's own."""

from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from trainable.pretrained.kernels.attention import DecodingAttention
from trainable.pretrained.kernels.dropout import QuickDropout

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
    for quicker in (QuickDropout(0), DecodingAttention()):
        with patch.object(quicker, "_scores", wraps=quicker._scores) as own_scores, quicker:
            torch.testing.assert_close(attended(), expected, atol=1e-4, rtol=1e-4)
        own_scores.assert_called_once()  # Or torch would have been compared with itself.


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_rows_read_their_own_inputs_shared_keys_and_values(dtype, error):
    key, value = torch.randn(2, 3, 2, 7, 8, generator=torch.manual_seed(0)).to(dtype)
    query = torch.randn(5, 2, 1, 8).to(dtype)
    rows = torch.tensor([2, 0, 2, 2, 1])
    expected = scaled_dot_product_attention(query, key[rows], value[rows])
    with DecodingAttention() as attention:
        attention.share([key], [value])
        assert attention.inputs is None  # It has yet to see them used.
        scaled_dot_product_attention(query[:3], key, value)
        attention.share([key], [value])
        attention.inputs = attention.inputs[rows]
        found = scaled_dot_product_attention(query, key, value)
    torch.testing.assert_close(found, expected, atol=error, rtol=0)


def test_quick_dropout_drops_its_share_and_leaves_the_mean_of_attention_too():
    queries, keys, values = torch.randn(3, 1, 1, 4, 8, generator=torch.manual_seed(0))
    mask = torch.ones(4, 4).tril().log()
    many = queries.expand(20_000, -1, -1, -1)
    with QuickDropout(0):
        dropped = torch.nn.Dropout(0.2)(torch.ones(100_001))
        attended = scaled_dot_product_attention(many, keys, values, attn_mask=mask, dropout_p=0.2)
    assert dropped.unique().tolist() == [0, 1.25] and dropped.mean() == pytest.approx(1, abs=0.01)
    expected = scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    torch.testing.assert_close(attended.mean(0), expected[0], atol=0.03, rtol=0)
    assert attended.std(0).max() > 0.1
