"""A model of 7B parameters on a card of 24 GB, with tensors that have shapes and no values."""

import weakref
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from orchestrator.models.memory import GPU_CONTEXT_BYTES, memory_of, require_room
from tests.pretrained import tiny_writer
from tests.support import CPU
from tests.trainable.gpu.pretend import GPU, pretend_gpu
from tests.trainable.pretrained.tuning import Setup
from trainable.errors import InputError
from trainable.pretrained import footprint, loading
from trainable.pretrained.examples import EncodedExample
from trainable.pretrained.network import Network
from trainable.pretrained.step_decoders import CausalDecoder
from trainable.pretrained.updates import FineTuner
from trainable.settings import EvalSettings, Lora
from trainable.training.losses import Objective

CARD = 24 * 10**9
INPUT_TOKENS = 3_584
TEXT_TOKENS = 512


class PeakMemory(TorchDispatchMode):
    """The most bytes that the tensors made within it have held at once."""

    def __init__(self):
        super().__init__()
        self.held = 0
        self.peak = 0
        self._storages = weakref.WeakSet()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self.count(tensor)
        return result

    def count(self, tensor):
        storage = tensor.untyped_storage()
        if storage not in self._storages:
            self._storages.add(storage)
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._free, storage.nbytes())

    def _free(self, count):
        self.held -= count


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """A folder with the config of Qwen2.5-7B."""
    from transformers import Qwen2Config

    folder = tmp_path_factory.mktemp("qwen")
    config = Qwen2Config(
        vocab_size=152_064,
        hidden_size=3_584,
        intermediate_size=18_944,
        num_hidden_layers=28,
        num_attention_heads=28,
        num_key_value_heads=4,
    )
    config.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return Setup(folder, tiny_writer(folder / "model", "qwen2"))


def trial_of(setup, rank, precision):
    trial = setup.trial(lora=Lora(rank))
    tuning = replace(trial.pretrained, max_input_tokens=INPUT_TOKENS)
    limits = EvalSettings(max_tokens=TEXT_TOKENS)
    return replace(trial, pretrained=tuning, eval=limits, precision=precision)


@pytest.mark.parametrize(
    ("precision", "available", "remedy"),
    [
        ("bf16", CARD, "Set model.lora.rank: the model then takes 16.3 GB"),
        ("fp32", CARD, 'Set model.lora.rank and train.precision = "bf16"'),
        ("bf16", CARD // 2, "Name a smaller model"),
    ],
)
def test_training_every_weight_is_refused_with_what_would_fit(
    qwen, setup, precision, available, remedy
):
    with pytest.raises(InputError, match=f"qwen: too large .* 121.8 GB.* {remedy}"):
        require_room("qwen", qwen, trial_of(setup, 0, precision), available)


@pytest.mark.long
def test_an_update_with_lora_fits_the_card_and_is_near_the_estimate(qwen, setup, monkeypatch):
    from transformers.initialization import no_init_weights

    trial = trial_of(setup, 16, "bf16")
    require_room("qwen", qwen, trial, CARD)
    estimate = memory_of(qwen, trial)
    subwords = setup.trainer().subwords
    objective = Objective([trial], CPU)
    batch = [EncodedExample([5] * INPUT_TOKENS, [6] * TEXT_TOKENS, ())]

    # The sizes that a worker would choose on the card, which then go for the CPU's fake tensors.
    model = loading.skeleton_of(qwen).requires_grad_(False)
    with pretend_gpu() as gpu:
        gpu.free_bytes = CARD - GPU_CONTEXT_BYTES - estimate.least
        kept_tokens = footprint.Footprint(model).kept_tokens(GPU, torch.bfloat16)
    monkeypatch.setattr(footprint.Footprint, "kept_tokens", lambda *_: kept_tokens)
    monkeypatch.setattr(footprint, "CPU_LOGIT_ROWS", footprint.GPU_LOGIT_ROWS)
    monkeypatch.setattr(Network, "if_on_cpu", lambda *_: nullcontext())
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, *_, **__: module)

    memory = PeakMemory()
    with FakeTensorMode(allow_non_fake_inputs=True):
        with no_init_weights():
            model = type(model)(model.config).requires_grad_(False)
        network = Network(model, CausalDecoder, CPU)
        loading.round_linear_layers(model, torch.bfloat16)
        network.packs_up_to = INPUT_TOKENS + TEXT_TOKENS
        network.has_plain_logits = True
        network.move(CPU, "bf16")
        network.add_adapter(trial.pretrained.lora)
        model.train()
        with memory:
            for weight in model.parameters():
                memory.count(weight)
            tuner = FineTuner(trial, setup.corpus, network, subwords)
            for loss in tuner.token_losses(batch, objective):
                loss.backward()

    assert all(weight.grad is not None for weight in network.trained_weights.values())
    assert GPU_CONTEXT_BYTES + memory.peak < CARD
    assert estimate.on_gpu - GPU_CONTEXT_BYTES == pytest.approx(memory.peak, rel=0.1)
