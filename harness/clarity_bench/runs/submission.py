"""Write a run's labels as a submission to the shared task."""

from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.errors import BenchError, unknown
from clarity_bench.files import replacing
from clarity_bench.hardware import choose_device
from clarity_bench.runs.catalogue import find_run, records
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import Executor
from clarity_bench.runs.plan import make_plan
from clarity_bench.runs.record import Run
from clarity_bench.runs.workspace import PathLike, Workspace


def export(
    run: str | Run,
    task: str,
    output: PathLike,
    split: str = "test",
    *,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Run:
    """Write the zip, and give the run that it holds. It may predict, but never trains."""
    workspace = workspace or Workspace()
    if isinstance(run, str):
        run = find_run(run, split, workspace=workspace)
    record = run.record
    if record.limit:
        raise BenchError(f"{run.name} is a limited run. Repeat it without --limit to export it.")
    if task not in record.labels:
        raise unknown(f"task of {run.name}", task, record.labels)
    if split in HELD_OUT:
        raise BenchError(f"{split} is a part of train, and has no submission. Use --split test.")
    run = _on_split(run, split, workspace, device)
    labels = run.labels(task)
    if None in labels:
        raise BenchError(
            f"{run.name} has no valid label for item {run.items.ids[labels.index(None)]}, "
            "and a submission needs one for each item."
        )
    with replacing(Path(output)) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        archive.writestr("prediction", "".join(f"{label}\n" for label in labels))
    return run


def _on_split(run: Run, split: str, workspace: Workspace, device: str) -> Run:
    """The run of the same fits on the split, as that is now."""
    record = run.record
    workspace = workspace.on(record.benchmark)
    store = workspace.store
    workspace.benchmark.check_split(split)
    wanted = record.recipe, record.repeat, record.benchmark, split
    inputs = workspace.split(split).inputs_digest if workspace.has(split) else None
    for other in (record, *reversed(records(store))):
        is_current = inputs in (None, other.inputs)
        if (other.recipe, other.repeat, other.benchmark, other.split) == wanted and is_current:
            return run if other is record else Run.read(store, other.id)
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
