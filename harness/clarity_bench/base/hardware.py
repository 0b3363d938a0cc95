"""What a device is and can do."""

import os
import platform
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LARGE_GPU_BYTES = 16e9


@dataclass(frozen=True)
class Device:
    id: str
    """What torch calls it: cpu, mps, cuda or cuda:N."""
    name: str
    fast_bf16: bool = False
    """Whether it has bf16 in hardware."""
    memory: int | None = None
    """The bytes of a CUDA GPU."""

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]

    @property
    def precision(self) -> str:
        """The quickest arithmetic that it can train in."""
        if self.fast_bf16:
            return "bf16"
        return "fp16" if self.kind == "cuda" else "fp32"

    @property
    def is_large_gpu(self) -> bool:
        """Whether it trains a large encoder in good time: it has bf16, and 16 GB or more."""
        return self.kind == "cuda" and self.fast_bf16 and (self.memory or 0) >= LARGE_GPU_BYTES


@cache
def _cpu_info(field: str) -> str:
    """What Linux says of the CPU. Other systems give nothing."""
    info = Path("/proc/cpuinfo")
    found = re.search(rf"^{field}\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else ""


def cpu_features() -> frozenset[str]:
    return frozenset(_cpu_info("flags").split())


def cpu() -> Device:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    model = _cpu_info("model name") or platform.machine()
    name = f"{model}, {'1 core' if cores == 1 else f'{cores} cores'}"
    return Device("cpu", name, fast_bf16=bool(cpu_features() & {"avx512_bf16", "amx_bf16"}))


def peak_memory() -> int | None:
    """The most memory that this process has held, in bytes, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
