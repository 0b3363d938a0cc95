"""The labels of one question and its answer."""

from dataclasses import dataclass
from typing import Any

from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report


@dataclass(frozen=True)
class OnePair(Report):
    system: str
    labels: dict[str, dict[str, Any]]
    """As `Fitted.label` gives them."""

    def data(self) -> object:
        return self.labels

    def tables(self) -> list[Table]:
        rows = [
            [task, each["label"] or "none", (each["probabilities"] or {}).get(each["label"])]
            for task, each in self.labels.items()
        ]
        note = next(iter(self.labels.values()))["note"]
        notes = [f"{note.capitalize()}."] if note else []
        return [Table(self.system, ["task", "label", "probability"], rows, notes)]
