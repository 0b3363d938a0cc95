"""The run of the system that a benchmark recommends for labelling."""

from clarity_bench.base.errors import BenchError
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.base.progress import duration
from clarity_bench.plugin.registry import find_system
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors.local import Executor
from clarity_bench.runs.plan import make_plan
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def recommended_run(workspace: Workspace, device: Device) -> Run:
    """It is fitted if need be: on any device with its quick profile, if it has one."""
    benchmark = workspace.benchmark
    if benchmark.recommended is None:
        raise BenchError(
            f"{benchmark.name} recommends no system. Name a run before the file, or add "
            'recommended = "SYSTEM" to the benchmark in benchmarks.toml.'
        )
    system = find_system(benchmark.recommended)
    plan = make_plan(system, "quick" if "quick" in system.profiles else None, {}, workspace, device)
    split = "dev" if "dev" in benchmark.splits else "validation"
    if missing := [job for job in plan.jobs(split) if job.key not in workspace.store.fits]:
        costs = plan.estimates(missing).values()
        features = max((cost.feature_seconds for cost in costs), default=0)
        seconds = features + sum(cost.seconds for cost in costs)
        takes = f" It takes about {duration(seconds)} on {device.name}." if seconds else ""
        say(f"Fitting the recommended system, {plan.name}. This happens only once.{takes}")
    for job in missing:
        job.ensure(workspace.store, device)
    return execute(plan, split, Executor(device))
