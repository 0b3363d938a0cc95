"""A stored run: what made it, its predictions, and the scores that follow from them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from platform import python_version
from statistics import fmean, stdev
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.split import Split
from clarity_bench.errors import BenchError
from clarity_bench.files import digest
from clarity_bench.model import Array
from clarity_bench.runs.items import Items
from clarity_bench.runs.store import Manifest, Store
from clarity_bench.runs.workspace import Workspace
from clarity_bench.scoring.metrics import METRIC, Score
from clarity_bench.settings import spell

PREDICTIONS = "predictions.parquet"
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
    suffix = "".join(f"+{name}={spell(value)}" for name, value in changes.items())
    return f"{system}@{profile}{suffix}" if profile else system


def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in LIBRARIES}


class Blend(BaseModel):
    """How an ensemble of stored runs joins them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    method: Literal["mean", "vote"]
    weights: list[float]
    members: list[str]
    """Their ids."""
    names: list[str]

    @property
    def summary(self) -> str:
        return f"{self.method} of {', '.join(self.parts)}"

    @property
    def parts(self) -> list[str]:
        """Each name, with its weight unless all are equal."""
        if len(set(self.weights)) == 1:
            return self.names
        return [f"{name}={w:.3g}" for name, w in zip(self.names, self.weights, strict=True)]


class Record(BaseModel):
    """The contents of run.json."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    kind: Literal["run", "imported", "ensemble"]
    system: str
    profile: str | None = None
    overrides: dict[str, Any] = {}
    extra: str | None = None
    """The store's copy of the further training rows, within its cache."""
    limit: int | None = None
    repeat: int = 0
    recipe: str
    """Shared by the runs of one configuration, code and training data."""
    benchmark: str
    split: str
    inputs: str
    """A digest of the split's questions and answers."""
    labels: dict[str, tuple[str, ...]]
    """The labels of each task that was predicted."""
    ungrouped: bool = False
    """The scored rows share answers with the rows that were trained on."""
    selected: bool = False
    """The scored rows also chose the epoch or the thresholds."""
    blend: Blend | None = None
    settings: dict[str, Any] = {}
    calibration: list[dict[str, Any]] = []
    fits: list[dict[str, Any]] = []
    predict_seconds: float | None = None
    usage: dict[str, int] = {}
    peak_memory: int | None = None
    hardware: str | None = None
    package: str | None = None
    code: str | None = None
    """A digest of the system's source."""
    versions: dict[str, str] = Field(default_factory=versions)
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def name(self) -> str:
        return run_name(self.system, self.profile, self.overrides, self.extra, self.limit)

    def command(self, split: str, workspace: Workspace) -> str:
        """The command that runs this configuration in full."""
        words = ["bench", "run", "--system", self.system, "--profile", str(self.profile)]
        for name, value in self.overrides.items():
            words += ["--set", f"{name}={spell(value)}"]
        if self.extra:
            words += ["--train-extra", str(workspace.store.cache / self.extra)]
        words += ["--seeds", str(self.repeat + 1)] * bool(self.repeat)
        return shlex.join([*words, "--split", split, *workspace.options()])

    @property
    def train_seconds(self) -> float | None:
        return sum(fit["seconds"] for fit in self.fits) if self.fits else None

    @property
    def caveats(self) -> list[str]:
        notes = {
            f"limited to {self.limit} rows, so never ranked": self.limit,
            "optimistic: the scored rows share answers with the training rows": self.ungrouped,
            "optimistic: the scored rows also chose the epoch": self.selected,
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True, eq=False)
class Run:
    record: Record
    items: Items
    cached: bool = False
    """Whether this call found the whole run in the store."""

    @classmethod
    def read(cls, store: Store, key: str, *, cached: bool = True) -> "Run":
        record = Record.model_validate(store.runs.read(key))
        return cls(record, Items.read(store.runs.path(key) / PREDICTIONS, record.labels), cached)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    def write(self, folder: Path) -> Manifest:
        self.items.write(folder / PREDICTIONS, self.record.labels)
        return self.record.model_dump(mode="json")

    def data(self, workspace: Workspace) -> Split:
        """The items themselves, in the run's order."""
        record = self.record
        name = "train" if record.split in HELD_OUT else record.split
        split = workspace.on(record.benchmark).split(name)
        rows = {key: row for row, key in enumerate(split.ids)}
        data = split.take(rows[key] for key in self.items.ids if key in rows)
        if data.inputs_digest != record.inputs:
            raise BenchError(
                f"{self.name} was made on other {name} data than is here now. "
                "Point --data-dir at the data that it used, or run it again."
            )
        return data

    def labels(self, task: str) -> list[str | None]:
        """The predicted label of each item, or None where it is invalid."""
        names = (*self.record.labels[task], None)
        return [names[index] for index in self.items.predictions[task].labels.tolist()]

    @cached_property
    def scores(self) -> dict[str, Score]:
        """The official score of each task that has gold."""
        return {task: self._score(task, gold) for task, gold in self.items.gold.items()}

    @cached_property
    def unofficial_scores(self) -> dict[str, Score]:
        """A derived task against any annotator's finer label. Never for comparing with papers."""
        return {task: self._score(task, gold) for task, gold in self.items.any_gold.items()}

    def fold_scores(self, task: str) -> list[float]:
        """Each fold's macro-F1, if the run has several."""
        folds = self.items.folds
        each = [self.scores[task].on(folds == fold).macro_f1 for fold in np.unique(folds)]
        return each if len(each) > 1 else []

    def figures(self, task: str) -> dict[str, Any]:
        """All of a task's scores, as JSON."""
        score = self.scores[task]
        found = score.summary() | {
            "signature": self.signature(task),
            "per_class": {label: each._asdict() for label, each in score.per_class.items()},
        }
        if task in self.unofficial_scores:
            found["unofficial_any_annotator"] = self.unofficial_scores[task].summary()
        if folds := self.fold_scores(task):
            found |= {"folds": folds, "fold_mean": fmean(folds), "fold_sd": stdev(folds)}
        return found

    def _score(self, task: str, gold: Array) -> Score:
        predicted = self.items.predictions[task].labels
        return Score(self.record.labels[task], predicted, gold, self.items.groups)

    @cached_property
    def _data_digests(self) -> dict[str, str]:
        """For each task: the contents of the inputs, then those of its gold."""
        digests = dict.fromkeys(self.record.labels, self.record.inputs[:8])
        for task, gold in self.items.gold.items():
            digests[task] += "-" + digest(self.record.labels[task], gold.ravel().tolist())[:8]
        return digests

    def signature(self, *tasks: str) -> str:
        """What two scores must share to be compared. By default, that of all the run's tasks."""
        record = self.record
        tasks = tasks or tuple(record.labels)
        fields = {
            "bench": record.benchmark,
            "split": record.split + "-ungrouped" * record.ungrouped,
            "task": "+".join(tasks),
            "data": "+".join(self._data_digests[task] for task in tasks),
            "metric": METRIC,
        }
        return "|".join(f"{name}:{value}" for name, value in fields.items())


def require_alike(runs: Sequence[Run], tasks: Sequence[str]) -> None:
    """Refuse runs whose items, labels or gold differ on these tasks."""
    first = runs[0]
    for run in runs:
        same_labels = all(run.record.labels[task] == first.record.labels[task] for task in tasks)
        if not same_labels or run.signature(*tasks) != first.signature(*tasks):
            raise BenchError(
                f"{first.name} and {run.name} were made on different items or gold:\n"
                f"  {first.signature(*tasks)}\n  {run.signature(*tasks)}\n"
                "Run both on the same data and the same division of it."
            )
