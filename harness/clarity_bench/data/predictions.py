"""Read another tool's predictions, and line them up with a split."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from clarity_bench.data import tables
from clarity_bench.data.archives import read_text
from clarity_bench.data.declaration import Benchmark, Task, squash
from clarity_bench.data.split import Indices, Split
from clarity_bench.data.tables import Row, Table
from clarity_bench.errors import BenchError, unknown

ID_COLUMNS = ("index", "id", "idx", "itemid", "rowid", "row", "exampleid", "sampleid")
UNNAMED = ("", "unnamed:0")
"""What pandas calls its own row numbers. They are ids only if the file has no others."""
GOLD_WORDS = ("gold", "true", "truth", "actual", "reference", "expected")


class PredictionFile:
    def __init__(self, path: Path, benchmark: Benchmark, split: Split) -> None:
        text, self.name = read_text(path)
        self.benchmark, self.split = benchmark, split
        self.is_label = cache(
            lambda cell: any(task.index(cell) is not None for task in benchmark.tasks.values())
        )
        table = tables.json_table(text, self.name) if tables.is_json(text) else self._parse(text)
        if not table.rows:
            raise BenchError(f"{self.name} holds no predictions. Check that it is the right file.")
        self.header, self.rows = table.header, table.rows

    def labels(self, task: str | None, column: str | None, lenient: bool) -> dict[str, Indices]:
        """The label indices of the task, or of each task that the file has a column for."""
        tasks = [self.benchmark.task(task)] if task else list(self.benchmark.tasks.values())
        if column is not None:
            place = self._find(column)
            chosen = [(max(tasks, key=lambda each: self._share(each, place)), place)]
        else:
            chosen = [(each, place) for each in tasks for place in self._choose_column(each)]
        if not chosen:
            raise self._no_labels(tasks)
        rows = self._ordered_rows()
        return {each.name: self._indices(each, place, rows, lenient) for each, place in chosen}

    def _parse(self, text: str) -> Table:
        """Set the header, if there is one, apart from the rows, and drop any title above it."""
        rows = tables.delimited(text, self.name, self.is_label)
        head = rows[: tables.HEAD]
        width = max((len(row.cells) for row in head), default=0)
        hits = [sum(self.is_label(row.cell(place)) for row in head) for place in range(width)]
        places = [place for place in range(width) if hits[place] >= max(1, max(hits) / 2)]
        is_data = (any(self.is_label(row.cell(place)) for place in places) for row in head)
        first = next((number for number, found in enumerate(is_data) if found), 0)
        width = len(rows[first].cells) if rows else 0
        header = [f"column {place}" for place in range(1, width + 1)]
        if sum(map(bool, rows[first].cells if rows else ())) == 1 == width:
            # Lines above the first label are a heading, or invalid labels if the count needs them.
            return Table(header, rows[min(first, max(0, len(rows) - len(self.split))) :])
        for above in reversed(range(first)):
            cells = rows[above].cells
            if len(cells) >= width and not any(cell.strip().isdecimal() for cell in cells[:1]):
                return Table(cells, rows[above + 1 :])
        body = [row for row in rows[:first] if row.cells[0].strip().isdecimal()] + rows[first:]
        if body and all(row.cells[0].strip().isdecimal() for row in body[: tables.HEAD]):
            header[0] = "id"
        return Table(header, body)

    def _find(self, column: str) -> int:
        names = self.header if column in self.header else list(map(squash, self.header))
        name = column if column in self.header else squash(column)
        if name not in names:
            raise BenchError(f"{self.name}: {unknown('column', column, self.header)}")
        if names.count(name) > 1:
            raise BenchError(f"{self.name} has two columns called {column!r}. Rename one.")
        return names.index(name)

    def _share(self, task: Task, place: int) -> float:
        """How much of a column is this task's labels."""
        sample = self.rows[:: max(1, len(self.rows) // 200)]
        return sum(task.index(row.cell(place)) is not None for row in sample) / len(sample)

    def _choose_column(self, task: Task) -> list[int]:
        """The one column of this task's predictions, if any. A column of gold is never that."""
        width = len(self.header)
        least = 0.5 if width == 1 else 0.1
        places = [place for place in range(width) if self._share(task, place) >= least]
        places = [place for place in places if not self._is_gold(task, place)]
        if len(places) > 1:
            names = ", ".join(self.header[place] for place in places)
            raise BenchError(
                f"{self.name} has several columns of {task.name} labels: {names}. "
                "Choose one with --column."
            )
        return places

    def _is_gold(self, task: Task, place: int) -> bool:
        name = squash(self.header[place])
        if any(word in name for word in GOLD_WORDS) and "pred" not in name:
            return True
        sources = self.benchmark.splits.values()
        declared = {squash(each) for source in sources for each in source.gold.get(task.name, ())}
        if name not in {*declared, "label", task.name} or task.name not in self.split.gold:
            return False
        # Teams also write their own labels into the data's empty column, so look at the values.
        labels = self._indices(task, place, self._ordered_rows(), lenient=True)
        is_alone = sum(self._share(task, other) > 0.1 for other in range(len(self.header))) == 1
        is_right = (self.split.gold[task.name] == labels[:, None]).any(axis=1).all()
        return bool(is_right) and (name in declared or not is_alone)

    def _no_labels(self, tasks: Sequence[Task]) -> BenchError:
        for task in self.benchmark.tasks.values():
            for place, name in enumerate(self.header):
                if self._share(task, place) > 0.5 and task in tasks:
                    return BenchError(
                        f"{self.name}: the column {name!r} holds the gold, and no other holds "
                        "predictions. To score it all the same, name it with --column."
                    )
                if self._share(task, place) > 0.5:
                    return BenchError(
                        f"{self.name} holds {task.name} labels, and no predictions of "
                        f"{tasks[0].name}. Use --task {task.name}."
                    )
        first = self.rows[0]
        return BenchError(
            f"{self.name} has no column of labels such as {tasks[0].labels[0]!r}; line "
            f"{first.line} holds {', '.join(first.cells)[:80]!r}. Write labels by their names."
        )

    def _ordered_rows(self) -> list[Row]:
        """A row for each item: by id if the file has ids, else as they come."""
        names, ids = list(map(squash, self.header)), self.split.ids
        declared = squash(self.benchmark.columns.id or "id")
        places = [names.index(name) for name in (declared, *ID_COLUMNS, *UNNAMED) if name in names]
        places = [place for place in places if self.rows[0].cell(place).strip()]
        if places:
            return self._by_id(places[0])
        if len(self.rows) != len(ids):
            lines = [row.line for row in self.rows]
            gaps = sorted(set(range(lines[0], lines[-1])) - set(lines))
            hint = f" Line {gaps[0]} is empty." if len(lines) + len(gaps) == len(ids) else ""
            if len(lines) < len(ids):
                hint = hint or f" It ends at line {lines[-1]}, before item {ids[len(lines)]}."
            raise BenchError(
                f"{self.name} has {len(lines)} predictions, and the split has {len(ids)} items."
                f"{hint} Check --split, and give each item one prediction."
            )
        return self.rows

    def _by_id(self, place: int) -> list[Row]:
        ids = self.split.ids
        rows: dict[str, Row] = {}
        for row in self.rows:
            key = row.cell(place).strip()
            key = str(int(key.removesuffix(".0"))) if _is_number(key) else key
            if (earlier := rows.setdefault(key, row)) is not row:
                raise BenchError(
                    f"{self.name}, line {row.line}: the id {key!r} is also on line "
                    f"{earlier.line}. Give each item one prediction."
                )
        keys = [str(int(key)) if key.isdecimal() else key for key in ids]
        if "0" not in rows and keys[0] == "0" and all(map(str.isdecimal, keys)):
            from_one = [str(int(key) + 1) for key in keys]
            keys = from_one if rows.keys() == set(from_one) else keys
        known = set(keys)
        if stray := next((key for key in rows if key not in known), None):
            raise BenchError(
                f"{self.name}, line {rows[stray].line}: the split has no item {stray!r} "
                f"(column {self.header[place]!r}). Check --split, or remove the column of ids."
            )
        if missing := [key for key in keys if key not in rows]:
            raise BenchError(
                f"{self.name} has no prediction for item {missing[0]}, and lacks {len(missing)} "
                f"of {len(ids)} in all. Check --split, and give each item one prediction."
            )
        return [rows[key] for key in keys]

    def _indices(self, task: Task, place: int, rows: list[Row], lenient: bool) -> Indices:
        index = cache(task.index)
        labels = [index(row.cell(place)) for row in rows]
        if None in labels and not lenient:
            row = rows[labels.index(None)]
            raise BenchError(
                f"{self.name}, line {row.line}: {unknown('label', row.cell(place)[:60], task.labels)}"
                " Mend it, or count it as a miss with --allow-invalid."
            )
        return np.array([-1 if label is None else label for label in labels])


def _is_number(text: str) -> bool:
    return len(text) < 20 and text.removesuffix(".0").isdecimal()
