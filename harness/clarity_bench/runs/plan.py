"""Resolve a request into the jobs that it needs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import digest
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.data.declaration import HELD_OUT, Benchmark, Task
from clarity_bench.data.extra import apart_from
from clarity_bench.data.folds import SHARED_FOLDS, Fold, Holdout, Partition
from clarity_bench.data.split import Split
from clarity_bench.plugin.code import code_version
from clarity_bench.plugin.model import Cost
from clarity_bench.plugin.registry import find_system
from clarity_bench.plugin.settings import Role, Settings
from clarity_bench.plugin.system import System
from clarity_bench.runs.fits import Job
from clarity_bench.runs.outputs import FitGroup, held_out_rows
from clarity_bench.store.record import Record, run_name
from clarity_bench.store.workspace import Workspace

REPEAT_STEP = 1000
"""What each further independent run adds to every seed."""


class ExtraRows(NamedTuple):
    rows: Split
    copy: str
    """Where the store's cache keeps their file."""


@dataclass(frozen=True)
class Plan:
    system: System
    profile: str
    changes: dict[str, Any]
    """The settings that differ from the profile, as they were given."""
    settings: Settings
    """With each model pinned to its revision, and the precision chosen."""
    tasks: Sequence[Task]
    workspace: Workspace
    device: Device
    limit: int | None = None
    extra: ExtraRows | None = None
    repeat: int = 0
    _groups: dict[str, list[FitGroup[Job]]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def overrides(self) -> dict[str, Any]:
        """The changes that show in the name."""
        local = self.settings.names(Role.LOCAL)
        return {name: value for name, value in self.changes.items() if name not in local}

    @property
    def name(self) -> str:
        copy = self.extra.copy if self.extra else None
        return run_name(self.system.name, self.profile, self.overrides, copy, self.limit)

    @cached_property
    def code(self) -> str:
        return code_version(self.system.model, self.settings)

    @cached_property
    def train(self) -> Split:
        train = self.workspace.split("train")
        if self.limit is None or self.limit >= len(train):
            return train
        return train.take(np.linspace(0, len(train) - 1, self.limit, dtype=int))

    @cached_property
    def recipe(self) -> str:
        """A digest that this plan's runs share, whatever their split and repeat."""
        settings = [each.key_values(Role.OPERATIONAL) for each in self.settings.fit_variants()]
        data = self.train.digest, self.extra.rows.digest if self.extra else None
        return digest(self.name, self.system.model, self.code, settings, self._task_values, data)

    @cached_property
    def _task_values(self) -> list[dict[str, Any]]:
        return [task.model_dump(exclude={"aliases"}, exclude_defaults=True) for task in self.tasks]

    def repeats(self, count: int) -> list["Plan"]:
        """This many independent runs, which differ in their seeds."""
        if count < 1:
            raise BenchError(f"{count} seeds make no run. Give 1 or more.")
        return [self, *(replace(self, repeat=repeat) for repeat in range(1, count))]

    def inputs(self, split: str) -> Split:
        """The rows that a run on the split predicts, in their order there."""
        if split in HELD_OUT:
            return held_out_rows(self.train, self.groups(split))
        data = self.workspace.split(split)
        return data.take(range(min(self.limit, len(data)))) if self.limit else data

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

    def groups(self, split: str) -> list[FitGroup[Job]]:
        """The jobs of a run on this split, by fold."""
        if split not in self._groups:
            self._groups[split] = [self._group(each, split) for each in self.partitions(split)]
        return self._groups[split]

    def jobs(self, split: str) -> list[Job]:
        return [job for group in self.groups(split) for job in group.fits]

    def _group(self, partition: Partition, split: str) -> FitGroup[Job]:
        """The jobs on one partition: one for each variant and seed."""
        rows = partition.apply(self.train)
        learned, validation, scored = map(self.train.take, rows)
        if self.extra is not None:
            held_out, whole = Split.join([validation, scored]), self.workspace.split("train")
            extra = apart_from(self.extra.rows, held_out, whole)
            learned = Split.join([learned, replace(extra, ids=[f"extra:{n}" for n in extra.ids])])
        fold = partition.validation.index + 1 if isinstance(partition.validation, Fold) else 0
        shift = fold + self.repeat * REPEAT_STEP
        jobs = [
            self._job(variant.model_copy(update={"seed": seed + shift}), learned, validation)
            for variant in self.settings.fit_variants()
            for seed in dict.fromkeys(self.settings.seeds or [self.settings.seed])
        ]
        return FitGroup(jobs, validation, scored if split in HELD_OUT else self.inputs(split))

    def _job(self, settings: Settings, train: Split, validation: Split) -> Job:
        deciding = {
            "model": self.system.model,
            "code": self.code,
            "settings": settings.key_values(Role.DECODING, Role.PLANNING),
            "train": train.digest,
            "validation": validation.digest,
        }
        key = digest(deciding, self._task_values)
        origin = {"system": self.system.name, "package": self.system.package}
        description = origin | deciding | {"tasks": [task.name for task in self.tasks]}
        return Job(key, self.system.model, settings, self.tasks, train, validation, description)

    def missing_jobs(self, split: str) -> list[Job]:
        """The fits that a run on this split still needs. Outputs outlive pruned weights."""
        store = self.workspace.store
        return [
            job
            for group in self.groups(split)
            for job in group.fits
            if job.key not in store.fits and job.outputs_key(group.scored) not in store.outputs
        ]

    def estimates(self, jobs: Sequence[Job]) -> dict[str, Cost]:
        """By key, what each job takes if it trains for all its epochs, where the system tells."""
        store, costs = self.workspace.store, {}
        for job in jobs:
            if cost := job.new_model(store, self.device, training=True).estimate(
                job.train.examples
            ):
                costs[job.key] = cost
        return costs

    def estimate_usage(self, split: str) -> dict[str, Counter[str]]:
        """By the key of each output that is still to be computed, what that would use up."""
        store, usage = self.workspace.store, {}
        for group in self.groups(split):
            for job in group.fits:
                if (key := job.outputs_key(group.scored)) not in store.outputs:
                    model = job.new_model(store, self.device)
                    usage[key] = model.estimate_usage(job.train, group.scored.examples)
        return usage

    def record(self, split: str) -> Record:
        """What is known of the run on this split before it is made. It has no id yet."""
        partition, local = self.partitions(split)[0], self.settings.names(Role.LOCAL)
        cut = (partition.hidden or partition.validation) if split in HELD_OUT else None
        return Record(
            id="",
            kind="run",
            system=self.system.name,
            package=self.system.package,
            code=self.code,
            profile=self.profile,
            overrides=self.overrides,
            local={name: value for name, value in self.changes.items() if name in local},
            settings=self.settings.model_dump(mode="json", exclude=local),
            extra=self.extra.copy if self.extra else None,
            limit=self.limit,
            repeat=self.repeat,
            recipe=self.recipe,
            benchmark=self.workspace.benchmark.name,
            project=self.workspace.benchmark.project,
            train=self.workspace.split("train").digest,
            split=split,
            inputs="",
            labels={task.name: task.labels for task in self.tasks},
            hidden=partition.hidden is not None,
            ungrouped=cut is not None and not cut.grouped,
            selected=cut is not None and partition.hidden is None,
        )


def make_plan(
    system: str | System,
    profile: str | None,
    changes: Mapping[str, object],
    workspace: Workspace,
    device: Device,
    limit: int | None = None,
) -> Plan:
    """A change named `SYSTEM.SETTING` counts only for that system, and over a plain one."""
    if limit is not None and limit < 1:
        raise BenchError(f"A limit of {limit} leaves no rows. Give 1 or more.")
    if isinstance(system, str):
        system = find_system(system)
    profile = system.choose_profile(profile, device)
    addressed = [(*name.rpartition(".")[::2], value) for name, value in changes.items()]
    own = {name: value for to in ("", system.name) for each, name, value in addressed if each == to}
    try:
        settings = system.profiles[profile].override(own)
    except BenchError as error:
        raise BenchError(f"{system.name}: {error}") from None
    differences = settings.differences(system.profiles[profile])
    tasks = _choose_tasks(system, settings, workspace.benchmark)
    resolved = settings.resolved_for(device)
    return Plan(system, profile, differences, resolved, tasks, workspace, device, limit)


def announce_profile(plan: Plan, asked: str | None) -> None:
    if asked is None and len(plan.system.profiles) > 1:
        say(f"{plan.system.name}: using profile {plan.profile}, the default on {plan.device.kind}.")


def check_addressees(changes: Mapping[str, object], systems: Sequence[str | System]) -> None:
    """Refuse a change for a system that the command doesn't run."""
    names = [system if isinstance(system, str) else system.name for system in systems]
    if strays := {name.rpartition(".")[0] for name in changes} - {"", *names}:
        raise unknown("system in a setting", min(strays), dict.fromkeys(names))


def _choose_tasks(system: System, settings: Settings, benchmark: Benchmark) -> list[Task]:
    able = [name for name in benchmark.tasks if system.tasks is None or name in system.tasks]
    if not able:
        raise BenchError(
            f"{system.name} needs the task {' or '.join(system.tasks or ())}, which "
            f"{benchmark.name} lacks. `bench systems` lists the tasks of each system."
        )
    if strays := set(settings.tasks) - set(able):
        raise unknown(f"task of {system.name}", min(strays), able)
    chosen = [name for name in able if name in (settings.tasks or able)]
    return system.as_read(map(benchmark.task, chosen))
