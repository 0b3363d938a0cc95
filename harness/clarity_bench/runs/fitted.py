"""A fitted system, ready for new text."""

import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import BaseModel

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import PathLike, writing
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import Columns, Task
from clarity_bench.data.split import Example, Split
from clarity_bench.plugin.code import code_version
from clarity_bench.plugin.model import Context, Model, Prediction
from clarity_bench.plugin.registry import find_system
from clarity_bench.plugin.settings import Role, Settings
from clarity_bench.plugin.system import System, load_model
from clarity_bench.runs.blending import join
from clarity_bench.runs.fits import share_read
from clarity_bench.runs.outputs import decode
from clarity_bench.runs.stored import require_same
from clarity_bench.store.manifest import write_manifest
from clarity_bench.store.record import Blend

MANIFEST = "system.json"
PROBES = [
    ("Will you raise taxes?", "No. Not this year, and not next year either."),
    ("Did you read the report?", "I'm not going to comment on that."),
    ("When will the bridge open?", "Look, we've built more roads than any government before us."),
    ("Who approved the payment?", "I don't know. I'd have to check."),
    ("Is the minister safe in her job?", "Sorry, which minister do you mean?"),
    ("What is your plan for housing?", "Families deserve a fair chance, and we'll get there."),
]
"""Made-up exchanges. A saved folder keeps their predictions, to check later code against."""


def missing_text(example: Example) -> str | None:
    """Why there is nothing to judge, if there isn't."""
    if not example.answer.strip():
        return "the answer is empty"
    return None if example.question.strip() else "the question is empty"


def explain(example: Example, has_label: bool, read: float | None) -> str | None:
    """Why there is no label, or why it can't be taken as it is."""
    if not has_label or read is None:
        return missing_text(example) or "the system gave no valid label"
    return f"only {read:.0%} of the answer was read" if read < 1 else None


class Description(BaseModel):
    """The contents of system.json. It names an installed system, never code to import."""

    name: str
    system: str
    package: str | None = None
    profile: str | None = None
    code: str | None
    """The code that it is known to work with."""
    settings: dict[str, Any]
    """With the thresholds that validation chose."""
    seeds: list[int]
    """One for each member."""
    tasks: list[Task]
    columns: Columns
    lineage: str | None = None
    """That of its run, by which other runs of the same system are found."""
    blend: Blend | None = None
    """For an ensemble of runs, whose members are saved systems themselves."""
    probes: list[tuple[str, str]] = []
    expected: dict[str, tuple[list[int], list[list[float]] | None]] = {}
    """For each task, the labels and the probabilities of the probes."""


@dataclass(frozen=True)
class Fitted(ABC):
    """What `load` gives."""

    description: Description

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> dict[str, Prediction]:
        """For each task, the index of each example's label, and its probabilities."""

    @abstractmethod
    def share_read(self, examples: Sequence[Example]) -> Array:
        """For each example, the most of its answer that any member reads, from 0 to 1."""

    @property
    @abstractmethod
    def usage(self) -> Counter[str]:
        """What its predictions have used up, such as tokens."""

    @property
    def lineage(self) -> str | None:
        """That of the runs which label as this does, if it is known."""
        return self.description.lineage

    @abstractmethod
    def _save_members(self, folder: Path) -> Description:
        """Write them into numbered folders, and give what to describe them with."""

    def label(self, question: str, answer: str) -> dict[str, dict[str, Any]]:
        """For each task, the `label`, the `probabilities`, the share of the answer that was `read`,
        and a `note` on a label that is missing or rests on a part of it. Any may be None."""
        example = Example(question, answer, question)
        predictions = {} if missing_text(example) else self.predict([example])
        read = float(self.share_read([example])[0]) if predictions else None
        found = {}
        for task in self.description.tasks:
            (index,), chances = predictions.get(task.name, Prediction(np.array([-1])))
            by_label = None
            if chances is not None and index >= 0:
                by_label = dict(zip(task.labels, chances[0].tolist(), strict=True))
            found[task.name] = {
                "label": (*task.labels, None)[index],
                "probabilities": by_label,
                "read": read,
                "note": explain(example, index >= 0, read),
            }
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
                description = self._save_members(draft / "members")
                write_manifest(draft, MANIFEST, description.model_dump(mode="json"))
                draft.replace(target)


@dataclass(frozen=True)
class FittedSystem(Fitted):
    folders: Sequence[Path]
    device: Device
    cache: Path
    changes: Mapping[str, object]
    """Decoding settings to use in place of the described ones."""

    @cached_property
    def system(self) -> System:
        return find_system(self.description.system, self.description.package)

    @cached_property
    def settings(self) -> Settings:
        settings = self.system.restore(self.description.profile, self.description.settings)
        decoding = sorted(settings.names(Role.DECODING))
        if strays := self.changes.keys() - decoding:
            raise unknown("setting that can change without a new fit", min(strays), decoding)
        return settings.override(self.changes)

    @property
    def lineage(self) -> str | None:
        described = self.system.restore(self.description.profile, self.description.settings)
        changed = self.settings.differences(described).keys() - described.names(Role.OPERATIONAL)
        return None if changed else self.description.lineage

    @cached_property
    def models(self) -> list[Model[Any]]:
        models, tasks = [], self.system.as_read(self.description.tasks)
        for position, folder in enumerate(self.folders):
            context = Context(self.device, self.cache / "scratch", self.cache)
            own = self.settings.of_fit(position, self.description.seeds[position])
            models.append(load_model(self.system.model)(own, tasks, context))
            models[-1].load(folder)
        return models

    @property
    def usage(self) -> Counter[str]:
        return sum((model.usage for model in self.models), Counter())

    def predict(self, examples: Sequence[Example]) -> dict[str, Prediction]:
        inputs = Split(list(map(str, range(len(examples)))), examples, {})
        members = [model.predict(examples) for model in self.models]
        return decode(self.models[0], members, inputs, self.description.system)

    def share_read(self, examples: Sequence[Example]) -> Array:
        return np.asarray(np.max([share_read(model, examples) for model in self.models], axis=0))

    def check(self) -> None:
        """If the code has changed since it was saved, refuse it unless it predicts as it did."""
        described = self.description
        if described.code == code_version(self.system.model, self.settings):
            return
        changed = f"The code of {described.system} has changed since {described.name} was saved"
        remedy = f"Install the {self.system.package} that it was saved with, or fit it again."
        if not described.probes:
            warn(f"{changed}, with no predictions to check it against. Save it again from its run.")
            return
        expected = {
            task: Prediction(np.array(labels), None if chances is None else np.array(chances))
            for task, (labels, chances) in described.expected.items()
        }
        predict = partial(self._predict_as_described, described.probes)
        require_same(predict, expected, self.settings, changed, remedy)

    def _predict_as_described(self, probes: Sequence[tuple[str, str]]) -> dict[str, Prediction]:
        plain = replace(self, changes={}) if self.changes else self
        return plain.predict([Example(question, answer, question) for question, answer in probes])

    def _save_members(self, folder: Path) -> Description:
        for number, member in enumerate(self.folders):
            shutil.copytree(member, folder / str(number))
        is_current = self.description.code == code_version(self.system.model, self.settings)
        if not is_current or self.settings.names(Role.LOCAL):  # that would send requests
            return self.description
        expected = {
            task: (labels.tolist(), None if chances is None else chances.tolist())
            for task, (labels, chances) in self._predict_as_described(PROBES).items()
        }
        return self.description.model_copy(update={"probes": PROBES, "expected": expected})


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

    def share_read(self, examples: Sequence[Example]) -> Array:
        return np.asarray(np.max([each.share_read(examples) for each in self.members], axis=0))

    def _save_members(self, folder: Path) -> Description:
        for number, member in enumerate(self.members):
            member.save(folder / str(number))
        return self.description
