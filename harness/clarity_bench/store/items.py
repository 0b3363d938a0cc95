"""A run's predictions: a row for each item, with labels but none of the data's text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.data.declaration import Benchmark, Task
from clarity_bench.data.split import Split
from clarity_bench.formats.delimited import inert, revived
from clarity_bench.plugin.model import Prediction

DESCRIPTIVE = "about."
Labels = Mapping[str, Sequence[str]]


def through_taxonomy(benchmark: Benchmark, task: Task, split: Split) -> Array | None:
    """For a derived task, each annotator's finer label as one of its own, if there are several."""
    finer = task.derived_from
    if finer is None or finer not in split.gold or split.gold[finer].shape[1] < 2:
        return None
    return np.array([*task.parents(benchmark.task(finer)), -1])[split.gold[finer]]


@dataclass(frozen=True, eq=False)
class Items:
    ids: Sequence[str]
    groups: Array
    """Equal for items that share an answer."""
    folds: Array
    predictions: dict[str, Prediction]
    gold: dict[str, Array]
    any_gold: dict[str, Array]
    """The annotators' labels through the taxonomy, for the unofficial score."""
    descriptive: Mapping[str, Sequence[str]]
    """The benchmark's descriptive columns."""

    @classmethod
    def of(
        cls,
        benchmark: Benchmark,
        split: Split,
        predictions: dict[str, Prediction],
        folds: Array | None = None,
    ) -> "Items":
        mapped = {t: through_taxonomy(benchmark, benchmark.task(t), split) for t in predictions}
        any_gold = {task: gold for task, gold in mapped.items() if gold is not None}
        gold = {task: split.gold[task] for task in predictions if task in split.gold}
        folds = np.zeros(len(split), dtype=int) if folds is None else folds
        return cls(split.ids, split.groups, folds, predictions, gold, any_gold, split.descriptive)

    def write(self, path: Path, labels: Labels, *, as_csv: bool = False) -> None:
        import pyarrow.csv
        import pyarrow.parquet

        as_cell = inert if as_csv else str
        ids = list(map(as_cell, self.ids))
        columns: dict[str, Any] = {"id": ids, "group": self.groups, "fold": self.folds}
        columns |= {f"{DESCRIPTIVE}{name}": cells for name, cells in self.descriptive.items()}
        for task, (predicted, probabilities) in self.predictions.items():
            names = np.array([*map(as_cell, labels[task]), None])
            columns[f"label.{task}"] = pyarrow.array(names[predicted], pyarrow.string())
            for kind, gold in (("gold", self.gold), ("any_gold", self.any_gold)):
                for annotator, column in enumerate(gold[task].T if task in gold else (), 1):
                    columns[f"{kind}.{task}.{annotator}"] = names[column]
            if probabilities is not None:
                for label, column in zip(labels[task], probabilities.T, strict=True):
                    columns[f"p.{task}.{label}"] = column
        write = pyarrow.csv.write_csv if as_csv else pyarrow.parquet.write_table
        write(pyarrow.table({as_cell(name): cells for name, cells in columns.items()}), path)

    @classmethod
    def read(cls, path: Path, labels: Labels) -> "Items":
        import pyarrow.csv
        import pyarrow.parquet

        if path.suffix == ".csv":
            texts = dict.fromkeys(["id", *(inert(f"label.{task}") for task in labels)], "string")
            options = pyarrow.csv.ConvertOptions(column_types=texts)
            columns = pyarrow.csv.read_csv(path, convert_options=options).to_pydict()
            columns["id"] = list(map(revived, columns["id"]))
        else:
            with pyarrow.parquet.ParquetFile(path) as file:
                columns = file.read().to_pydict()

        def cells(column: str) -> Any:
            return columns.get(column, columns.get(inert(column), []))

        def indices(task: str, column: str) -> Array:
            places: dict[str | None, int] = {None: -1, "": -1}
            for index, label in enumerate(labels[task]):
                places |= {inert(label): index, label: index}
            return np.array([places[label] for label in cells(column)])

        def gold(kind: str) -> dict[str, Array]:
            names = {
                t: [c for c in columns if c.rpartition(".")[0] == f"{kind}.{t}"] for t in labels
            }
            return {
                task: np.column_stack([indices(task, name) for name in each])
                for task, each in names.items()
                if each
            }

        def prediction(task: str) -> Prediction:
            each = [cells(f"p.{task}.{label}") for label in labels[task]]
            return Prediction(indices(task, f"label.{task}"), np.array(each).T if each[0] else None)

        predictions = {task: prediction(task) for task in labels}
        groups, folds = np.array(columns["group"]), np.array(columns["fold"])
        described = {
            name.removeprefix(DESCRIPTIVE): cells
            for name, cells in columns.items()
            if name.startswith(DESCRIPTIVE)
        }
        golds = gold("gold"), gold("any_gold")
        return cls(columns["id"], groups, folds, predictions, *golds, described)
