"""A suite's rows beside their published figures, and the fits that it would take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clarity_bench.model import Cost
from clarity_bench.progress import duration, size
from clarity_bench.report.base import Report
from clarity_bench.report.tables import Cell, Shown, Table
from clarity_bench.runs.committed import Result
from clarity_bench.studies.declaration import Published, Suite, SuiteRow


class Outcome(NamedTuple):
    row: SuiteRow
    name: str | None = None
    results: Mapping[str, Result] = {}
    """By split."""
    error: str | None = None

    def ours(self, split: str, task: str) -> dict[str, Any] | None:
        return self.results[split].scores.get(task) if split in self.results else None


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
                "runs": {
                    split: {"run": record.id, "caveats": record.caveats, "scores": scores}
                    for split, (record, scores, _) in each.results.items()
                },
                "published": {
                    split: {task: figure.model_dump() for task, figure in tasks.items()}
                    for split, tasks in self._published(each).items()
                },
            }
            for each in self.outcomes
        ]
        return {"suite": self.suite.name, "benchmark": self.benchmark, "rows": rows}

    def tables(self) -> list[Table]:
        results = [result for each in self.outcomes for result in each.results.values()]
        tasks = dict.fromkeys(task for result in results for task in result.scores)
        tables = [table for task in tasks for table in (self._scores(task), *self._classes(task))]
        caveats = dict.fromkeys((r.record.split, c) for r in results for c in r.record.caveats)
        notes = [f"Ours on {split} are {caveat}." for split, caveat in caveats]
        notes.append("Each row is a single run, and the seed alone can move F1 by 0.06.")
        if any("folds" in figures for result in results for figures in result.scores.values()):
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
                    f1 = [ours["per_class"].get(label, {}).get("f1") for label in labels]
                    rows.append([outcome.row.name, "ours", *f1])
                if theirs.get(split):
                    rows.append([outcome.row.name, "published", *map(theirs[split].get, labels)])
            yield Table(f"F1 of each {task} class on {split}", ["row", "", *labels], rows, digits=2)


def _spread(value: float, sd: float | None, digits: int) -> Shown:
    return Shown(value, f"{value:.{digits}f}" + ("" if sd is None else f" ± {sd:.{digits}f}"))


def _our_cell(figures: dict[str, Any] | None) -> Cell:
    if figures is None:
        return None
    return _spread(figures.get("fold_mean", figures["macro_f1"]), figures.get("fold_sd"), 3)


class PlannedFit(NamedTuple):
    key: str
    seed: int
    stored: bool
    cost: Cost | None
    rows: list[str]


@dataclass(frozen=True)
class DryRun(Report):
    suite: Suite
    fits: Sequence[PlannedFit]
    failures: Mapping[str, str]

    def data(self) -> dict[str, Any]:
        jobs: list[dict[str, Any]] = [
            {"key": fit.key, "rows": fit.rows, "seed": fit.seed, "stored": fit.stored}
            | (fit.cost._asdict() if fit.cost and not fit.stored else dict.fromkeys(Cost._fields))
            for fit in self.fits
        ]
        totals = {name: sum(job[name] or 0 for job in jobs) for name in ("seconds", "bytes")}
        totals["scratch_bytes"] = max((job["scratch_bytes"] or 0 for job in jobs), default=0)
        return {"suite": self.suite.name, "jobs": jobs, **totals, "failures": dict(self.failures)}

    def tables(self) -> list[Table]:
        data = self.data()
        rows = [
            [
                job["key"][:7],
                ", ".join(job["rows"]),
                job["seed"],
                "stored" if job["stored"] else job["seconds"] and duration(job["seconds"]),
                job["bytes"] and size(job["bytes"]),
            ]
            for job in data["jobs"]
        ]
        notes = [
            f"{sum(not fit.stored for fit in self.fits)} of {len(self.fits)} fits are to do: about "
            f"{duration(data['seconds'])} and {size(data['bytes'])}, with up to "
            f"{size(data['scratch_bytes'])} of checkpoints meanwhile.",
            "That is the training of all epochs, without prediction or frozen features.",
            *(f"{row} can't run: {error}" for row, error in self.failures.items()),
        ]
        columns = ["fit", "rows", "seed", "time", "disk"]
        return [Table(f"The jobs of {self.suite.name}", columns, rows, notes)]


@dataclass(frozen=True)
class SuiteList(Report):
    suites: Sequence[Suite]

    def data(self) -> list[dict[str, Any]]:
        return [suite.model_dump(mode="json") for suite in self.suites]

    def tables(self) -> list[Table]:
        rows: list[list[Cell]] = [[s.name, len(s.rows), s.description] for s in self.suites]
        return [Table("Suites", ["suite", "rows", "description"], rows)]
