"""This machine's GPUs, and why torch cannot use them if it cannot.

With a CPU build or an old driver torch just counts no GPU, so they are looked for without it.
"""

import os
import re
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.execution.machines.child import ChildFailed, in_child

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA = "0x10de"
DISPLAY_CLASS = "0x03"
LEAST_DRIVER = {11: 450, 12: 525, 13: 580}
"""By CUDA's major version."""
BUILDS = {"cu130": range(75, 130), "cu126": range(50, 100)}
"""torch's builds, the better first, and the compute capabilities that each has kernels for."""
LOOK_SECONDS = 120


class Card(NamedTuple):
    """As the driver sees it."""

    name: str
    driver: int
    capability: int
    """70 for 7.0."""


class Gpus(NamedTuple):
    """Those that torch can use: all that are visible, or none."""

    usable: int = 0
    least_memory: int = 0
    bf16: bool = False
    name: str = ""
    problem: str | None = None
    """Why there are none although the machine has some, and the remedy."""


def local_gpus() -> Gpus:
    cards = _cards()
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        hidden = "CUDA_VISIBLE_DEVICES hides every GPU. Unset it."
        return Gpus(problem=hidden if cards else None)
    import torch

    # Counting goes through NVML, and makes no context.
    if cards or torch.cuda.device_count():
        try:
            return judged(cards, in_child(seen_by_torch, seconds=LOOK_SECONDS))
        except ChildFailed as error:
            return Gpus(problem=f"torch failed on the GPUs ({error}). Check them with nvidia-smi.")
    if _has_nvidia_card():
        return Gpus(
            problem="There is an NVIDIA card, but nvidia-smi does not list it. Install a current "
            "driver, or ask for the card, as with `docker run --gpus all` or `sbatch --gpus 1`."
        )
    return Gpus()


def seen_by_torch() -> dict[str, Any]:
    import torch

    from trainable.training.device import has_native_bf16

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    devices = list(map(torch.cuda.get_device_properties, range(count)))
    return {
        "cuda": torch.version.cuda,
        "kernels": torch.cuda.get_arch_list() if torch.version.cuda else [],
        "devices": [(d.name, 10 * d.major + d.minor, d.total_memory) for d in devices],
        "bf16": bool(devices) and has_native_bf16(torch.device("cuda")),
    }


def judged(cards: list[Card], seen: dict[str, Any]) -> Gpus:
    """seen: from `seen_by_torch`."""
    cuda = seen["cuda"]
    devices = seen["devices"]
    unfit = [
        f"{name} (compute capability {capability / 10})"
        for name, capability, _ in devices
        if cuda and not _has_kernels(seen["kernels"], capability)
    ]
    if devices and not unfit:
        return Gpus(len(devices), min(each[2] for each in devices), seen["bf16"], devices[0][0])
    if unfit:
        cause = f"This build of torch, for CUDA {cuda}, has no kernels for the {unfit[0]}."
        if len(unfit) < len(devices):
            cause += " Hide that card with CUDA_VISIBLE_DEVICES, or change the build."
    elif not cards:
        return Gpus()
    elif cuda is None:
        cause = f"torch is a CPU build, so it cannot use the {cards[0].name}."
    elif cards[0].driver < (least := LEAST_DRIVER.get(int(cuda.partition(".")[0]), 0)):
        cause = (
            f"torch is built for CUDA {cuda}, which needs driver {least} or later, and the "
            f"{cards[0].name} has {cards[0].driver}."
        )
    else:
        return Gpus(
            problem=f"torch sees no GPU, although nvidia-smi lists the {cards[0].name}. Check "
            "CUDA_VISIBLE_DEVICES, and restart the machine if its driver was just updated."
        )
    return Gpus(problem=f"{cause} {_remedy(cards)}")


def _has_kernels(kernels: list[str], capability: int) -> bool:
    """sm_80 runs on any 8.x, and compute_80 is compiled for anything later too."""
    return any(
        int(built) <= capability and (kind == "compute" or int(built) // 10 == capability // 10)
        for kind, built in re.findall(r"(sm|compute)_(\d+)", " ".join(kernels))
    )


def _remedy(cards: list[Card]) -> str:
    fitting = [name for name in BUILDS if all(card.capability in BUILDS[name] for card in cards)]
    if not fitting:
        return "No published build of torch suits these cards."
    needs = {name: LEAST_DRIVER[int(name[2:4])] for name in fitting}
    ready = [name for name in fitting if all(card.driver >= needs[name] for card in cards)]
    build = (ready or fitting)[0]
    release = version("torch").partition("+")[0]
    first = "Run" if ready else f"Update the driver to {needs[build]} or later, and run"
    index = f"https://download.pytorch.org/whl/{build}"
    return f"{first}: pip install --force-reinstall torch=={release} --index-url {index}"


def _cards() -> list[Card]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    with suppress(OSError, subprocess.TimeoutExpired):
        listed = subprocess.run(query, capture_output=True, text=True, timeout=30).stdout
        found = re.findall(r"^(.+), (\d+)[\d.]*, (\d+)\.(\d)$", listed, re.MULTILINE)
        return [Card(name, int(driver), int(major + minor)) for name, driver, major, minor in found]
    return []


def _has_nvidia_card() -> bool:
    with suppress(OSError):
        return any(
            (device / "vendor").read_text().strip() == NVIDIA
            and (device / "class").read_text().startswith(DISPLAY_CLASS)
            for device in PCI_DEVICES.iterdir()
        )
    return False
