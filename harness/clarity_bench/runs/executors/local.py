"""Run a plan's jobs in this process."""

from collections.abc import Sequence

from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.base.progress import duration, size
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
            room = f", and up to {size(disk)} of disk" if disk else ""
            takes = _time_in_words(seconds, max(cost.feature_seconds for cost in costs))
            say(f"{plan.name} on {plan.device.name}: estimated time {takes}{room}.")
            if seconds > LONG_SECONDS and "quick" in plan.system.profiles.keys() - {plan.profile}:
                say("For a small version, stop this with Ctrl-C and use --profile quick.")
        for number, job in enumerate(jobs, 1):
            say(f"{plan.name}: fit {number} of {len(jobs)}")
            job.ensure(plan.workspace.store, plan.device)


def _time_in_words(seconds: float, feature_seconds: float) -> str:
    epochs = f"{duration(seconds)} for all epochs"
    if not feature_seconds:
        return f"{epochs} (without frozen features)"
    features = f"{duration(feature_seconds)} for frozen features, unless they are cached"
    return f"{epochs} plus {features}" if seconds else features
