"""Run the rows of a suite. The store shares their identical fits, and lets a suite resume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.errors import BenchError, gist
from clarity_bench.progress import say
from clarity_bench.registry import find_system
from clarity_bench.report.suites import DryRun, Outcome, PlannedFit, SuiteReport
from clarity_bench.runs.committed import Result
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import Executor, choose_executor
from clarity_bench.runs.plan import Plan, make_plan
from clarity_bench.runs.workspace import Workspace
from clarity_bench.studies.declaration import SuiteRow, suites


@dataclass
class _Step:
    row: SuiteRow
    plan: Plan | None = None
    splits: Sequence[str] = ()
    error: str | None = None


def run_suite(
    name: str,
    *splits: str,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    executor: str = "local",
    address: str | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    workspace: Workspace | None = None,
) -> SuiteReport | DryRun:
    """Run each row, on the suite's own splits unless some are given. `settings` go on top of all.

    A row that fails is reported in `failures`, and the others go on.
    """
    workspace = workspace or Workspace()
    suite = suites().find(name)
    workspace.split("train")
    if dry_run and executor != "local":
        raise BenchError("A dry run estimates for this machine. Leave out --executor.")
    worker = choose_executor(executor, address, device)
    chosen = worker.device
    steps = []
    for row in suite.rows:
        try:
            system = find_system(row.system)
            own = system.choose_profile(profile, chosen)
            if row.only_for not in (None, own):
                continue
            changes = row.settings(own) | dict(settings or {})
            plan = make_plan(system, own, changes, workspace, chosen, limit)
            wanted = splits or suite.splits_for.get(own, suite.splits)
            usable = [split for split in wanted if _has_gold(split, workspace, bool(splits))]
            steps.append(_Step(row, plan, usable))
        except BenchError as error:
            steps.append(_Step(row, error=str(error)))
    if not any(step.splits for step in steps):
        errors = [step.error for step in steps if step.error]
        raise BenchError(errors[0] if errors else f"No split of {name} has gold. Use --split dev.")
    profiles = dict.fromkeys(step.plan.profile for step in steps if step.plan)
    say(f"Suite {name}: {len(steps)} rows with the profile {' and '.join(profiles)}.")
    for split in {*suite.splits} - {each for step in steps for each in step.splits} - {*HELD_OUT}:
        if not (splits or _has_gold(split, workspace, False)):
            say(f"Leaving out {split}, whose gold isn't in the data folder.")
    if dry_run:
        failures = {step.row.name: step.error for step in steps if step.error}
        return DryRun(suite, _planned_fits(steps), failures)
    for step in steps:
        if step.plan:
            worker.start(step.plan, step.splits)
    outcomes = [_carry_out(step, worker) for step in steps]
    return SuiteReport(suite, workspace.benchmark.name, outcomes)


def _has_gold(split: str, workspace: Workspace, required: bool) -> bool:
    """A suite's own splits may include one, such as test, that few users can score."""
    workspace.benchmark.check_split(split)
    if split in HELD_OUT or required or workspace.benchmark.splits[split].gold:
        return True
    return workspace.has(split) and bool(workspace.split(split).gold)


def _carry_out(step: _Step, executor: Executor) -> Outcome:
    if step.plan is None:
        return Outcome(step.row, error=step.error)
    results = {}
    try:
        for split in step.splits:
            results[split] = Result.of(run := execute(step.plan, split, executor))
            scores = ", ".join(f"{task} {each.macro_f1:.3f}" for task, each in run.scores.items())
            say(f"{step.row.name} on {split}: {scores} (run {run.id})")
    except Exception as error:
        cause = str(error) if isinstance(error, BenchError) else repr(error)
        say(f"{step.row.name} failed: {gist(error)}. Going on with the other rows.")
        return Outcome(step.row, step.plan.name, results, cause)
    return Outcome(step.row, step.plan.name, results)


def _planned_fits(steps: Sequence[_Step]) -> list[PlannedFit]:
    fits: dict[str, PlannedFit] = {}
    for step in steps:
        if (plan := step.plan) is None:
            continue
        for split in step.splits:
            missing = plan.missing_jobs(split)
            new = [job for job in missing if job.key not in fits]
            costs = plan.estimates(new)
            for partition in plan.partitions(split):
                for job in plan.jobs(partition):
                    cost = costs.get(job.key)
                    fit = PlannedFit(job.key, job.settings.seed, job not in missing, cost, [])
                    rows = fits.setdefault(job.key, fit).rows
                    rows += [step.row.name] * (step.row.name not in rows)
    return list(fits.values())
