"""`bench run`: check every request, then carry each out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypedDict, Unpack

import xxhash

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, replacing
from clarity_bench.base.hardware import Device
from clarity_bench.data.extra import read_extra, refuse_repeats
from clarity_bench.formats.reading import read_bytes
from clarity_bench.plugin.system import System
from clarity_bench.report.dry_run import DryRun
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.plan import ExtraRows, Plan, announce_profile, check_addressees, make_plan
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


class Options(TypedDict, total=False):
    profile: str | None
    settings: Mapping[str, object] | None
    train_extra: PathLike | None
    refit: bool
    device: str
    executor: str
    address: str | None
    limit: int | None
    workspace: Workspace | None


def run(system: str | System, split: str = "dev", **options: Unpack[Options]) -> Run:
    """Fit the system if needed, predict the split, and store the run. See `run_all`."""
    return run_all([system], split, **options)[0]


def run_all(
    systems: Iterable[str | System],
    split: str = "dev",
    *,
    seeds: int = 1,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    train_extra: PathLike | None = None,
    refit: bool = False,
    device: str = "auto",
    executor: str = "local",
    address: str | None = None,
    limit: int | None = None,
    workspace: Workspace | None = None,
    on_system_done: Callable[[list[Run]], None] = lambda runs: None,
) -> list[Run]:
    """Run each system, and give the runs in order.

    Args:
        systems: Installed systems by name, or `System` objects.
        split: dev, test, validation or cv.
        seeds: The number of independent runs of each system.
        profile: A named configuration; by default, the one that suits the device.
        settings: Changes to the profile. `"SYSTEM.SETTING"` addresses one of the systems.
        train_extra: A file of further labelled rows to train on.
        refit: Also fit again the weights that were pruned.
        device: auto, cpu, cuda, cuda:N or mps.
        executor: Where the jobs run: local or ray.
        address: That of Ray's cluster; by default, a local instance.
        limit: For a trial, train on this many rows and score as many. It is never ranked.
        workspace: The benchmark, the data and the store.
        on_system_done: Gets each system's runs as soon as they are there.
    """
    workspace = workspace or Workspace()
    if refit and executor != "local":
        raise BenchError("--refit trains on this machine. Leave out --executor.")
    worker = choose_executor(executor, address, device)
    request = profile, settings or {}, train_extra, limit
    groups = [p.repeats(seeds) for p in _plans(systems, split, *request, workspace, worker.device)]
    for plan in chain(*groups):
        worker.start(plan, [split])
    runs: list[Run] = []
    for plans in groups:
        if refit:
            for job in (job for plan in plans for job in plan.jobs(split)):
                job.ensure(workspace.store, worker.device)
        runs += [execute(plan, split, worker) for plan in plans]
        on_system_done(runs[-seeds:])
    return runs


def dry_run(
    systems: Iterable[str | System],
    split: str = "dev",
    *,
    seeds: int = 1,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    train_extra: PathLike | None = None,
    device: str = "auto",
    limit: int | None = None,
    workspace: Workspace | None = None,
) -> DryRun:
    """The fits, time, disk, requests and tokens that `run_all` would take with these arguments."""
    request = profile, settings or {}, train_extra, limit
    plans = _plans(systems, split, *request, workspace or Workspace(), choose_device(device))
    return DryRun.of((plan.name, each, split) for plan in plans for each in plan.repeats(seeds))


def _plans(
    systems: Iterable[str | System],
    split: str,
    profile: str | None,
    settings: Mapping[str, object],
    train_extra: PathLike | None,
    limit: int | None,
    workspace: Workspace,
    device: Device,
) -> list[Plan]:
    systems, plans = list(systems), []
    workspace.benchmark.check_split(split)
    check_addressees(settings, systems)
    for system in systems:
        plan = make_plan(system, profile, settings, workspace, device, limit)
        announce_profile(plan, profile)
        plans.append(with_extra(plan, Path(train_extra), split) if train_extra else plan)
    return plans


def with_extra(plan: Plan, path: Path, split: str) -> Plan:
    """The store keeps a copy of the file, so that the run can be repeated without it."""
    content, store = read_bytes(path), plan.workspace.store
    copy = store.extra / xxhash.xxh3_64_hexdigest(content) / path.name
    is_new = not copy.exists()
    if is_new:
        with replacing(copy) as draft:
            draft.write_bytes(content)
    try:
        rows = read_extra(copy, plan.workspace.benchmark, plan.tasks)
        refuse_repeats(rows, plan.inputs(split), split)
    except BenchError:
        if is_new:
            copy.unlink()
        raise
    return replace(plan, extra=ExtraRows(rows, copy.relative_to(store.cache).as_posix()))
