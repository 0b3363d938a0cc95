"""Torch's view of the hardware."""

import ctypes
import os
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import warn

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def accelerator(wanted: str) -> Device | None:
    """The GPU that was asked for. For `auto`, the best one, if there is any."""
    kind, _, number = wanted.partition(":")
    index = int(number or 0)
    if kind in ("auto", "cuda") and index < torch.cuda.device_count() and torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(index)
        if _has_kernels(gpu.major, gpu.minor):
            with torch.cuda.device(index):
                bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            return Device(f"cuda:{index}", gpu.name, bf16, gpu.total_memory)
        problem = (
            f"This build of torch ({torch.__version__}) has no kernels for the {gpu.name}, of "
            f"compute capability {gpu.major}.{gpu.minor}. Install one that has, from "
            "pytorch.org/get-started: for a V100, P100 or GTX 10xx, the build for CUDA 12.6."
        )
        if kind == "cuda":
            raise BenchError(problem)
        warn(f"{problem} Going on with the CPU.")
    if kind in ("auto", "mps") and torch.backends.mps.is_available():
        return Device("mps", "Apple GPU")
    if kind == "auto":
        return None
    raise BenchError(
        f"--device {wanted}: torch {torch.__version__} finds no such GPU here. "
        "Use --device cpu, or check the driver and that torch was built for it."
    )


def _has_kernels(major: int, minor: int) -> bool:
    """Machine code (sm) runs on later GPUs of its generation, and PTX (compute) on any later."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


def send(array: Array, device: torch.device) -> torch.Tensor:
    """On CUDA, without waiting for the work that is queued there."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def autocast(device: Device, precision: str) -> torch.autocast:
    is_mixed = precision != "fp32"
    return torch.autocast(device.kind, DTYPES[precision] if is_mixed else None, enabled=is_mixed)


def attention_kernels() -> AbstractContextManager[None]:
    """All but cuDNN's, which plans anew for each of the hundreds of shapes that batches have."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels)


def is_out_of_memory(error: Exception) -> bool:
    # MPS and the CPU raise a plain RuntimeError.
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@cache
def reuse_freed_memory() -> None:
    """Fresh pages cost a tenth of the time, so glibc keeps up to 2 GB that tensors have freed.

    And oneDNN keeps the code of fewer shapes than its 1,024, each of which takes megabytes.
    """
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "192")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # as malloc.h numbers them
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**25)


def recomputed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call it without holding its activations, and for the gradient again with that dropout."""

    def seeded(*arguments: Any, **options: Any) -> Any:
        if torch.backends.mps.is_available():  # `checkpoint` restores only other generators
            torch.mps.manual_seed(int(torch.randint(2**62, ())))
        return function(*arguments, **options)

    return checkpoint(seeded, *arguments, use_reentrant=False, **options)
