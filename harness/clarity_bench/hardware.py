"""Which device a run uses. Where no GPU can be present, the answer costs no import of torch."""

import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from clarity_bench.errors import unknown


@dataclass(frozen=True)
class Device:
    id: str
    """What torch calls it: cpu, mps, cuda or cuda:N."""
    name: str
    fast_bf16: bool = False

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]


def cpu() -> Device:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return Device("cpu", f"{model[1] if model else platform.machine()}, {cores} cores")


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


def peak_memory() -> int | None:
    """The most memory that this process has held, in bytes, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
