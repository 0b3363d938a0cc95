"""The error analysis of one run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from clarity_bench.data.split import Split
from clarity_bench.report.diagnosis import COUNTING_RULE, confidence, diagnose, training_curves
from clarity_bench.report.entries import RunEntry
from clarity_bench.report.explorer import explorer_part
from clarity_bench.report.lengths import LONG, Lengths
from clarity_bench.report.render import plots
from clarity_bench.report.render.page import Section
from clarity_bench.report.render.picture import Plot
from clarity_bench.report.render.plots import Point
from clarity_bench.report.render.tables import Cell, Table, span
from clarity_bench.report.run_page import run_part
from clarity_bench.report.scores import RunReport, caveat_sheets
from clarity_bench.report.slices import WORDS, usual_column_slices
from clarity_bench.report.view import Report
from clarity_bench.scoring.diagnostics import Figures, Slices
from clarity_bench.store.committed import Result
from clarity_bench.store.run import Run

ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Analysis(Report):
    title = "Error analysis"
    run: Run
    split: Split
    tasks: Sequence[str]
    lengths: Lengths
    by: Mapping[str, Slices] = field(default_factory=dict)
    """The columns that were asked for. With any, the tables show nothing else."""

    @cached_property
    def figures(self) -> dict[str, Figures]:
        run = self.run
        return {t: run.figures(t) | diagnose(run, t, self.split, self.by) for t in self.tasks}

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
        if self.by:
            return tables + [self._slices(task, name) for task in self.tasks for name in self.by]
        for task in self.tasks:
            tables += [*self._task_tables(task), self._slices(task, WORDS)]
            tables += [self._confusion(task), self._worst_errors(task)]
        return [*tables, self._lengths()]

    def sheets(self) -> list[Table]:
        return self.tables() + caveat_sheets(self.run)

    def sections(self) -> list[Section]:
        run, columns = self.run, usual_column_slices(self.run) | dict(self.by)
        entry = RunEntry(Result.of(run), run, self.split)
        diagnoses = {task: diagnose(run, task, self.split, columns) for task in self.tasks}
        return [
            run_part(entry, diagnoses, items_page="", tasks=self.tasks),
            self._lengths(),
            explorer_part([entry], self.tasks, columns),
        ]

    def plots(self) -> dict[str, list[Plot]]:
        record, figures = self.run.record, self.figures.items()
        slices = [
            plots.intervals(f"{record.name}: {task} by {name}", _points(found["slices"][name]))
            for task, found in figures
            for name in self.by or [WORDS]
        ]
        return ({"slices": slices} if self.by else {}) | {
            "confusion": [
                plots.confusion(f"{record.name}: {task}", record.labels[task], found["confusion"])
                for task, found in figures
            ],
            "calibration": [
                plots.calibration(f"{record.name}: {task}", found["calibration"])
                for task, found in figures
                if found["calibration"]
            ],
            "slices": slices,
            "training": [
                plots.training(f"{record.name}: {name}", curves)
                for name, curves in training_curves(record).items()
            ],
            "lengths": [plots.histogram("Length of question and answer", *self.lengths, LONG)],
        }

    def _lengths(self) -> Table:
        return _table("Length of question and answer", [self.length_figures])

    def _slices(self, task: str, name: str) -> Table:
        rows = [
            [each["value"], each["items"], each["macro_f1"], span(each["ci95"]), each["accuracy"]]
            for each in self.figures[task]["slices"][name]
        ]
        columns = [name, "items", "macro-F1", "95% interval", "accuracy"]
        note = "Each row averages over the classes in its own gold."
        return Table(f"{task}: by {name}", columns, rows, [note])

    def _task_tables(self, task: str) -> Iterator[Table]:
        found = self.figures[task]
        by_class = [COUNTING_RULE]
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
        has_invalid = any(row[-1] for row in matrix)
        width = len(labels) + 1 if has_invalid else len(labels)
        rows = [[f"{n + 1} {label}", *matrix[n][:width]] for n, label in enumerate(labels)]
        columns = ["gold", *map(str, range(1, len(labels) + 1)), "invalid"][: width + 1]
        notes = ["Columns are the predicted labels.", COUNTING_RULE]
        return Table(f"{task}: confusion", columns, rows, notes)

    def _worst_errors(self, task: str) -> Table:
        score, sure = self.run.scores[task], confidence(self.run, task)
        predicted = self.run.labels(task)
        order = np.argsort(-np.nan_to_num(sure), kind="stable")
        rows: list[list[Cell]] = [
            [
                self.split.ids[row],
                self.split.examples[row].question[:100],
                ", ".join(dict.fromkeys(score.labels[n] for n in score.gold[row] if n >= 0)),
                predicted[row] or "invalid",
                None if np.isnan(sure[row]) else float(sure[row]),
            ]
            for row in order[~score.right[order]][:ERRORS_SHOWN]
        ]
        columns = ["item", "question", "gold", "predicted", "p"]
        note = "`-o errors.html` has every item, with its answer."
        return Table(f"{task}: the most confident errors", columns, rows, [note])


def _points(slices: Sequence[Figures]) -> list[Point]:
    return [Point(f"{s['value']} ({s['items']} items)", s["macro_f1"], s["ci95"]) for s in slices]


def _table(title: str, records: Sequence[Figures], notes: Sequence[str] = ()) -> Table:
    keys = [key for key in records[0] if any(record[key] is not None for record in records)]
    columns = [key.replace("_f1", "-F1").replace("_", " ") for key in keys]
    return Table(title, columns, [[record[key] for key in keys] for record in records], notes)
