"""Resolve a request into the jobs that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from clarity_bench.data.declaration import HELD_OUT, Benchmark, Task
from clarity_bench.data.extra import read_extra
from clarity_bench.data.folds import Fold, Holdout, Partition
from clarity_bench.data.split import Split
from clarity_bench.errors import BenchError, unknown
from clarity_bench.files import digest
from clarity_bench.hardware import Device
from clarity_bench.model import Cost, Model
from clarity_bench.pretrained import identify, pin
from clarity_bench.registry import find_system
from clarity_bench.runner import MATHEMATICS
from clarity_bench.runs.jobs import Job
from clarity_bench.runs.record import run_name
from clarity_bench.runs.workspace import Workspace
from clarity_bench.settings import NeuralSettings, Role, Settings
from clarity_bench.sources import code_digest
from clarity_bench.system import System, load_model

SHARED_FOLDS = 5
REPEAT_STEP = 1000
"""What each further independent run adds to every seed."""


@dataclass(frozen=True)
class Plan:
    system: System
    profile: str
    overrides: dict[str, Any]
    settings: Settings
    """With each model pinned to its revision, and the precision chosen."""
    tasks: Sequence[Task]
    workspace: Workspace
    device: Device
    limit: int | None = None
    extra: str | None = None
    """A file of further training rows, within the store's cache."""
    repeat: int = 0

    @property
    def name(self) -> str:
        return run_name(self.system.name, self.profile, self.overrides, self.extra, self.limit)

    @cached_property
    def train(self) -> Split:
        train = self.workspace.split("train")
        if self.limit is None or self.limit >= len(train):
            return train
        return train.take(np.linspace(0, len(train) - 1, self.limit, dtype=int))

    @cached_property
    def extra_rows(self) -> Split | None:
        if self.extra is None:
            return None
        path = self.workspace.store.cache / self.extra
        return read_extra(path, self.workspace.benchmark, self.tasks)

    def inputs(self, split: str) -> Split:
        """The rows of a declared split that a run predicts."""
        data = self.workspace.split(split)
        return data.take(range(min(self.limit, len(data)))) if self.limit else data

    def scored(self, partition: Partition, split: str) -> Split:
        """The rows that this partition's fits predict for a run on the split."""
        if split in HELD_OUT:
            return self.train.take(partition.apply(self.train).scored)
        return self.inputs(split)

    @property
    def calibrates(self) -> bool:
        return load_model(self.system.model).calibrate is not Model.calibrate

    @cached_property
    def variants(self) -> dict[str, Settings]:
        """The settings with each encoder, under a digest of what decides their weights."""
        own = self.settings
        more = own.more_encoders if isinstance(own, NeuralSettings) else ()
        each = [own, *(own.model_copy(update={"encoder": encoder}) for encoder in more)]
        return {self._basis(settings): settings for settings in each}

    def _basis(self, settings: Settings) -> str:
        aside = {"seed", *settings.names(Role.DECODING, Role.PLANNING)}
        values = settings.model_dump(mode="json", exclude=aside)
        values |= {name: identify(values[name]) for name in settings.names(Role.PRETRAINED) - aside}
        return digest(
            self.system.model,
            code_digest(self.system.model),
            MATHEMATICS if isinstance(settings, NeuralSettings) else None,
            values,
            [task.model_dump(exclude={"aliases"}) for task in self.tasks],
            self.train.digest,
            *([] if self.extra_rows is None else [self.extra_rows.digest]),
        )

    @property
    def recipe(self) -> str:
        """A digest that this plan's runs share, whatever their split and repeat."""
        return digest(self.name, *self.variants, self.settings.model_dump(mode="json"))

    def partitions(self, split: str) -> list[Partition]:
        """How train is divided for a run on this split: once for each fold."""
        settings = self.settings
        how = settings.grouped, settings.split_seed
        if settings.folds > 1:
            return [Partition(Fold(settings.folds, k, *how)) for k in range(settings.folds)]
        own = Partition(Holdout(settings.validation, *how) if settings.validation else None)
        if split == "cv":
            return [replace(own, hidden=Fold(SHARED_FOLDS, k)) for k in range(SHARED_FOLDS)]
        if split == "validation" and own.validation is None:
            return [Partition(hidden=Holdout(grouped=how[0], seed=how[1]))]
        return [own]

    def jobs(self, partition: Partition) -> list[Job]:
        """The fits on one partition: one for each encoder and seed."""
        fold = partition.validation.index + 1 if isinstance(partition.validation, Fold) else 0
        jobs = []
        seeds = self.settings.seeds or [self.settings.seed]
        for (basis, variant), seed in product(self.variants.items(), seeds):
            shifted = {"seed": seed + fold + self.repeat * REPEAT_STEP}
            settings = variant.model_copy(update=shifted)
            jobs.append(
                Job(self.system.model, settings, self.tasks, partition, basis, self.extra_rows)
            )
        return jobs

    def missing_jobs(self, split: str) -> list[Job]:
        """The fits that a run on this split still needs."""
        store = self.workspace.store
        missing = []
        for partition in self.partitions(split):
            jobs = [job for job in self.jobs(partition) if job.key not in store.fits]
            if jobs and store.outputs.stored():  # outputs outlive pruned weights
                inputs = self.scored(partition, split)
                jobs = [job for job in jobs if job.outputs_key(inputs) not in store.outputs]
            missing += jobs
        return missing

    def estimates(self, jobs: Sequence[Job]) -> dict[str, Cost]:
        """By key, what each job takes if it trains for all its epochs, where the system tells."""
        alike = {job.basis: job for job in jobs}
        costs = {basis: self._estimate(job) for basis, job in alike.items()}
        return {job.key: cost for job in jobs if (cost := costs[job.basis])}

    def _estimate(self, job: Job) -> Cost | None:
        cuts = filter(None, (job.partition.hidden, job.partition.validation))
        share = np.prod([1 - cut.share for cut in cuts])
        share += len(job.extra or ()) / len(self.train)
        model = job.new_model(self.workspace.store, self.device, training=True)
        cost = model.estimate(self.train.examples)
        return cost and cost._replace(seconds=float(cost.seconds * share))


def make_plan(
    system: str | System,
    profile: str | None,
    changes: Mapping[str, object],
    workspace: Workspace,
    device: Device,
    limit: int | None = None,
) -> Plan:
    if limit is not None and limit < 1:
        raise BenchError(f"A limit of {limit} leaves no rows. Give 1 or more.")
    if isinstance(system, str):
        system = find_system(system)
    profile = system.choose_profile(profile, device)
    try:
        settings = system.profiles[profile].override(changes)
    except BenchError as error:
        raise BenchError(f"{system.name}: {error}") from None
    overrides = settings.differences(system.profiles[profile])
    tasks = _choose_tasks(system, settings, workspace.benchmark)
    models = settings.names(Role.PRETRAINED)
    resolved: dict[str, Any] = {name: pin(getattr(settings, name)) for name in models}
    if isinstance(settings, NeuralSettings):
        resolved["more_encoders"] = tuple(map(pin, settings.more_encoders))
        if settings.precision == "auto":
            resolved["precision"] = device.precision
    settings = settings.model_copy(update=resolved)
    return Plan(system, profile, overrides, settings, tasks, workspace, device, limit)


def _choose_tasks(system: System, settings: Settings, benchmark: Benchmark) -> list[Task]:
    able = [name for name in benchmark.tasks if system.tasks is None or name in system.tasks]
    if not able:
        raise BenchError(
            f"{system.name} needs the task {' or '.join(system.tasks or ())}, which "
            f"{benchmark.name} lacks. `bench systems` lists the tasks of each system."
        )
    for name in settings.tasks:
        if name not in able:
            raise unknown(f"task of {system.name}", name, able)
    return [benchmark.tasks[name] for name in able if name in (settings.tasks or able)]
