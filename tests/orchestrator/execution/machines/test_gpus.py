"""There may be no GPU here, so nvidia-smi is a script, and what torch would see is written out."""

from unittest.mock import patch

import pytest
import torch

from orchestrator import InputError, plan_resumption, plan_study
from orchestrator.execution.machines.child import ChildFailed, in_child
from orchestrator.execution.machines.gpus import Card, Gpus, local_gpus, usable_gpus
from orchestrator.execution.machines.hardware import Node
from orchestrator.execution.machines.selftest import device_faults
from orchestrator.execution.probe import stacked_seconds
from orchestrator.runs.registry import Runs
from tests.support import make_trial, with_card
from trainable.errors import D2TError
from trainable.training.cohort import Cohort
from trainable.training.device import working_device

CUDA_13 = {"cuda": "13.0", "kernels": ["sm_75", "sm_80", "sm_90", "compute_120"], "bf16": True}
CPU_BUILD = {"cuda": None, "kernels": [], "devices": [], "bf16": False}
CAPABILITIES = {"H100": 90, "V100": 70}
H100 = Card("H100", "535.1")
V100 = Card("V100", "580.1")
TORCHS_PAGE = "https://pytorch.org/get-started/locally/"

without_cuda = pytest.mark.skipif(torch.version.cuda is not None, reason="torch has CUDA")


def seeing(*cards):
    return CUDA_13 | {"devices": [(card.name, CAPABILITIES[card.name], 80) for card in cards]}


@pytest.fixture
def with_a_card(tmp_path, monkeypatch):
    for name, value in with_card(tmp_path, "Tesla T4, 535.104.05").items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("capability", [75, 86, 89, 90, 121, 130])
def test_a_card_with_kernels_of_its_family_or_portable_ones_is_used(capability):
    seen = CUDA_13 | {"devices": [("A", capability, 80), ("A", capability, 40)]}
    assert usable_gpus([Card("A", "580.1")] * 2, seen) == Gpus(2, 40, True, "A")


@pytest.mark.parametrize(
    "cards, seen, cause, remedy",
    [
        ([H100], CPU_BUILD, "torch is a CPU build", TORCHS_PAGE),
        ([H100], seeing(), "driver 535.1 may be too old for this build's CUDA 13.0", TORCHS_PAGE),
        ([H100], seeing(), "torch sees no GPU", "Check CUDA_VISIBLE_DEVICES"),
        ([V100], seeing(V100), "no kernels for the V100", TORCHS_PAGE),
        ([H100, V100], seeing(H100, V100), "no kernels for the V100", "Hide that card"),
    ],
)
def test_a_card_that_cannot_be_used_has_a_cause_and_a_remedy(cards, seen, cause, remedy):
    found = usable_gpus(cards, seen)
    assert found.usable == 0 and cause in found.problem and remedy in found.problem


def test_a_card_that_is_hidden_or_has_no_driver_is_named(with_a_card, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES hides every GPU" in local_gpus().problem
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr("orchestrator.execution.machines.gpus.PCI_DEVICES", tmp_path / "pci")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho No devices were found\n")
    (device := tmp_path / "pci" / "0").mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x040300\n")  # Sound.
    assert local_gpus() == Gpus()
    (device / "class").write_text("0x030200\n")
    assert "nvidia-smi does not list it" in local_gpus().problem


@without_cuda
def test_a_cpu_build_is_warned_of_and_refused_by_device_cuda(with_a_card, tiny_study, tmp_path):
    def plan(**options):
        return plan_study(tiny_study, results=tmp_path / "results", **options)

    said = "torch is a CPU build, so it cannot use the Tesla T4. Install a build"
    assert said in plan().warnings[-1]
    assert not any("GPU" in warning for warning in plan(device="cpu").warnings)
    with pytest.raises(InputError, match=f"--device cuda: {said}"):
        plan(device="CUDA")
    with pytest.raises(InputError, match='Did you mean "cuda"'):
        plan(device="cud")


@without_cuda
def test_a_probe_that_fails_leaves_no_estimate_and_resume_insists_too(tiny_study, tmp_path):
    node = Node("this machine", 2, 10**10, 1, 10**10, True, "H100")
    with patch("orchestrator.execution.placement.local_node", return_value=node):
        plan = plan_study(tiny_study, device="cuda", workers=1, results=tmp_path)
    assert plan.cohorts and plan.hardware.device == "cuda" and plan.seconds is None
    Runs(plan.store).save(plan.status.manifest)
    with pytest.raises(InputError, match="--device cuda"):
        plan_resumption(results=tmp_path)
    assert str(plan_resumption(device="cpu", results=tmp_path).hardware) == "1 CPU core"


def test_a_child_gives_the_probes_result_or_its_error(corpus, new_store):
    arguments = [make_trial(corpus).as_dict()], new_store().address
    training, scoring = in_child(stacked_seconds, *arguments, "cpu", seconds=300)
    assert training > 0 and scoring > 0
    with pytest.raises(ChildFailed, match="ValueError"):
        in_child(int, "no number", seconds=300)


@without_cuda
def test_a_worker_that_must_use_a_gpu_never_falls_back():
    assert working_device("auto", pytest.fail).type == "cpu"
    with pytest.raises(D2TError, match="cannot use its GPU"):
        working_device("cuda", pytest.fail)


def test_the_self_test_finds_a_device_that_computes_wrongly(monkeypatch):
    assert device_faults(["cpu:0"]) == {"cpu": None, "cpu:0": None}
    real = Cohort.train

    def wrong_on_the_second(cohort, *given, **options):
        error = 1.01 if cohort._device.index == 0 else 1
        return [loss * error for loss in real(cohort, *given, **options)]

    monkeypatch.setattr(Cohort, "train", wrong_on_the_second)
    assert "in fp32 it gives a loss of" in device_faults(["cpu:0"])["cpu:0"]
