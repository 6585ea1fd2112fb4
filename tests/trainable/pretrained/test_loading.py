"""A frozen model is read straight into the types that it computes in."""

from pathlib import Path

import pytest
import torch

from tests.families import FAMILIES
from tests.pretrained import tiny_writer
from tests.support import CPU
from trainable.pretrained import loading
from trainable.pretrained.footprint import Footprint
from trainable.pretrained.probes import PROBES, frozen_network, network_of

QUICK_FAMILIES = ("t5", "gemma2", "mamba")


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(family, marks=() if family in QUICK_FAMILIES else pytest.mark.long)
        for family in FAMILIES
    ],
)
def test_a_frozen_model_computes_what_one_rounded_after_loading_does(tmp_path, family):
    tiny_writer(tmp_path, family)
    loading.model_of(tmp_path).half().save_pretrained(tmp_path)
    whole = network_of(tmp_path, CPU, "bf16")
    loading.round_linear_layers(whole.model, torch.bfloat16)
    frozen = frozen_network(tmp_path, CPU, "bf16")

    torch.testing.assert_close(frozen.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert (frozen.packs_up_to, frozen.decoder_class) == (whole.packs_up_to, whole.decoder_class)
    with whole.inference():
        assert torch.equal(frozen.logits(PROBES), whole.logits(PROBES))
    assert not frozen.trained_weights
    planned = Footprint(loading.skeleton_of(tmp_path)).frozen_bytes(torch.bfloat16)
    assert planned == sum(weight.nbytes for weight in frozen.model.parameters())


def test_a_linear_layer_is_mapped_from_its_file_and_never_copied_to_fp32(tmp_path):
    tiny_writer(tmp_path, "llama")
    loading.model_of(tmp_path).bfloat16().save_pretrained(tmp_path)
    model = loading.frozen_model_of(tmp_path, CPU, torch.bfloat16)
    address = model.model.layers[0].mlp.up_proj.weight.data_ptr()
    files = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = line.split()[0].split("-")
        if int(start, 16) <= address < int(end, 16):
            files.append(line.split()[-1])
    assert files == [str(tmp_path / "model.safetensors")]
