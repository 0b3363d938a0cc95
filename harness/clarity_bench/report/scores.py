"""The scores of one run, and of several seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from clarity_bench.base.progress import duration, size
from clarity_bench.report.render.tables import Cell, Table, span
from clarity_bench.report.view import Report
from clarity_bench.store.run import Run


@dataclass(frozen=True)
class RunReport(Report):
    run: Run
    stored: bool = True
    by_class: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a file of predictions, the column that was scored for each task."""

    def data(self) -> dict[str, Any]:
        run, record = self.run, self.run.record
        return {
            "run": run.id if self.stored else None,
            "name": run.name,
            "system": record.system,
            "profile": record.profile,
            "repeat": record.repeat,
            "benchmark": record.benchmark,
            "split": record.split,
            "items": len(run.items.ids),
            "cached": run.cached,
            "signature": run.signature(),
            "columns": dict(self.columns),
            "reading": record.reading and record.reading.model_dump(),
            "usage": record.usage,
            "caveats": record.caveats,
            "scores": {task: run.figures(task) for task in run.scores},
        }

    def tables(self) -> list[Table]:
        tables = [self.overview(), *map(self._classes, self.run.scores if self.by_class else ())]
        folds = {task: self.run.fold_scores(task) for task in self.run.scores}
        if any(folds.values()):
            tables.append(spread_table("Macro-F1 of each fold", "fold", folds))
        return tables

    def sheets(self) -> list[Table]:
        rows: list[list[Cell]] = [[task, column] for task, column in self.columns.items()]
        scored = [Table("Columns scored", ["task", "column scored"], rows)] if rows else []
        return self.tables() + scored + caveat_sheets(self.run)

    def overview(self) -> Table:
        run, record = self.run, self.run.record
        scores = dict(run.scores)
        scores |= {f"{t}, any annotator (unofficial)": s for t, s in run.unofficial_scores.items()}
        rows: list[list[Cell]] = [
            [name, score.macro_f1, span(score.ci95), score.accuracy]
            for name, score in sorted(scores.items())
        ]
        notes = [f"This score is {caveat}." for caveat in record.caveats]
        notes += [f"Column scored for {task}: {name}" for task, name in self.columns.items()]
        if unscored := [task for task in record.labels if task not in run.scores]:
            notes.append(f"{record.split} has no gold for {' or '.join(unscored)}, so no score.")
            if not record.limit:
                notes.append(f"To submit: bench export {run.id} --task {unscored[0]} -o FILE.zip")
        if (seconds := record.train_seconds) is not None:
            peaks = [record.peak_memory, *(fit["peak_memory"] for fit in record.fits)]
            peak = max(filter(None, peaks), default=0)
            memory = f", in {size(peak)} of memory" if peak else ""
            notes.append(
                f"Trained for {duration(seconds)} on {record.fits[0]['hardware']}{memory}."
            )
        notes += record.reading.notes if record.reading else []
        if record.usage:
            notes.append(
                f"Usage: {', '.join(f'{n:,} {what}' for what, n in record.usage.items())}."
            )
        if self.stored:
            source = ", from the store" if run.cached else ""
            notes.append(f"Run {run.id}{', committed in leaderboards/' if run.folder else source}.")
        notes += map(run.signature, run.scores)
        title = f"{run.name} on {record.benchmark} {record.split}, {len(run.items.ids)} items"
        return Table(title, ["task", "macro-F1", "95% interval", "accuracy"], rows, notes, digits=6)

    def _classes(self, task: str) -> Table:
        classes = self.run.scores[task].per_class
        absent = any(not each.support for each in classes.values())
        return Table(
            f"{task} by class",
            ["class", "precision", "recall", "F1", "items"],
            [[label, *each] for label, each in classes.items()],
            ["A class with no items in the gold is left out of macro-F1."] if absent else [],
        )


def caveat_sheets(run: Run) -> list[Table]:
    """CSV has no notes, so any caveats get a table."""
    rows = [[caveat] for caveat in run.record.caveats]
    return [Table("Caveats", ["caveat"], rows)] if rows else []


def spread_table(title: str, unit: str, scores: dict[str, list[float]]) -> Table:
    """A row for each fold or seed, then their mean and sample deviation."""
    each = enumerate(zip(*scores.values(), strict=True), 1)
    rows: list[list[Cell]] = [[str(number), *values] for number, values in each]
    rows += [["mean", *map(fmean, scores.values())], ["deviation", *map(stdev, scores.values())]]
    return Table(title, [unit, *scores], rows)


@dataclass(frozen=True)
class SeedsReport(Report):
    """Independent runs of one configuration."""

    runs: Sequence[Run]

    def _scores(self) -> dict[str, list[float]]:
        return {t: [run.scores[t].macro_f1 for run in self.runs] for t in self.runs[0].scores}

    def data(self) -> dict[str, Any]:
        """The first run's object, with the others' scores under `seeds`."""
        spread = {
            task: {"macro_f1": values, "mean": fmean(values), "sd": stdev(values)}
            for task, values in self._scores().items()
        }
        return RunReport(self.runs[0]).data() | {
            "cached": all(run.cached for run in self.runs),
            "seeds": {"runs": [run.id for run in self.runs], "scores": spread},
        }

    def tables(self) -> list[Table]:
        title = f"{self.runs[0].name}: macro-F1 of {len(self.runs)} seeds"
        spread = [spread_table(title, "run", scores)] if (scores := self._scores()) else []
        return [*(RunReport(run).overview() for run in self.runs), *spread]

    def sheets(self) -> list[Table]:
        return self.tables() + caveat_sheets(self.runs[0])
