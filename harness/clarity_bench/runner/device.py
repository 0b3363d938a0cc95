"""Torch's view of the hardware."""

import time
from functools import cache

import torch

from clarity_bench.errors import BenchError
from clarity_bench.hardware import Device
from clarity_bench.model import Array


def accelerator(wanted: str) -> Device | None:
    """The GPU that was asked for. For `auto`, the best one, if there is any."""
    kind, _, number = wanted.partition(":")
    index = int(number or 0)
    if kind in ("auto", "cuda") and index < torch.cuda.device_count() and torch.cuda.is_available():
        with torch.cuda.device(index):
            bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Device(f"cuda:{index}", torch.cuda.get_device_name(index), bf16)
    if kind in ("auto", "mps") and torch.backends.mps.is_available():
        return Device("mps", "Apple GPU")
    if kind == "auto":
        return None
    raise BenchError(
        f"--device {wanted}: torch {torch.__version__} finds no such GPU here. "
        "Use --device cpu, or check the driver and that torch was built for it."
    )


def send(array: Array, device: torch.device) -> torch.Tensor:
    """On CUDA, without waiting for the work that is queued there."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def autocast(device: Device, precision: str) -> torch.autocast:
    return torch.autocast(device.kind, torch.bfloat16, enabled=precision == "bf16")


def is_out_of_memory(error: Exception) -> bool:
    # MPS and the CPU raise a plain RuntimeError.
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@cache
def matmul_rate(device: Device, precision: str) -> float:
    """Operations a second in a large matrix product, at best."""
    size = 768 if device.kind == "cpu" else 4096
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    matrix = torch.ones(size, size, device=device.id, dtype=dtype)
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.2:
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)
