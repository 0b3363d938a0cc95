"""The error analysis of one run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clarity_bench.data.split import Split
from clarity_bench.report.lengths import LONG, Lengths
from clarity_bench.report.render.tables import Cell, Figure, Table
from clarity_bench.report.scores import RunReport, caveat_sheets
from clarity_bench.report.view import Report
from clarity_bench.scoring import diagnostics
from clarity_bench.scoring.diagnostics import Figures
from clarity_bench.store.run import Run

ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Analysis(Report):
    title = "Error analysis"
    run: Run
    split: Split
    tasks: Sequence[str]
    lengths: Lengths

    @cached_property
    def figures(self) -> dict[str, Figures]:
        return {task: self._figures(task) for task in self.tasks}

    def _confidence(self, task: str) -> Any:
        return diagnostics.confidence(*self.run.items.predictions[task])

    def _figures(self, task: str) -> Figures:
        score, sure = self.run.scores[task], self._confidence(task)
        annotations = max(self.split.gold.values(), key=lambda gold: gold.shape[1])
        words = np.array([len(example.answer.split()) for example in self.split.examples])
        bins, error = diagnostics.calibration(score, sure)
        several = annotations.shape[1] > 1
        return self.run.figures(task) | {
            "classes": diagnostics.by_class(score, sure),
            "confidence_when_right": diagnostics.mean(sure[score.right]),
            "confidence_when_wrong": diagnostics.mean(sure[~score.right]),
            "confusion": diagnostics.confusion(score),
            "agreement": diagnostics.by_agreement(score, annotations) if several else [],
            "against_other_annotators": diagnostics.against_others(score),
            "calibration": bins,
            "calibration_error": error,
            "by_length": diagnostics.by_length(score, words),
        }

    @property
    def length_figures(self) -> Figures:
        values = self.lengths.values
        return {
            "unit": self.lengths.unit,
            "median": int(np.median(values)),
            "90th_percentile": int(np.percentile(values, 90)),
            "longest": int(values.max()),
            f"share_over_{LONG}": float(np.mean(values > LONG)),
        }

    def data(self) -> dict[str, Any]:
        return RunReport(self.run).data() | {"scores": self.figures, "lengths": self.length_figures}

    def tables(self) -> list[Table]:
        tables = [RunReport(self.run).overview()]
        for task in self.tasks:
            tables += [*self._task_tables(task), self._confusion(task), self._worst_errors(task)]
        return [*tables, _table("Length of question and answer", [self.length_figures])]

    def sheets(self) -> list[Table]:
        return self.tables() + caveat_sheets(self.run)

    def sections(self) -> Iterator[Table | Figure]:
        from clarity_bench.report.render import plots

        yield RunReport(self.run).overview()
        for task, figures in self.figures.items():
            yield from self._task_tables(task)
            yield plots.confusion(task, self.run.record.labels[task], figures["confusion"])
            if figures["calibration"]:
                yield plots.reliability(task, figures["calibration"])
        yield _table("Length of question and answer", [self.length_figures])
        yield plots.histogram(*self.lengths, mark=LONG)

    def _task_tables(self, task: str) -> Iterator[Table]:
        found = self.figures[task]
        by_class = ["An item counts under its most frequent gold label."]
        if None not in (sure := (found["confidence_when_right"], found["confidence_when_wrong"])):
            by_class.append(
                "Mean confidence is {:.3f} when right, {:.3f} when wrong.".format(*sure)
            )
        parts = {
            "classes": ("by class", *by_class),
            "agreement": (
                "by annotator agreement",
                "Accuracy against the majority leaves out the items that have none.",
            ),
            "against_other_annotators": (
                "macro-F1 against the other annotators",
                "Only here are the system and an annotator scored alike.",
            ),
            "by_length": ("by answer length", "Each row averages over its own gold's classes."),
            "calibration": (
                "calibration",
                f"The expected calibration error is {found['calibration_error'] or 0:.3f}.",
            ),
        }
        for key, (title, *notes) in parts.items():
            if found[key]:
                yield _table(f"{task}: {title}", found[key], notes)

    def _confusion(self, task: str) -> Table:
        labels, matrix = self.run.record.labels[task], self.figures[task]["confusion"]
        width = len(labels) + any(row[-1] for row in matrix)
        rows = [[f"{n + 1} {label}", *matrix[n][:width]] for n, label in enumerate(labels)]
        columns = ["gold", *map(str, range(1, len(labels) + 1)), "invalid"][: width + 1]
        return Table(f"{task}: confusion", columns, rows, ["Columns are the predicted labels."])

    def _items(self, task: str) -> list[Figures]:
        """Errors before hits, and the most confident first."""
        score, sure = self.run.scores[task], self._confidence(task)
        predicted = self.run.labels(task)
        return [
            {
                "row": row,
                "right": bool(score.right[row]),
                "predicted": predicted[row] or "invalid",
                "gold": [score.labels[label] for label in score.gold[row] if label >= 0],
                "confidence": None if np.isnan(sure[row]) else round(float(sure[row]), 3),
            }
            for row in np.lexsort((-np.nan_to_num(sure), score.right)).tolist()
        ]

    def _worst_errors(self, task: str) -> Table:
        rows: list[list[Cell]] = [
            [
                self.split.ids[item["row"]],
                self.split.examples[item["row"]].question[:100],
                ", ".join(dict.fromkeys(item["gold"])),
                item["predicted"],
                item["confidence"],
            ]
            for item in self._items(task)[:ERRORS_SHOWN]
            if not item["right"]
        ]
        columns = ["item", "question", "gold", "predicted", "p"]
        note = "--format html has every item, with its answer."
        return Table(f"{task}: the most confident errors", columns, rows, [note])

    def viewer(self) -> dict[str, Any]:
        texts = zip(self.split.ids, self.split.examples, strict=True)
        return {
            "texts": [[key, example.question, example.answer] for key, example in texts],
            "tasks": [
                {"name": task, "labels": self.run.record.labels[task], "items": self._items(task)}
                for task in self.tasks
            ],
        }


def _table(title: str, records: Sequence[Figures], notes: Sequence[str] = ()) -> Table:
    keys = [key for key in records[0] if any(record[key] is not None for record in records)]
    columns = [key.replace("_f1", "-F1").replace("_", " ") for key in keys]
    return Table(title, columns, [[record[key] for key in keys] for record in records], notes)
