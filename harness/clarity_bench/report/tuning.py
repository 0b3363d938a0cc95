"""The trials of a search, and the command that runs its winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clarity_bench.base.errors import BenchError
from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.render.tables import Cell, Table
from clarity_bench.report.view import Report
from clarity_bench.store.record import Record
from clarity_bench.store.workspace import Workspace


class Trial(NamedTuple):
    phase: str
    values: dict[str, Any]
    score: float | None
    """The mean macro-F1 of the tasks, or None if the training diverged."""
    record: Record | None

    @property
    def run(self) -> str | None:
        return self.record.id if self.record else None


@dataclass(frozen=True)
class TuningReport(Report):
    trials: Sequence[Trial]
    workspace: Workspace

    @property
    def best(self) -> Trial:
        if scored := [trial for trial in self.trials if trial.record]:
            return max(scored, key=lambda trial: trial.score or 0)
        raise BenchError("Every trial diverged. Fix a lower rate with --set learning_rate=...")

    @property
    def command(self) -> str:
        assert self.best.record
        return self.best.record.command("dev", self.workspace)

    def data(self) -> dict[str, Any]:
        trials = [
            {"phase": each.phase, "settings": each.values, "score": each.score, "run": each.run}
            for each in self.trials
        ]
        best = trials[self.trials.index(self.best)]
        return {"trials": trials, "best": best, "command": self.command}

    def tables(self) -> list[Table]:
        rows: list[list[Cell]] = [
            [
                number,
                trial.phase,
                "diverged" if trial.score is None else trial.score,
                " ".join(f"{name}={as_typed(value)}" for name, value in trial.values.items()),
            ]
            for number, trial in enumerate(self.trials, 1)
        ]
        note = (
            f"Trial {self.trials.index(self.best) + 1} is best. Its score is optimistic, since it "
            "was chosen on the same rows. To run it:"
        )
        columns = ["trial", "phase", "macro-F1", "settings"]
        return [Table("Trials", columns, rows, [note, self.command])]
