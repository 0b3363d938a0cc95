"""A suite's rows beside their published figures, and the fits that it would take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from clarity_bench.data.suites import Published, Suite, SuiteRow
from clarity_bench.report.render.tables import Cell, Shown, Table
from clarity_bench.report.view import Report
from clarity_bench.store.committed import Result


class Outcome(NamedTuple):
    row: SuiteRow
    name: str | None = None
    results: Mapping[str, Sequence[Result]] = {}
    """By split, one for each seed."""
    error: str | None = None

    def ours(self, split: str, task: str) -> list[dict[str, Any]]:
        """The figures of each seed."""
        return [each.scores[task] for each in self.results.get(split, ()) if task in each.scores]


@dataclass(frozen=True)
class SuiteReport(Report):
    title = "Suite"
    suite: Suite
    benchmark: str
    outcomes: Sequence[Outcome]

    @property
    def failures(self) -> dict[str, str]:
        return {each.row.name: each.error for each in self.outcomes if each.error}

    def _published(self, outcome: Outcome) -> dict[str, dict[str, Published]]:
        return outcome.row.published if self.benchmark == self.suite.benchmark else {}

    def data(self) -> dict[str, Any]:
        rows = [
            {
                "row": each.row.name,
                "name": each.name,
                "error": each.error,
                "runs": {split: _seeds(results) for split, results in each.results.items()},
                "published": {
                    split: {task: figure.model_dump() for task, figure in tasks.items()}
                    for split, tasks in self._published(each).items()
                },
            }
            for each in self.outcomes
        ]
        return {"suite": self.suite.name, "benchmark": self.benchmark, "rows": rows}

    def tables(self) -> list[Table]:
        results = [r for each in self.outcomes for seeds in each.results.values() for r in seeds]
        tasks = dict.fromkeys(task for result in results for task in result.scores)
        tables = [table for task in tasks for table in (self._scores(task), *self._classes(task))]
        caveats = dict.fromkeys((r.record.split, c) for r in results for c in r.record.caveats)
        notes = [f"Ours on {split} are {caveat}." for split, caveat in caveats]
        if seeds := max((result.record.repeat for result in results), default=0):
            notes.append(f"Our figures are the mean and deviation of {seeds + 1} seeds.")
        else:
            notes.append(
                "Each row is a single run. To see how much the seed matters, add --seeds 3."
            )
            if any("folds" in figures for each in results for figures in each.scores.values()):
                notes.append("On cv, a figure is the mean and deviation of the folds.")
        rows = [[each.row.name, each.error or each.name] for each in self.outcomes]
        return [*tables, Table(f"The runs of {self.suite.name}", ["row", "run"], rows, notes)]

    def _scores(self, task: str) -> Table:
        columns: dict[str, list[Cell]] = {"row": [each.row.name for each in self.outcomes]}
        for split in dict.fromkeys(split for each in self.outcomes for split in each.results):
            columns[f"ours, {split}"] = [
                _our_cell(each.ours(split, task)) for each in self.outcomes
            ]
        published = list(map(self._published, self.outcomes))
        for split in dict.fromkeys(split for each in published for split in each):
            figures = [each.get(split, {}).get(task) for each in published]
            columns[f"published, {split}"] = [
                _spread(f.macro_f1, f.sd, 2) if f else None for f in figures
            ]
        title = f"{self.suite.description or self.suite.name}: macro-F1 for {task}"
        return Table(title, list(columns), list(zip(*columns.values(), strict=True)))

    def _classes(self, task: str) -> Iterator[Table]:
        """For each split with published per-class figures: those, and ours."""
        classes = [
            {
                split: tasks[task].classes
                for split, tasks in self._published(each).items()
                if task in tasks
            }
            for each in self.outcomes
        ]
        for split in dict.fromkeys(split for each in classes for split in each if each[split]):
            labels = list(dict.fromkeys(c for each in classes for c in each.get(split, {})))
            rows: list[list[Cell]] = []
            for outcome, theirs in zip(self.outcomes, classes, strict=True):
                if ours := outcome.ours(split, task):
                    f1 = [_mean_f1(ours, label) for label in labels]
                    rows.append([outcome.row.name, "ours", *f1])
                if theirs.get(split):
                    rows.append([outcome.row.name, "published", *map(theirs[split].get, labels)])
            yield Table(f"F1 of each {task} class on {split}", ["row", "", *labels], rows, digits=2)


def _spread(value: float, sd: float | None, digits: int) -> Shown:
    return Shown(value, f"{value:.{digits}f}" + ("" if sd is None else f" ± {sd:.{digits}f}"))


def _our_cell(seeds: Sequence[dict[str, Any]]) -> Cell:
    if not seeds:
        return None
    values = [figures.get("fold_mean", figures["macro_f1"]) for figures in seeds]
    return _spread(fmean(values), stdev(values) if len(values) > 1 else seeds[0].get("fold_sd"), 3)


def _mean_f1(seeds: Sequence[dict[str, Any]], label: str) -> float | None:
    if label not in seeds[0]["per_class"]:
        return None
    return fmean(figures["per_class"][label]["f1"] for figures in seeds)


def _seeds(results: Sequence[Result]) -> dict[str, Any]:
    """The first seed's run, with all of them under `seeds`."""
    runs = [{"run": r.record.id, "caveats": r.record.caveats, "scores": r.scores} for r in results]
    return runs[0] | {"seeds": runs}


@dataclass(frozen=True)
class SuiteList(Report):
    suites: Sequence[Suite]

    def data(self) -> list[dict[str, Any]]:
        return [suite.model_dump(mode="json") for suite in self.suites]

    def tables(self) -> list[Table]:
        rows: list[list[Cell]] = [[s.name, len(s.rows), s.description] for s in self.suites]
        return [Table("Suites", ["suite", "rows", "description"], rows)]
