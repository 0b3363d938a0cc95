"""Where a plan's jobs run."""

import os
from collections.abc import Sequence

from clarity_bench.errors import BenchError, needs_extra, unknown
from clarity_bench.hardware import Device, choose_device
from clarity_bench.progress import duration, say, size
from clarity_bench.runs.plan import Plan

LONG_SECONDS = 2 * 3600


class Executor:
    """In this process, one after another."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def start(self, plan: Plan, splits: Sequence[str]) -> None:
        """Say that these runs will be asked for, in case they can be worked on meanwhile."""

    def finish(self, plan: Plan, split: str) -> None:
        """Return once the store holds every fit that the run needs."""
        jobs = plan.missing_jobs(split)
        if costs := plan.estimates(jobs).values():
            seconds = sum(cost.seconds for cost in costs)
            disk = sum(cost.bytes for cost in costs) + max(cost.scratch_bytes for cost in costs)
            say(
                f"{plan.name} on {plan.device.name}: estimated time {duration(seconds)} for all "
                f"epochs (without frozen features), and up to {size(disk)} of disk."
            )
            if seconds > LONG_SECONDS and "quick" in plan.system.profiles.keys() - {plan.profile}:
                say("For a small version, stop this with Ctrl-C and use --profile quick.")
        for number, job in enumerate(jobs, 1):
            say(f"{plan.name}: fit {number} of {len(jobs)}")
            job.fit(plan.train, plan.workspace.store, plan.device)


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
        from clarity_bench.runs.cluster import RayExecutor
    return RayExecutor(address, device)
