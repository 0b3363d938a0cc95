"""`bench suite`: run the rows of a suite, which share their identical fits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.notices import say
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.suites import SuiteRow, suites
from clarity_bench.plugin.registry import declarations, find_system
from clarity_bench.report.dry_run import DryRun
from clarity_bench.report.suites import Outcome, SuiteList, SuiteReport
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.executors.local import Executor
from clarity_bench.runs.plan import Plan, check_addressees, make_plan
from clarity_bench.store.committed import Result
from clarity_bench.store.workspace import Workspace


@dataclass
class _Step:
    row: SuiteRow
    plans: Sequence[Plan] = ()
    """One for each seed."""
    splits: Sequence[str] = ()
    error: str | None = None


def run_suite(
    name: str,
    *splits: str,
    seeds: int = 1,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    executor: str = "local",
    address: str | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    workspace: Workspace | None = None,
) -> SuiteReport | DryRun:
    """Run each row of a suite. One that fails is reported in `failures`, and the others go on.

    Args:
        name: A suite of a benchmarks.toml.
        splits: In place of the suite's own.
        seeds: The number of independent runs of each row.
        settings: Changes on top of each row's. `"SYSTEM.SETTING"` addresses one system.
        dry_run: Only list the fits, with their time and disk.

    The other arguments are those of `run_all`.
    """
    workspace = workspace or Workspace()
    suite = suites(declarations()).find(name)
    check_addressees(settings or {}, [row.system for row in suite.rows])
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
            steps.append(_Step(row, plan.repeats(seeds), usable))
        except BenchError as error:
            steps.append(_Step(row, error=str(error)))
    if not any(step.splits for step in steps):
        errors = [step.error for step in steps if step.error]
        raise BenchError(errors[0] if errors else f"No split of {name} has gold. Use --split dev.")
    profiles = dict.fromkeys(plan.profile for step in steps for plan in step.plans)
    say(f"Suite {name}: {len(steps)} rows with the profile {' and '.join(profiles)}.")
    for split in {*suite.splits} - {each for step in steps for each in step.splits} - {*HELD_OUT}:
        if not (splits or _has_gold(split, workspace, False)):
            say(f"Leaving out {split}, whose gold isn't in the data folder.")
    if dry_run:
        failures = {step.row.name: step.error for step in steps if step.error}
        runs = ((s.row.name, *each) for s in steps for each in product(s.plans, s.splits))
        return DryRun.of(runs, suite.name, failures)
    for step in steps:
        for plan in step.plans:
            worker.start(plan, step.splits)
    outcomes = [_carry_out(step, worker) for step in steps]
    return SuiteReport(suite, workspace.benchmark.name, outcomes)


def list_suites() -> SuiteList:
    """The suites that can be run."""
    return SuiteList(list(suites(declarations()).values()))


def _has_gold(split: str, workspace: Workspace, required: bool) -> bool:
    """A suite's own splits may include one, such as test, that few users can score."""
    workspace.benchmark.check_split(split)
    if split in HELD_OUT or required or workspace.benchmark.splits[split].gold:
        return True
    return workspace.has(split) and bool(workspace.split(split).gold)


def _carry_out(step: _Step, executor: Executor) -> Outcome:
    if not step.plans:
        return Outcome(step.row, error=step.error)
    name, results = step.plans[0].name, defaultdict(list)
    try:
        for plan, split in product(step.plans, step.splits):
            results[split].append(Result.of(run := execute(plan, split, executor)))
            scores = ", ".join(f"{task} {each.macro_f1:.3f}" for task, each in run.scores.items())
            say(f"{step.row.name} on {split}: {scores} (run {run.id})")
    except Exception as error:
        cause = str(error) if isinstance(error, BenchError) else repr(error)
        say(f"{step.row.name} failed: {first_line(error)}. Going on with the other rows.")
        return Outcome(step.row, name, {k: each for k, each in results.items() if each}, cause)
    return Outcome(step.row, name, dict(results))
