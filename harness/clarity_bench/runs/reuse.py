"""New runs from stored ones, without training: on another split, or as an ensemble."""

import math
from collections.abc import Sequence
from dataclasses import replace

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.errors import BenchError, unknown
from clarity_bench.hardware import choose_device
from clarity_bench.progress import say
from clarity_bench.registry import systems
from clarity_bench.runs.blending import blend_runs, shared_tasks
from clarity_bench.runs.catalogue import find_run, members_of, named_records, records
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import Executor
from clarity_bench.runs.plan import make_plan
from clarity_bench.runs.record import Blend, Record, Run
from clarity_bench.runs.workspace import Workspace

MAX_MEMBERS = 100


def ensemble(
    *runs: str | Run,
    split: str = "dev",
    name: str | None = None,
    weights: Sequence[float] | None = None,
    method: str | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Run:
    """Join runs on each task that they all have, and store the result. It never trains.

    `method` is `mean` (of the probabilities; the default if all have them) or `vote`.
    """
    workspace = workspace or Workspace()
    if not 2 <= len(runs) <= MAX_MEMBERS:
        raise BenchError(f"Name 2 to {MAX_MEMBERS} runs to join.")
    weights = [1.0] * len(runs) if weights is None else list(weights)
    if len(weights) != len(runs) or not (min(weights) > 0 and math.isfinite(sum(weights))):
        raise BenchError(f"Give {len(runs)} weights above 0, one for each run.")
    if method not in (None, "mean", "vote"):
        raise unknown("method", str(method), ["mean", "vote"])
    if name is not None and not name.strip():
        raise BenchError("The name is empty. Give --name some text.")
    found = [
        find_run(run, split, committed=True, workspace=workspace) if isinstance(run, str) else run
        for run in runs
    ]
    tasks = shared_tasks(found)
    for run in found:
        if run.record.limit:
            raise BenchError(f"{run.name} is a limited run. Repeat it without --limit to join it.")
    bare = [r for r in found if any(r.items.predictions[t].probabilities is None for t in tasks)]
    if bare and method == "mean":
        raise BenchError(f"{bare[0].name} has no probabilities to average. Use --method vote.")
    blend = Blend(
        method="vote" if bare or method == "vote" else "mean",
        weights=[weight / sum(weights) for weight in weights],
        members=[],
        names=[run.name for run in found],
    )
    name = name or f"{blend.method}({','.join(blend.parts)})"
    known = [r for r in records(workspace.store) if r.benchmark == found[0].record.benchmark]
    namesakes = named_records(name, known)
    if any(r.blend is None for r in namesakes) or name in (each.name for each in systems()):
        raise BenchError(f"{name} already names a system or a run. Choose another --name.")
    run = _store(name, _all_on_split(found, split, workspace, device), blend, workspace)
    for old in namesakes:
        is_other = old.blend is not None and old.blend.summary != blend.summary
        if is_other or (old.split == split and old.id != run.id):
            say(f"This replaces the earlier {name} on {old.split}.")
            workspace.store.runs.remove(old.id)
    return run


def _all_on_split(runs: Sequence[Run], split: str, workspace: Workspace, device: str) -> list[Run]:
    """If some can't be had, the error names them all."""
    found, causes = [], []
    for run in runs:
        try:
            found.append(on_split(run, split, workspace, device))
        except BenchError as error:
            causes.append(str(error))
    if causes:
        raise BenchError("\n".join(dict.fromkeys(causes)))
    return found


def _store(name: str, members: Sequence[Run], blend: Blend, workspace: Workspace) -> Run:
    run, store = blend_runs(name, members, blend), workspace.store
    cached = run.id in store.runs
    return Run(Record.model_validate(store.runs.ensure(run.id, run.write)), run.items, cached)


def on_split(run: Run, split: str, workspace: Workspace, device: str) -> Run:
    """The run of the same fits on the split, as that is now."""
    record = run.record
    workspace = workspace.on(record.benchmark)
    store = workspace.store
    workspace.benchmark.check_split(split)
    wanted = record.recipe, record.repeat, record.benchmark, split
    is_here = split not in HELD_OUT and workspace.has(split)
    inputs = workspace.split(split).inputs_digest if is_here else None
    for other in (record, *reversed(records(store))):
        is_current = inputs in (None, other.inputs)
        if (other.recipe, other.repeat, other.benchmark, other.split) == wanted and is_current:
            return run if other is record else Run.read(store, other.id)
    if record.blend:
        members = _all_on_split(members_of(run, workspace), split, workspace, device)
        return _store(record.name, members, record.blend, workspace)
    if record.kind == "imported":
        raise BenchError(
            f"{record.name} is a file of predictions for other items than those of {split}. "
            f"It was imported with --split {record.split}."
        )
    chosen = choose_device(device)
    plan = make_plan(record.system, record.profile, record.settings, workspace, chosen)
    plan = replace(plan, overrides=record.overrides, extra=record.extra, repeat=record.repeat)
    if plan.recipe != record.recipe:
        cause = "The code, the model or the training data has changed since this run"
    elif plan.missing_jobs(split):
        cause = f"The weights that {record.name} needs for {split} aren't in the store"
    else:
        return execute(plan, split, Executor(chosen))
    raise BenchError(f"{cause}. Train first, with: {record.command(split, workspace)}")
