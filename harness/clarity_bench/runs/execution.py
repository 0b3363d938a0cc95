"""Carry out a plan: fit what is missing, predict, and store the run."""

from pathlib import Path

import numpy as np

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.extra import refuse_repeats
from clarity_bench.data.folds import Partition
from clarity_bench.data.split import Split
from clarity_bench.files import digest
from clarity_bench.hardware import peak_memory
from clarity_bench.model import Prediction
from clarity_bench.runs.ensemble import Ensemble
from clarity_bench.runs.executors import Executor
from clarity_bench.runs.items import Items
from clarity_bench.runs.plan import Plan
from clarity_bench.runs.record import Record, Run
from clarity_bench.runs.store import Manifest
from clarity_bench.settings import NeuralSettings
from clarity_bench.sources import code_digest


def run_id(plan: Plan, split: str) -> str:
    data = plan.train if split in HELD_OUT else plan.inputs(split)
    benchmark = plan.workspace.benchmark.name
    return digest(plan.recipe, plan.repeat, benchmark, split, data.digest, data.ids)[:12]


def execute(plan: Plan, split: str, executor: Executor) -> Run:
    store, key = plan.workspace.store, run_id(plan, split)
    made = False

    def make(folder: Path) -> Manifest:
        nonlocal made
        made = True
        executor.finish(plan, split)
        ensemble = Ensemble(plan)
        scored, items = (_held_out if split in HELD_OUT else _predicted)(ensemble, split)
        return Run(_record(key, ensemble, split, scored), items).write(folder)

    check_extra(plan, split)
    store.runs.ensure(key, make)
    return Run.read(store, key, cached=not made)


def check_extra(plan: Plan, split: str) -> None:
    if plan.extra_rows is not None:
        parts = plan.partitions(split) if split in HELD_OUT else [Partition()]
        scored = Split.join([plan.scored(partition, split) for partition in parts])
        refuse_repeats(plan.extra_rows, scored, split)


def _predicted(ensemble: Ensemble, split: str) -> tuple[Split, Items]:
    """Another split, by all the fits together."""
    plan = ensemble.plan
    inputs = plan.inputs(split)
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
        extra=plan.extra,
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
        usage=ensemble.usage,
        peak_memory=peak_memory(),
        hardware=plan.device.name,
        code=code_digest(plan.system.model),
        package=plan.system.package,
    )
