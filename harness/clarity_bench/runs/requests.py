"""What `bench run` does: check every request, then carry each out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypedDict, Unpack

import xxhash

from clarity_bench.data.tables import read_bytes
from clarity_bench.errors import BenchError
from clarity_bench.files import replacing
from clarity_bench.progress import say
from clarity_bench.runs.execution import check_extra, execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.plan import Plan, make_plan
from clarity_bench.runs.record import Run
from clarity_bench.runs.store import Store
from clarity_bench.runs.workspace import PathLike, Workspace
from clarity_bench.system import System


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
    """`seeds` independent runs of each system. The options are those of `bench run`."""
    workspace = workspace or Workspace()
    workspace.benchmark.check_split(split)
    if seeds < 1:
        raise BenchError(f"{seeds} seeds make no run. Give 1 or more.")
    if refit and executor != "local":
        raise BenchError("--refit trains on this machine. Leave out --executor.")
    extra = _keep(Path(train_extra), workspace.store) if train_extra else None
    worker = choose_executor(executor, address, device)
    groups = []
    for system in systems:
        plan = make_plan(system, profile, settings or {}, workspace, worker.device, limit)
        announce_profile(plan, profile)
        groups.append([replace(plan, extra=extra, repeat=repeat) for repeat in range(seeds)])
        check_extra(groups[-1][0], split)
    for plan in chain(*groups):
        worker.start(plan, [split])
    runs: list[Run] = []
    for plans in groups:
        runs += [execute(plan, split, worker) for plan in plans]
        for plan in plans if refit else ():
            for job in chain(*map(plan.jobs, plan.partitions(split))):
                job.fit(plan.train, workspace.store, plan.device)
        on_system_done(runs[-seeds:])
    return runs


def announce_profile(plan: Plan, asked: str | None) -> None:
    if asked is None and len(plan.system.profiles) > 1:
        say(f"{plan.system.name}: using profile {plan.profile}, the default on {plan.device.kind}.")


def _keep(path: Path, store: Store) -> str:
    """Copy the extra rows into the store, where a later export can still find them."""
    content = read_bytes(path)
    place = f"extra/{xxhash.xxh3_64_hexdigest(content)}/{path.name}"
    with replacing(store.cache / place) as draft:
        draft.write_bytes(content)
    return place
