"""A run: its record, its predictions, and the scores that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import digest
from clarity_bench.base.notices import warn
from clarity_bench.data.overlap import are_repeats
from clarity_bench.data.split import Split
from clarity_bench.scoring.metrics import METRIC, Score
from clarity_bench.store.folders import Store
from clarity_bench.store.items import Items
from clarity_bench.store.manifest import Manifest
from clarity_bench.store.record import Record
from clarity_bench.store.workspace import Workspace

PREDICTIONS = "predictions.parquet"


@dataclass(frozen=True, eq=False)
class Run:
    record: Record
    items: Items
    cached: bool = False
    """Whether this call found the whole run in the store."""
    folder: Path | None = None
    """Where it is committed, if it comes from leaderboards/."""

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

    def rows_of(self, split: Split | None) -> Split | None:
        """The run's items in its order, if the split still holds them as they were."""
        rows = None if split is None else split.with_ids(self.items.ids)
        return rows if rows is not None and rows.inputs_digest == self.record.inputs else None

    def data(self, workspace: Workspace) -> Split:
        """The items themselves, in the run's order."""
        name = self.record.source_split
        rows = self.rows_of(workspace.on(self.record.benchmark).split(name))
        if rows is None:
            raise BenchError(
                f"{self.name} was made on other {name} data than is here now. "
                "Point --data-dir at the data that it used, or run it again."
            )
        return rows

    def rescored(self, workspace: Workspace) -> "Run":
        """Against today's gold, if that is at hand. Otherwise it keeps the gold that it has."""
        record = self.record
        if record.benchmark not in workspace.benchmarks:
            return self
        workspace = workspace.on(record.benchmark)
        split = workspace.at_hand(record.source_split)
        if split is None or not record.belongs_to(workspace):
            return self
        rows = self.rows_of(split)
        if rows is not None and record.has_todays_labels(workspace):
            return self.with_gold_of(rows, workspace)._with_overlap(rows, workspace)
        if self.scores:
            warn(
                f"The items or labels of {record.source_split} have changed since {self.name} "
                f"({self.id}) was made, so its score is against the gold of that time."
            )
        return self

    def _with_overlap(self, rows: Split, workspace: Workspace) -> "Run":
        """A run on a user's benchmark that doesn't name its train is checked against today's."""
        record = self.record
        is_unknown = record.train is None and record.fits and record.split == record.source_split
        train = workspace.at_hand("train") if is_unknown and workspace.benchmark.project else None
        if train is None:
            return self
        overlap = int(are_repeats(rows.examples, train.examples).sum())
        return replace(self, record=record.model_copy(update={"overlap": overlap}))

    def with_gold_of(self, rows: Split, workspace: Workspace) -> "Run":
        """`rows` are the run's items. A task that has no gold there keeps its own."""
        own = self.items
        today = Items.of(workspace.benchmark, rows, own.predictions, own.folds)
        gold, any_gold = own.gold | today.gold, own.any_gold | today.any_gold
        return replace(self, items=replace(today, gold=gold, any_gold=any_gold))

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
        each = [
            self.scores[task].on(folds == fold).macro_f1 for fold in sorted(set(folds.tolist()))
        ]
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
            "split": f"{record.split}-ungrouped" if record.ungrouped else record.split,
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
