"""Carry out a plan: fit what is missing, predict, and store the run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.split import Split
from clarity_bench.errors import BenchError
from clarity_bench.files import digest
from clarity_bench.hardware import choose_device, peak_memory
from clarity_bench.model import Cost, Prediction
from clarity_bench.progress import duration, say, size
from clarity_bench.runs.ensemble import Ensemble
from clarity_bench.runs.items import Items
from clarity_bench.runs.jobs import Job
from clarity_bench.runs.plan import Plan, make_plan
from clarity_bench.runs.record import Record, Run
from clarity_bench.runs.store import Manifest
from clarity_bench.runs.workspace import Workspace
from clarity_bench.settings import NeuralSettings
from clarity_bench.system import System

LONG_SECONDS = 2 * 3600


def run(
    system: str | System,
    split: str = "dev",
    *,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    limit: int | None = None,
    workspace: Workspace | None = None,
) -> Run:
    """Fit the system if needed, predict the split, and store the run."""
    (plan,) = make_plans([system], split, profile, settings, device, limit, 1, workspace)
    return execute(plan, split)


def run_all(
    systems: Iterable[str | System],
    split: str = "dev",
    *,
    seeds: int = 1,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    limit: int | None = None,
    workspace: Workspace | None = None,
) -> list[Run]:
    """`seeds` independent runs of each system. All are checked before the first starts."""
    plans = make_plans(systems, split, profile, settings, device, limit, seeds, workspace)
    return [execute(plan, split) for plan in plans]


def make_plans(
    systems: Iterable[str | System],
    split: str,
    profile: str | None,
    settings: Mapping[str, object] | None,
    device: str,
    limit: int | None,
    seeds: int,
    workspace: Workspace | None,
) -> list[Plan]:
    workspace = workspace or Workspace()
    workspace.benchmark.check_split(split)
    if seeds < 1:
        raise BenchError(f"{seeds} seeds make no run. Give 1 or more.")
    chosen = choose_device(device)
    plans = [make_plan(each, profile, settings or {}, workspace, chosen, limit) for each in systems]
    for plan in plans:
        if profile is None and len(plan.system.profiles) > 1:
            say(f"{plan.system.name}: using profile {plan.profile}, the default on {chosen.kind}.")
    return [replace(plan, repeat=repeat) for plan in plans for repeat in range(seeds)]


def run_id(plan: Plan, split: str) -> str:
    data = plan.train if split in HELD_OUT else _inputs(plan, split)
    benchmark = plan.workspace.benchmark.name
    return digest(plan.recipe, plan.repeat, benchmark, split, data.digest, data.ids)[:12]


def execute(plan: Plan, split: str) -> Run:
    store, key = plan.workspace.store, run_id(plan, split)
    made = False

    def make(folder: Path) -> Manifest:
        nonlocal made
        made = True
        _fit(plan, missing_jobs(plan, split))
        ensemble = Ensemble(plan)
        scored, items = (_held_out if split in HELD_OUT else _predicted)(ensemble, split)
        return Run(_record(key, ensemble, split, scored), items).write(folder)

    store.runs.ensure(key, make)
    return Run.read(store, key, cached=not made)


def missing_jobs(plan: Plan, split: str) -> list[Job]:
    """The fits that a run on this split still needs."""
    store = plan.workspace.store
    missing = []
    for partition in plan.partitions(split):
        jobs = [job for job in plan.jobs(partition) if job.key not in store.fits]
        if jobs and store.outputs.stored():  # outputs outlive pruned weights
            held_out = split in HELD_OUT
            train = plan.train
            inputs = train.take(partition.apply(train).scored) if held_out else _inputs(plan, split)
            jobs = [job for job in jobs if job.outputs_key(inputs) not in store.outputs]
        missing += jobs
    return missing


def estimate(plan: Plan, job: Job) -> Cost | None:
    """What one of a plan's jobs takes, if it trains for all its epochs."""
    cuts = filter(None, (job.partition.hidden, job.partition.validation))
    share = np.prod([1 - cut.share for cut in cuts])
    model = job.new_model(plan.workspace.store, plan.device, training=True)
    cost = model.estimate(plan.train.examples)
    return cost and Cost(float(cost.seconds * share), cost.bytes)


def _fit(plan: Plan, jobs: list[Job]) -> None:
    if jobs and (cost := estimate(plan, jobs[0])):
        seconds = cost.seconds * len(jobs)
        say(
            f"{plan.name} on {plan.device.name}: estimated time {duration(seconds)} for all "
            f"epochs, and {size(cost.bytes * len(jobs))} of disk."
        )
        if seconds > LONG_SECONDS and plan.profile != "quick" and "quick" in plan.system.profiles:
            say("For a small version, stop this with Ctrl-C and use --profile quick.")
    for number, job in enumerate(jobs, 1):
        say(f"{plan.name}: fit {number} of {len(jobs)}")
        job.fit(plan.train, plan.workspace.store, plan.device)


def _inputs(plan: Plan, split: str) -> Split:
    data = plan.workspace.split(split)
    return data.take(range(min(plan.limit, len(data)))) if plan.limit else data


def _predicted(ensemble: Ensemble, split: str) -> tuple[Split, Items]:
    """Another split, by all the fits together."""
    plan = ensemble.plan
    inputs = _inputs(plan, split)
    predictions = ensemble.predict(plan.partitions(split), inputs)
    return inputs, Items.of(plan.workspace.benchmark, inputs, predictions)


def _held_out(ensemble: Ensemble, split: str) -> tuple[Split, Items]:
    """Rows of train, each by the fits that held it out."""
    plan = ensemble.plan
    partitions = plan.partitions(split)
    rows = [partition.apply(plan.train).scored for partition in partitions]
    parts = [
        ensemble.predict([partition], plan.train.take(held))
        for partition, held in zip(partitions, rows, strict=True)
    ]
    order = np.argsort(np.concatenate(rows))
    predictions = {}
    for task in parts[0]:
        labels, probabilities = zip(*(part[task] for part in parts), strict=True)
        joined = None if probabilities[0] is None else np.concatenate(probabilities)[order]
        predictions[task] = Prediction(np.concatenate(labels)[order], joined)
    scored = plan.train.take(np.concatenate(rows)[order])
    folds = np.repeat(np.arange(len(rows)), list(map(len, rows)))[order]
    return scored, Items.of(plan.workspace.benchmark, scored, predictions, folds)


def _record(key: str, ensemble: Ensemble, split: str, scored: Split) -> Record:
    plan = ensemble.plan
    partition = plan.partitions(split)[0]
    cut = (partition.hidden or partition.validation) if split in HELD_OUT else None
    chooses = isinstance(plan.settings, NeuralSettings) or any(ensemble.calibration)
    return Record(
        id=key,
        kind="run",
        system=plan.system.name,
        profile=plan.profile,
        overrides=plan.overrides,
        limit=plan.limit,
        repeat=plan.repeat,
        recipe=plan.recipe,
        benchmark=plan.workspace.benchmark.name,
        split=split,
        inputs=scored.inputs_digest,
        labels={task.name: task.labels for task in plan.tasks},
        ungrouped=cut is not None and not cut.grouped,
        selected=cut is not None and cut is partition.validation and chooses,
        settings=plan.settings.model_dump(mode="json"),
        calibration=ensemble.calibration,
        fits=list(ensemble.fits.values()),
        predict_seconds=round(ensemble.seconds, 3),
        peak_memory=peak_memory(),
        hardware=plan.device.name,
        package=plan.system.package,
    )
