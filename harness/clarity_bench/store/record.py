"""What a run records of its making."""

import shlex
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import PurePosixPath
from platform import python_version
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from clarity_bench.base.files import digest
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.plugin.settings import as_typed
from clarity_bench.store.workspace import Workspace

LIBRARIES = ("clarity-bench", "numpy", "scikit-learn", "torch", "transformers")


def run_name(
    system: str,
    profile: str | None,
    overrides: Mapping[str, Any],
    extra: str | None = None,
    limit: int | None = None,
) -> str:
    """Such as `chunk-maxpool@quick+epochs=2`."""
    options = {"extra": extra and PurePosixPath(extra).name, "limit": limit}
    changes = {**overrides, **{name: value for name, value in options.items() if value}}
    suffix = "".join(f"+{name}={as_typed(value)}" for name, value in changes.items())
    return f"{system}@{profile}{suffix}" if profile else system


def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in LIBRARIES}


class Blend(BaseModel):
    """How an ensemble of stored runs joins them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    method: Literal["mean", "vote", "stack"]
    weights: list[float]
    members: list[str]
    """Their ids."""
    names: list[str]
    fitted_on: str | None = None
    """For a stack, the held-out split that chose the weights."""

    @property
    def summary(self) -> str:
        return f"{self.method} of {', '.join(self.parts)}"

    @property
    def parts(self) -> list[str]:
        """Each name, with its weight unless all are equal."""
        if len(set(self.weights)) == 1:
            return self.names
        return [f"{name}={w:.3g}" for name, w in zip(self.names, self.weights, strict=True)]


class Reading(BaseModel):
    """How much of the answers a system read."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    answers: int
    cut: int
    """The answers that it read only in part."""
    share_of_cut: float | None
    """The mean share that it read of those."""

    @classmethod
    def of(cls, counts: Counter[float]) -> "Reading":
        """From the number of answers for each share that was read."""
        cut = Counter({share: count for share, count in counts.items() if share < 1})
        mean = fmean(cut, cut.values()) if cut else None
        return cls(answers=counts.total(), cut=cut.total(), share_of_cut=mean)

    @property
    def notes(self) -> list[str]:
        if self.share_of_cut is None:
            return []
        return [
            f"{self.cut:,} of the {self.answers:,} answers were too long to be read whole. "
            f"On average, {self.share_of_cut:.0%} of each of those was read."
        ]


class Record(BaseModel):
    """The contents of run.json."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    kind: Literal["run", "imported", "ensemble"]
    system: str
    profile: str | None = None
    overrides: dict[str, Any] = {}
    local: dict[str, Any] = {}
    """The changed settings that stay on this machine, such as an endpoint."""
    extra: str | None = None
    """The store's copy of the further training rows, within its cache."""
    limit: int | None = None
    repeat: int = 0
    recipe: str
    """Shared by the runs of one configuration, code and training data."""
    benchmark: str
    project: str | None = None
    """For a benchmark of the user's own, a digest of the folder that declares it."""
    train: str | None = None
    """A digest of the benchmark's train when the fits were made."""
    split: str
    inputs: str
    """A digest of the split's questions and answers."""
    labels: dict[str, tuple[str, ...]]
    """The labels of each task that was predicted."""
    hidden: bool = False
    """The scored rows were cut from train only to be scored, so the fits lack them."""
    overlap: int = 0
    """The scored rows that repeat or reword a training row."""
    ungrouped: bool = False
    """The scored rows share answers with the rows that were trained on."""
    selected: bool = False
    """The gold of the scored rows could choose the epoch, the thresholds or the weights."""
    blend: Blend | None = None
    settings: dict[str, Any] = {}
    calibration: list[dict[str, Any]] = []
    fits: list[dict[str, Any]] = []
    predict_seconds: float | None = None
    usage: dict[str, int] = {}
    reading: Reading | None = None
    peak_memory: int | None = None
    hardware: str | None = None
    package: str | None = None
    code: str | None = None
    """A digest of the system's code, and of the mathematics that trained it."""
    versions: dict[str, str] = Field(default_factory=versions)
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def name(self) -> str:
        return run_name(self.system, self.profile, self.overrides, self.extra, self.limit)

    @property
    def slot(self) -> tuple[str, ...]:
        """A newer recipe displaces an older one with the same slot. A team has a file a split."""
        return (self.name, self.split, self.inputs) if self.kind == "imported" else (self.name,)

    @property
    def lineage(self) -> str:
        """A digest that runs of the same system share: its name, code and training data."""
        return digest(self.name, self.code or self.recipe, self.train)

    @property
    def source_split(self) -> str:
        """The declared split that its rows come from."""
        return "train" if self.split in HELD_OUT else self.split

    def belongs_to(self, workspace: Workspace) -> bool:
        """Two folders may declare one name. A folder that has moved is known by its data."""
        if self.benchmark != workspace.benchmark.name:
            return False
        if self.project in (None, workspace.benchmark.project):
            return True
        train = workspace.at_hand("train")
        has_train = self.train is None or (train is not None and train.digest == self.train)
        return has_train and self.has_todays_items(workspace)

    def has_todays_items(self, workspace: Workspace) -> bool:
        """False if it predicted a whole split that is now gone or another."""
        if self.limit or self.split in HELD_OUT:
            return True
        today = workspace.at_hand(self.split)
        return today is not None and today.inputs_digest == self.inputs

    def has_todays_labels(self, workspace: Workspace) -> bool:
        tasks = workspace.benchmark.tasks
        return all(task in tasks and tasks[task].labels == own for task, own in self.labels.items())

    def warn_if_stale(self, workspace: Workspace) -> None:
        train = workspace.at_hand("train") if self.train else None
        if train and train.digest != self.train:
            remedy = "Run its members again" if self.blend else self.command("dev", workspace)
            warn(f"{self.name} was fitted on other data than train holds now. To refit: {remedy}")

    def command(self, split: str, workspace: Workspace) -> str:
        """The command that runs this configuration in full."""
        words = ["bench", "run", "--system", self.system, "--profile", str(self.profile)]
        for name, value in (self.overrides | self.local).items():
            words += ["--set", f"{name}={as_typed(value)}"]
        if self.extra:
            words += ["--train-extra", str(workspace.store.cache / self.extra)]
        if self.repeat:
            words += ["--seeds", str(self.repeat + 1)]
        return shlex.join([*words, "--split", split, *workspace.options()])

    @property
    def train_seconds(self) -> float | None:
        return sum(fit["seconds"] for fit in self.fits) if self.fits else None

    @property
    def caveats(self) -> list[str]:
        notes = {
            f"limited to {self.limit} rows, so never ranked": self.limit,
            "optimistic: the scored rows share answers with the training rows": self.ungrouped,
            f"optimistic: {self.overlap} of the scored rows repeat or reword training rows": (
                self.overlap and not self.ungrouped
            ),
            "optimistic: fitting saw the gold of the scored rows, for validation": self.selected,
        }
        return [note for note, applies in notes.items() if applies]
