"""Which device a run uses. Where no GPU can be present, the answer costs no import of torch."""

import re
import shutil
import sys
from pathlib import Path

from clarity_bench.base.errors import unknown
from clarity_bench.base.hardware import Device, cpu


def choose_device(wanted: str = "auto") -> Device:
    wanted = wanted.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise unknown("device", wanted, ["auto", "cpu", "cuda", "cuda:N", "mps"])
    if wanted == "cpu" or (wanted == "auto" and not _has_gpu_driver()):
        return cpu()
    from clarity_bench.runner.device import accelerator

    return accelerator(wanted) or cpu()


def _has_gpu_driver() -> bool:
    nodes = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, and either under WSL
    return (
        sys.platform == "darwin"
        or shutil.which("nvidia-smi") is not None
        or any(Path(node).exists() for node in nodes)
    )
