"""What this machine offers, and the settings under which a worker computes."""

import ctypes
import gc
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from trainable.errors import D2TError
from trainable.settings import Device, Precision

DTYPES: dict[Precision, torch.dtype] = {"fp32": torch.float32, "bf16": torch.bfloat16}

SYNCHRONOUS_DEVICES = {"cpu"}

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def has_native_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bf16. Emulating it is many times slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_tile"))


def is_asynchronous(device: torch.device) -> bool:
    """Whether the host only queues the work, so that calls and waits cost more than spare rows."""
    return device.type not in SYNCHRONOUS_DEVICES


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


@contextmanager
def one_fast_thread() -> Iterator[None]:
    """Compute on this thread alone, so that results do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Adam's averages for a rare word decay into denormals, on which a CPU is very slow.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@contextmanager
def own_generator(seed: int, device: torch.device) -> Iterator[None]:
    """Within it torch's draws follow from the seed, and afterwards they go on as they were."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(M_MMAP_THRESHOLD, 1 << 28)


def keep_few_kernels() -> None:
    """Shrinks oneDNN's caches, if it is called before the process's first bf16 product.

    oneDNN and torch's wrapper of it each keep the kernels of 1,024 shapes. Scattered through the
    heap, these cost a worker on T5-small over a gigabyte. The layers of one pass share a few dozen.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")


def working_device(wanted: Device, notice: Callable[[str], None]) -> torch.device:
    """The device to train on. A GPU is tried first, since torch may have no kernels for it."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        torch.ones(1, device="cuda").add_(1).item()
    except (AssertionError, RuntimeError) as error:  # The first, from a build without CUDA.
        cause = f"{platform.node()} cannot use its GPU ({str(error).splitlines()[0]})"
        if wanted == "cuda":
            raise D2TError(f"{cause}. `d2tctl doctor` says why.") from error
        notice(f"{cause}, so its CPU trains. `d2tctl doctor` says why.")
        return torch.device("cpu")
    return torch.device("cuda")


def avoid_cudnn_attention() -> None:
    """cuDNN's attention builds a plan for each new shape, and most of our steps have one."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def release_memory() -> None:
    """Hand back what torch and glibc have kept, since not all is allocated through them."""
    gc.collect()
    torch.cuda.empty_cache()
    return_freed_memory()


def return_freed_memory() -> None:
    """Hands back what `keep_freed_memory` has kept. Work of other shapes could use little of it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
