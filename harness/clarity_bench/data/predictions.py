"""Read another tool's predictions: which column holds them, and which labels they are."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.data.declaration import Benchmark, Task
from clarity_bench.data.labels import is_label_set, why_no_label
from clarity_bench.data.matching import TextMatcher
from clarity_bench.data.placement import beats_chance, place_rows
from clarity_bench.data.split import Indices, Split
from clarity_bench.formats.alignment import Placed, is_id_name
from clarity_bench.formats.label_sheets import read_labels
from clarity_bench.formats.names import LONGEST, normalise_name
from clarity_bench.formats.reading import open_source

GOLD_WORDS = ("gold", "true", "truth", "actual", "reference", "expected")
GOLD_NAMES = ("gt", "gtlabel", "correctlabel", "correctanswer")
PREDICTION_WORDS = ("pred", "guess", "modeloutput", "actualoutput", "hypothesis", "yhat")
EITHER_NAMES = ("label", "labels", "target", "class", "y", "output")
"""Usual names of the predictions, but also of the gold."""
LEAST_SHARE = 0.1
"""How much of a column must be a task's labels for it to count as that task's."""
NEARLY_GOLD = 0.9
"""A column that agrees so often may be another release of the gold."""
SAME_ORDER = 0.75
"""A column that is called the gold agrees at least so often, unless the rows are misplaced."""
SAMPLE_ROWS = 200
MOST_NAMED = 12


class PredictionFile:
    def __init__(self, path: Path, benchmark: Benchmark, split: Split, partial: bool) -> None:
        self.benchmark, self.split, self.partial = benchmark, split, partial
        self._is_label = cache(self._names_a_label)
        self._share = cache(self._share_of_labels)
        with open_source(path) as source:
            self.name = source.name
            self.table = read_labels(source, self._is_label, benchmark.tasks, len(split))
        self.header = self.table.header
        if not self.table.rows:
            raise BenchError(f"{self.name} holds no predictions. Check that it is the right file.")

    def columns(self, task: str | None, column: str | None) -> dict[str, int]:
        """The place of the task's predictions, or of those of each task that the file has."""
        tasks = [self.benchmark.task(task)] if task else list(self.benchmark.tasks.values())
        if column is None:
            chosen = {each.name: place for each in tasks for place in self._choose_column(each)}
        else:
            place = self._find(column)
            likeliest = max(tasks, key=lambda each: self._share(each.name, place))
            chosen = {likeliest.name: place} if self._share(likeliest.name, place) else {}
        if not chosen:
            raise self._no_labels(tasks, range(len(self.header)) if column is None else [place])
        for each in self.benchmark.tasks.values():
            self._check_order(each, chosen.values())
        return chosen

    def labels(self, task: Task, place: int, lenient: bool) -> Indices:
        """For each of `items`, with -1 for an invalid label."""
        index, rows = cache(task.index), list(self._placed.values())
        labels = [index(row.cell(place)) for row in rows]
        if None in labels and not lenient:
            row = rows[labels.index(None)]
            raise BenchError(
                f"{self.name}, line {row.line}: {why_no_label(row.cell(place), task)} "
                "Mend it, or count it as a miss with --allow-invalid."
            )
        return np.array([-1 if label is None else label for label in labels])

    @cached_property
    def items(self) -> Split:
        """Those that the file has a row for."""
        return self.split if len(self._placed) == len(self.split) else self.split.take(self._placed)

    @cached_property
    def _placed(self) -> Placed:
        tasks = self.benchmark.tasks
        gold = {task: each for task, each in self.split.gold.items() if self._places(tasks[task])}
        texts = TextMatcher(self.table, self.name, replace(self.split, gold=gold), self._is_label)
        return place_rows(texts, self.benchmark.columns, self.partial)

    def _names_a_label(self, cell: str) -> bool:
        tasks = self.benchmark.tasks.values()
        return len(cell.strip()) < LONGEST and any(task.index(cell) is not None for task in tasks)

    def _find(self, column: str) -> int:
        names = self.header if column in self.header else list(map(normalise_name, self.header))
        name = column if column in self.header else normalise_name(column)
        if name not in names:
            raise BenchError(f"{self.name}: {unknown('column', column, self.header)}")
        if names.count(name) > 1:
            raise BenchError(f"{self.name} has two columns called {column!r}. Rename one.")
        return names.index(name)

    def _share_of_labels(self, task: str, place: int) -> float:
        index, counts = self.benchmark.tasks[task].index, self._samples[place]
        labels = (cell for cell in counts if self._is_label(cell) and index(cell) is not None)
        return sum(counts[cell] for cell in labels) / counts.total()

    @cached_property
    def _samples(self) -> list[Counter[str]]:
        """The cells of each column, in a sample of the rows."""
        rows = self.table.rows[:: max(1, len(self.table.rows) // SAMPLE_ROWS)]
        return [Counter([row.cell(place) for row in rows]) for place in range(len(self.header))]

    def _places(self, task: Task) -> list[int]:
        """The columns of this task's labels."""
        return [
            place
            for place in range(len(self.header))
            if self._share(task.name, place)
            >= max(LEAST_SHARE, *(self._share(each, place) for each in self.benchmark.tasks))
        ]

    def _choose_column(self, task: Task) -> list[int]:
        """The one column of this task's predictions, if any. A column of gold is never that."""
        places = [place for place in self._places(task) if not self._is_called_gold(place)]
        if len(places) > 1:
            self._check_order(task, [])
            # Teams also write their own labels into the data's column, so the values decide.
            places = [
                place
                for place in places
                if self._is_called_prediction(place) or self._agreement(task, place) < 1
            ]
        if len(places) > 1:
            names = ", ".join(self.header[place] for place in places[:MOST_NAMED])
            raise BenchError(
                f"{self.name} has several columns of {task.name} labels: {names}"
                f"{', ...' if places[MOST_NAMED:] else ''}. Choose one with --column."
            )
        return [place for place in places if not self._may_be_gold(task, place)]

    def _is_called_prediction(self, place: int) -> bool:
        return any(word in normalise_name(self.header[place]) for word in PREDICTION_WORDS)

    def _is_called_gold(self, place: int) -> bool:
        name = normalise_name(self.header[place])
        is_gold = name in GOLD_NAMES or any(word in name for word in GOLD_WORDS)
        return is_gold and not self._is_called_prediction(place)

    def _has_usual_name(self, task: Task, place: int) -> bool:
        """One that the gold often has, but that predictions may have too."""
        sources = self.benchmark.splits.values()
        declared = [each for source in sources for each in source.gold.get(task.name, ())]
        usual = map(normalise_name, [*declared, *EITHER_NAMES, task.name])
        return normalise_name(self.header[place]) in usual

    def _may_be_gold(self, task: Task, place: int) -> bool:
        """Unless the file calls the labels predictions, or has nothing else for them to be."""
        others = [
            each
            for each, name in enumerate(self.header)
            if each != place
            and not is_id_name(normalise_name(name))
            and any(map(str.strip, self.table.column(each)))
        ]
        is_nameless = re.fullmatch(r"column \d+|value", self.header[place])
        if self._is_called_prediction(place) or (is_nameless and not others):
            return False
        if others and self._is_shuffled_gold(task, place):
            return True
        has_rival = any(
            (self._is_called_prediction(each) or "output" in normalise_name(self.header[each]))
            and (
                self._has_usual_name(task, place)
                or not any(self._share(name, each) for name in self.benchmark.tasks)
            )
            for each in others
        )
        return self._agreement(task, place) >= (NEARLY_GOLD if has_rival else 1)

    def _agreement(self, task: Task, place: int) -> float:
        """The share of the column's valid labels that are in the gold."""
        if task.name not in self.split.gold:
            return 0
        labels = self.labels(task, place, lenient=True)
        agrees = (self.items.gold[task.name] == labels[:, None]).any(axis=1)[labels >= 0]
        return float(agrees.mean())

    def _is_shuffled_gold(self, task: Task, place: int) -> bool:
        """Whether it is named like the gold and has each label just as often, but in other rows."""
        if task.name not in self.split.gold or not self._has_usual_name(task, place):
            return False
        labels, gold = self.labels(task, place, lenient=True), self.items.gold[task.name]
        has_counts = (np.sort(gold, axis=0) == np.sort(labels)[:, None]).all(axis=0).any()
        return bool(has_counts) and not beats_chance(labels, gold)

    def _check_order(self, task: Task, scored: Collection[int]) -> None:
        """A file's own copy of the gold shows whether its rows were given to the right items."""
        for place in self._places(task) if task.name in self.split.gold else ():
            if place in scored:
                continue
            is_gold = self._is_called_gold(place) or self._is_shuffled_gold(task, place)
            if is_gold and self._agreement(task, place) < SAME_ORDER:
                raise BenchError(
                    f"{self.name}: the column {self.header[place]!r} is the gold of only "
                    f"{self._agreement(task, place):.0%} of the items, so the rows seem to be in "
                    "another order. Check --split and give each row its item's id, or remove it."
                )

    def _no_labels(self, tasks: Sequence[Task], places: Sequence[int]) -> BenchError:
        for task in (*tasks, *self.benchmark.tasks.values()):
            for place in (place for place in places if self._share(task.name, place) > 0.5):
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
        for cell in map(first.cell, places):
            if len(cell) < LONGEST and (owners := [t for t in tasks if is_label_set(cell, t)]):
                return BenchError(
                    f"{self.name}, line {first.line}: {why_no_label(cell, owners[0])}"
                )
        return BenchError(
            f"{self.name} holds no predictions: no column of labels such as "
            f"{tasks[0].labels[0]!r}. Line "
            f"{first.line} holds {', '.join(map(first.cell, places))[:80]!r}. "
            "Write labels by their names, each in a cell of its own."
        )
