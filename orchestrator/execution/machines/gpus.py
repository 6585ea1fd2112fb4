"""This machine's GPUs, and why torch cannot use them if it cannot.

With a CPU build or an old driver torch just counts no GPU, so they are looked for without it.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.execution.machines.child import ChildFailed, in_child

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA = "0x10de"
DISPLAY_CLASS = "0x03"
LOOK_SECONDS = 120
ANOTHER_BUILD = (
    "Install a build of torch that suits the card and its driver: "
    "https://pytorch.org/get-started/locally/"
)


class Card(NamedTuple):
    """A GPU as nvidia-smi lists it."""

    name: str
    driver: str


class Gpus(NamedTuple):
    """The GPUs that torch can use: all that are visible, or none."""

    usable: int = 0
    least_memory: int = 0
    bf16: bool = False
    name: str = ""
    problem: str | None = None
    """Why there are none although the machine has some, and the remedy."""


def local_gpus() -> Gpus:
    cards = _listed_cards()
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        hidden = "CUDA_VISIBLE_DEVICES hides every GPU. Unset it."
        return Gpus(problem=hidden if cards else None)
    import torch

    # Counting goes through NVML, and makes no context.
    if cards or torch.cuda.device_count():
        try:
            return usable_gpus(cards, in_child(seen_by_torch, seconds=LOOK_SECONDS))
        except ChildFailed as error:
            return Gpus(problem=f"torch failed on the GPUs ({error}). Check them with nvidia-smi.")
    if _has_nvidia_card():
        return Gpus(
            problem="There is an NVIDIA card, but nvidia-smi does not list it. Install a current "
            "driver, or ask for the card, as with `docker run --gpus all` or `sbatch --gpus 1`."
        )
    return Gpus()


def seen_by_torch() -> dict[str, Any]:
    """torch's CUDA version and kernels, and each device's name, compute capability and memory."""
    import torch

    from trainable.training.device import has_native_bf16

    devices = []
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        device = torch.cuda.get_device_properties(index)
        devices.append((device.name, 10 * device.major + device.minor, device.total_memory))
    return {
        "cuda": torch.version.cuda,
        "kernels": torch.cuda.get_arch_list() if torch.version.cuda else [],
        "devices": devices,
        "bf16": bool(devices) and has_native_bf16(torch.device("cuda")),
    }


def usable_gpus(cards: list[Card], seen: dict[str, Any]) -> Gpus:
    """Set what nvidia-smi lists against what `seen_by_torch` gave."""
    cuda = seen["cuda"]
    devices = seen["devices"]
    if not devices:
        return Gpus(problem=_why_unseen(cards[0], cuda) if cards else None)

    unfit = []
    for name, capability, _ in devices:
        if cuda and not _has_kernels(seen["kernels"], capability):
            unfit.append(f"{name} (compute capability {capability / 10})")
    if unfit:
        cause = f"This build of torch, for CUDA {cuda}, has no kernels for the {unfit[0]}."
        if len(unfit) < len(devices):
            return Gpus(problem=f"{cause} Hide that card with CUDA_VISIBLE_DEVICES.")
        return Gpus(problem=f"{cause} {ANOTHER_BUILD}")

    least_memory = min(memory for _, _, memory in devices)
    return Gpus(len(devices), least_memory, seen["bf16"], name=devices[0][0])


def _why_unseen(card: Card, cuda: str | None) -> str:
    if cuda is None:
        return f"torch is a CPU build, so it cannot use the {card.name}. {ANOTHER_BUILD}"
    return (
        f"torch sees no GPU, although nvidia-smi lists the {card.name}. Check "
        "CUDA_VISIBLE_DEVICES, and restart the machine if its driver was just updated. Otherwise "
        f"driver {card.driver} may be too old for this build's CUDA {cuda}. {ANOTHER_BUILD}"
    )


def _has_kernels(kernels: list[str], capability: int) -> bool:
    """sm_80 runs on any card of capability 8.x, and compute_80 on anything later too."""
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(kernels)):
        built_for = int(number)
        is_same_family = built_for // 10 == capability // 10
        if built_for <= capability and (is_same_family or kind == "compute"):
            return True
    return False


def _listed_cards() -> list[Card]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    lines = re.findall(r"^(.+?), (\d[\d.]*)", listing, re.MULTILINE)
    return [Card(name, driver) for name, driver in lines]


def _has_nvidia_card() -> bool:
    try:
        for device in PCI_DEVICES.iterdir():
            is_nvidias = (device / "vendor").read_text().strip() == NVIDIA
            if is_nvidias and (device / "class").read_text().startswith(DISPLAY_CLASS):
                return True
    except OSError:
        pass
    return False
