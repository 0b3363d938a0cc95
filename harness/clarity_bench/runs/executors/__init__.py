"""Where a plan's jobs run: in this process, or on a Ray cluster."""

import os

from clarity_bench.base.errors import BenchError, needs_extra, unknown
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.executors.local import Executor


def choose_executor(name: str, address: str | None, device: str) -> Executor:
    if name == "local":
        if address:
            raise BenchError("--address names a Ray cluster. Add --executor ray.")
        return Executor(choose_device(device))
    if name != "ray":
        raise unknown("executor", name, ["local", "ray"])
    if address is None:  # Ray reads this on import, and then listens on loopback only
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with needs_extra("ray"):
        from clarity_bench.runs.executors.cluster import RayExecutor
    return RayExecutor(address, device)
