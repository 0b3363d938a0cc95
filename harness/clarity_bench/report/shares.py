"""Each group's share of each label. Groups are in the order of the alphabet, never of a share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clarity_bench.report.render.tables import Cell, Shown, Table
from clarity_bench.report.view import Report
from clarity_bench.runs.sampling import Groups, GroupShares


def percent(share: float) -> Shown:
    return Shown(share, f"{share:.0%}")


@dataclass(frozen=True)
class SharesReport(Report):
    by: str | None
    groups: Groups
    shares: Sequence[GroupShares]

    @property
    def is_corrected(self) -> bool:
        return any(group.corrected for group in self.shares)

    @property
    def heading(self) -> str:
        whose = "Corrected shares" if self.is_corrected else "The model's shares"
        return f"{whose} by {self.by}" if self.by else whose

    @property
    def notes(self) -> list[str]:
        if not self.is_corrected:
            return [
                "These count the model's labels. Its errors differ from group to group, so they "
                "don't show who answers more clearly. To correct them, label a random sample "
                "(`--sample to-label.xlsx`)."
            ]
        notes = [
            "Each share estimates what you would find by labelling every row of the group, and "
            "its interval holds that 19 times in 20. Where two intervals overlap much, the sample "
            "can't tell the groups apart."
        ]
        if not all(group.corrected for group in self.shares):
            notes.append("A group of which you labelled no row has only the model's shares.")
        return notes

    def tables(self) -> list[Table]:
        """A group's name and sizes stand only in its first row."""
        (table,), count = self.sheets(), len(self.groups.task.labels)
        start = table.columns.index("label")
        rows = [
            [*[None] * start, *row[start:]] if place % count else row
            for place, row in enumerate(table.rows)
        ]
        return [replace(table, rows=rows)]

    def sheets(self) -> list[Table]:
        rows: list[list[Cell]] = []
        for group in self.data():
            for label, each in group["shares"].items():
                interval = each["interval"] and "{:.0%} to {:.0%}".format(*each["interval"])
                share = None if each["share"] is None else percent(each["share"])
                counts = group["rows"], group["labelled"]
                rows.append(
                    [group["group"], *counts, label, percent(each["model"]), share, interval]
                )
        columns = ["group", "rows", "labelled", "label", "model's", "corrected", "95% interval"]
        table = Table(self.heading, columns, rows, self.notes)
        unknown = [] if self.is_corrected else ["labelled", "corrected", "95% interval"]
        return [table.without(unknown)]

    def data(self) -> list[dict[str, Any]]:
        return [
            {
                "group": name,
                "rows": rows,
                "labelled": labelled,
                "shares": {
                    label: {
                        "model": predicted[place],
                        "share": corrected and float(corrected.estimate[place]),
                        "interval": corrected and [float(end[place]) for end in corrected[1:]],
                    }
                    for place, label in enumerate(self.groups.task.labels)
                },
            }
            for name, rows, predicted, labelled, corrected in self.shares
        ]
