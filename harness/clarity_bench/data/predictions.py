"""Read another tool's predictions: which column holds them, and which labels they are."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.data.declaration import Benchmark, Task
from clarity_bench.data.split import Indices, Split
from clarity_bench.formats import alignment
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.reading import open_source
from clarity_bench.formats.sheets import SheetRow

GOLD_WORDS = ("gold", "true", "truth", "actual", "reference", "expected")
LEAST_SHARE = 0.1
"""How much of a column must be a task's labels for it to count as that task's."""


class PredictionFile:
    def __init__(self, path: Path, benchmark: Benchmark, split: Split) -> None:
        self.benchmark, self.split = benchmark, split
        tasks = benchmark.tasks.values()
        is_label = cache(lambda cell: any(task.index(cell) is not None for task in tasks))
        with open_source(path) as source:
            self.name, self.table = source.name, alignment.parse(source, is_label, len(split))
        self.header = self.table.header
        if not self.table.rows:
            raise BenchError(f"{self.name} holds no predictions. Check that it is the right file.")

    def labels(self, task: str | None, column: str | None, lenient: bool) -> dict[str, Indices]:
        """The label indices of the task, or of each task that the file has a column for."""
        tasks = [self.benchmark.task(task)] if task else list(self.benchmark.tasks.values())
        if column is None:
            chosen = [(each, place) for each in tasks for place in self._choose_column(each)]
        else:
            place = self._find(column)
            likeliest = max(tasks, key=lambda each: self._share(each, place))
            chosen = [(likeliest, place)] if self._share(likeliest, place) else []
        if not chosen:
            raise self._no_labels(tasks, range(len(self.header)) if column is None else [place])
        return {each.name: self._indices(each, place, lenient) for each, place in chosen}

    @cached_property
    def _rows(self) -> list[SheetRow]:
        return alignment.align(self.table, self.name, self.split.ids, self.benchmark.columns.id)

    def _find(self, column: str) -> int:
        names = self.header if column in self.header else list(map(normalise_name, self.header))
        name = column if column in self.header else normalise_name(column)
        if name not in names:
            raise BenchError(f"{self.name}: {unknown('column', column, self.header)}")
        if names.count(name) > 1:
            raise BenchError(f"{self.name} has two columns called {column!r}. Rename one.")
        return names.index(name)

    def _share(self, task: Task, place: int) -> float:
        sample = self.table.rows[:: max(1, len(self.table.rows) // 200)]
        cells = (row.cell(place) for row in sample)
        return sum(len(cell) < 500 and task.index(cell) is not None for cell in cells) / len(sample)

    def _choose_column(self, task: Task) -> list[int]:
        """The one column of this task's predictions, if any. A column of gold is never that."""
        tasks = self.benchmark.tasks.values()
        places = [
            place
            for place in range(len(self.header))
            if self._share(task, place) >= max(LEAST_SHARE, *(self._share(t, place) for t in tasks))
        ]
        places = [place for place in places if not self._is_gold(task, place)]
        if len(places) > 1:
            names = ", ".join(self.header[place] for place in places)
            raise BenchError(
                f"{self.name} has several columns of {task.name} labels: {names}. "
                "Choose one with --column."
            )
        return places

    def _is_gold(self, task: Task, place: int) -> bool:
        name = normalise_name(self.header[place])
        if any(word in name for word in GOLD_WORDS) and "pred" not in name:
            return True
        sources = self.benchmark.splits.values()
        declared = {
            normalise_name(each) for source in sources for each in source.gold.get(task.name, ())
        }
        # "label" is the usual name of a lone prediction, but of the gold beside another column.
        others = {
            each for each in map(normalise_name, self.header) if not alignment.is_id_name(each)
        }
        has_rival = bool(others - {name, *self.benchmark.tasks})
        suspects = {*declared, "label", "labels", task.name} if has_rival else declared
        if name not in suspects or task.name not in self.split.gold:
            return False
        # Teams also write their own labels into the data's column, so the values decide.
        labels = self._indices(task, place, lenient=True)[:, None]
        return bool(((self.split.gold[task.name] == labels) | (labels < 0)).any(axis=1).all())

    def _no_labels(self, tasks: Sequence[Task], places: Sequence[int]) -> BenchError:
        for task in (*tasks, *self.benchmark.tasks.values()):
            for place in (place for place in places if self._share(task, place) > 0.5):
                if task in tasks:
                    return BenchError(
                        f"{self.name}: the column {self.header[place]!r} holds the gold, and no "
                        "other holds predictions. To score it all the same, name it with --column."
                    )
                return BenchError(
                    f"{self.name} holds {task.name} labels, and no predictions of "
                    f"{tasks[0].name}. Use --task {task.name}."
                )
        first = self.table.rows[min(1, len(self.table.rows) - 1)]
        return BenchError(
            f"{self.name} holds no predictions: no column of labels such as "
            f"{tasks[0].labels[0]!r}. Line "
            f"{first.line} holds {', '.join(map(first.cell, places))[:80]!r}. "
            "Write labels by their names, each in a cell of its own."
        )

    def _indices(self, task: Task, place: int, lenient: bool) -> Indices:
        index = cache(task.index)
        labels = [index(row.cell(place)) for row in self._rows]
        if None in labels and not lenient:
            row = self._rows[labels.index(None)]
            cell = row.cell(place).strip()[:60]
            raise BenchError(
                f"{self.name}, line {row.line}: "
                f"{unknown('label', cell, task.labels) if cell else 'The label is empty.'} "
                "Mend it, or count it as a miss with --allow-invalid."
            )
        return np.array([-1 if label is None else label for label in labels])
