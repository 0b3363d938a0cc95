"""A fitted system, ready for new text: from a stored run, or from a folder that it was saved to."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from clarity_bench.data.declaration import Columns, Task
from clarity_bench.data.split import Example, Split
from clarity_bench.errors import BenchError, unknown
from clarity_bench.files import writing
from clarity_bench.hardware import Device, choose_device
from clarity_bench.model import Context, Model, Prediction
from clarity_bench.progress import say
from clarity_bench.registry import find_system
from clarity_bench.runs.blending import join
from clarity_bench.runs.catalogue import find_run, members_of
from clarity_bench.runs.ensemble import decode
from clarity_bench.runs.record import Blend, Run
from clarity_bench.runs.store import read_manifest, write_manifest
from clarity_bench.runs.workspace import PathLike, Workspace
from clarity_bench.settings import Role, Settings
from clarity_bench.sources import code_digest
from clarity_bench.system import load_model

MANIFEST = "system.json"


class Description(BaseModel):
    """The contents of system.json. It names an installed system, never code to import."""

    name: str
    system: str
    code: str | None
    settings: dict[str, Any]
    """With the thresholds that validation chose."""
    seeds: list[int]
    """One for each member."""
    tasks: list[Task]
    columns: Columns
    blend: Blend | None = None
    """For an ensemble of runs, whose members are saved systems themselves."""

    def defaults(self) -> Settings:
        return next(iter(find_system(self.system).profiles.values()))

    def portable(self) -> "Description":
        local = set() if self.blend else self.defaults().names(Role.LOCAL)
        settings = {name: value for name, value in self.settings.items() if name not in local}
        name = self.name.partition("+")[0] if local else self.name
        return self.model_copy(update={"name": name, "settings": settings})


@dataclass(frozen=True)
class Fitted:
    description: Description
    folders: Sequence[Path]
    device: Device
    cache: Path
    changes: Mapping[str, object]
    """Decoding settings to use in place of the described ones."""

    @cached_property
    def models(self) -> list[Model[Any]]:
        description = self.description
        system = find_system(description.system)
        if description.code not in (None, code_digest(system.model)):
            say(f"Warning: the code of {system.name} has changed since it was fitted.")
        settings = description.defaults().override(description.settings)
        decoding = sorted(settings.names(Role.DECODING))
        for name in self.changes.keys() - {*decoding}:
            raise unknown("setting that can change without a new fit", name, decoding)
        settings = settings.override(self.changes)
        models = []
        for seed, folder in zip(description.seeds, self.folders, strict=True):
            context = Context(self.device, self.cache / "scratch", self.cache)
            own = settings.model_copy(update={"seed": seed})
            models.append(load_model(system.model)(own, description.tasks, context))
            models[-1].load(folder)
        return models

    @property
    def usage(self) -> Counter[str]:
        return sum((model.usage for model in self.models), Counter())

    def predict(self, examples: Sequence[Example]) -> dict[str, Prediction]:
        inputs = Split(list(map(str, range(len(examples)))), examples, {})
        members = [model.predict(examples) for model in self.models]
        return decode(self.models[0], members, inputs, self.description.system)

    def label(self, question: str, answer: str) -> dict[str, dict[str, Any]]:
        """For each task, the `label` and the `probabilities`. Either may be None."""
        predictions = self.predict([Example(question, answer, question)])
        found = {}
        for task in self.description.tasks:
            (index,), chances = predictions[task.name]
            each = (
                None
                if chances is None or index < 0
                else dict(zip(task.labels, chances[0].tolist(), strict=True))
            )
            found[task.name] = {"label": (*task.labels, None)[index], "probabilities": each}
        return found

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load` opens on any machine that has the system's plugin."""
        target = Path(folder).resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise BenchError(f"{folder} exists and isn't an empty folder. Name a new one.")
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=target.parent) as temporary:
                draft = Path(temporary, "draft")
                self._save_members(draft / "members")
                write_manifest(draft, MANIFEST, self.description.portable().model_dump(mode="json"))
                draft.replace(target)

    def _save_members(self, folder: Path) -> None:
        for number, member in enumerate(self.folders):
            shutil.copytree(member, folder / str(number))


@dataclass(frozen=True)
class FittedEnsemble(Fitted):
    members: Sequence[Fitted]
    blend: Blend

    @property
    def usage(self) -> Counter[str]:
        return sum((member.usage for member in self.members), Counter())

    def predict(self, examples: Sequence[Example]) -> dict[str, Prediction]:
        parts = [member.predict(examples) for member in self.members]
        return {
            task.name: join([part[task.name] for part in parts], len(task.labels), self.blend)
            for task in self.description.tasks
        }

    def _save_members(self, folder: Path) -> None:
        for number, member in enumerate(self.members):
            member.save(folder / str(number))


def load(
    source: str | PathLike | Run,
    *,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Fitted:
    """The fitted system of a stored run, or the one in a folder that `Fitted.save` wrote."""
    workspace = workspace or Workspace()
    store, chosen = workspace.store, choose_device(device)

    def joined(description: Description, blend: Blend, sources: Sequence[Run | Path]) -> Fitted:
        if settings:
            raise BenchError(f"{description.name} is an ensemble, and has no settings to change.")
        members = [load(each, device=device, workspace=workspace) for each in sources]
        return FittedEnsemble(description, (), chosen, store.cache, {}, members, blend)

    if not isinstance(source, Run) and (folder := Path(source)).joinpath("members").is_dir():
        description = Description.model_validate(read_manifest(folder, MANIFEST)).portable()
        count = len(description.blend.members if description.blend else description.seeds)
        members = [folder / "members" / str(n) for n in range(count)]
        if description.blend:
            return joined(description, description.blend, members)
        return Fitted(description, members, chosen, store.cache, settings or {})
    run = source if isinstance(source, Run) else find_run(str(source), workspace=workspace)
    record = run.record
    workspace = workspace.on(record.benchmark)
    if record.kind == "imported":
        raise BenchError(f"{run.name} is a file of predictions, with no model. Name a trained run.")
    keys = [] if record.blend else [fit["key"] for fit in record.fits]
    if len(record.calibration) > 1:
        raise BenchError(
            f"{run.name} on cv has thresholds for each fold, and no one model. "
            f"Make one with: {record.command('dev', workspace)}"
        )
    if not all(key in store.fits for key in keys):
        again = f"{record.command('dev', workspace)} --refit"
        raise BenchError(f"The weights of {run.name} were pruned. Fit them again with: {again}")
    for key in keys:
        store.fits.read(key)
    description = Description(
        name=run.name,
        system=record.system,
        code=record.code,
        settings=record.settings | (record.calibration or [{}])[0],
        seeds=[fit["seed"] for fit in record.fits],
        tasks=list(map(workspace.benchmark.task, record.labels)),
        columns=workspace.benchmark.columns,
        blend=record.blend,
    )
    if any(task.labels != record.labels[task.name] for task in description.tasks):
        raise BenchError(f"The labels of {record.benchmark} have changed. Run {run.name} again.")
    if record.blend:
        return joined(description, record.blend, members_of(run, workspace))
    return Fitted(
        description, list(map(store.fits.path, keys)), chosen, store.cache, settings or {}
    )
