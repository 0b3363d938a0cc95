"""Statistics of a benchmark's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clarity_bench.data.declaration import Benchmark
from clarity_bench.data.split import Split
from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report
from clarity_bench.scoring.metrics import fleiss_kappa
from clarity_bench.store.items import through_taxonomy


@dataclass(frozen=True)
class DataReport(Report):
    benchmark: Benchmark
    splits: dict[str, Split]

    def data(self) -> dict[str, Any]:
        splits = {name: self._describe(split) for name, split in self.splits.items()}
        benchmark = self.benchmark
        return {"benchmark": benchmark.name, "description": benchmark.description, "splits": splits}

    def _describe(self, split: Split) -> dict[str, Any]:
        words = [len(example.answer.split()) for example in split.examples]
        sizes = np.bincount(split.groups)
        labels, kappa = {}, {}
        for task in map(self.benchmark.task, split.gold):
            counts = np.bincount(split.labels(task.name), minlength=len(task.labels))
            labels[task.name] = dict(zip(task.labels, counts.tolist(), strict=True))
            votes = through_taxonomy(self.benchmark, task, split)
            votes = split.gold[task.name] if votes is None else votes
            kappa[task.name] = fleiss_kappa(votes, len(task.labels))
        return {
            "rows": len(split),
            "distinct_answers": len(sizes),
            "rows_sharing_an_answer": int(sizes[sizes > 1].sum()),
            "median_answer_words": int(np.median(words)),
            "longest_answer_words": max(words),
            "labels": labels,
            "fleiss_kappa": kappa,
        }

    def tables(self) -> list[Table]:
        splits = self.data()["splits"]
        sizes = [name for name, value in splits["train"].items() if isinstance(value, int)]
        rows = [[name.replace("_", " "), *(s[name] for s in splits.values())] for name in sizes]
        title = f"{self.benchmark.name}: {self.benchmark.description}".removesuffix(": ")
        tables = [Table(title, ["", *splits], rows)]
        for name, task in self.benchmark.tasks.items():
            known = {key: split for key, split in splits.items() if name in split["labels"]}
            rows = [
                [each, *(s["labels"][name][each] for s in known.values())] for each in task.labels
            ]
            rows.append(["Fleiss' kappa", *(s["fleiss_kappa"][name] for s in known.values())])
            note = (
                "A row with several labels counts under the most frequent, or the first in a tie."
            )
            tables.append(Table(f"Labels of {name}", ["", *known], rows, [note]))
        return tables
