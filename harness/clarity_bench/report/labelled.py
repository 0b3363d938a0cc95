"""What a system made of a user's own file, for a reader who knows no machine learning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import PurePath
from typing import Any, NamedTuple

from clarity_bench.data.declaration import Task
from clarity_bench.data.documents import Document
from clarity_bench.report.boards import split_in_words
from clarity_bench.report.pairing import cells_by_column, pairing_notes, pairing_table
from clarity_bench.report.render.tables import Table
from clarity_bench.report.shares import SharesReport
from clarity_bench.report.view import Report
from clarity_bench.runs.fitted import Description
from clarity_bench.runs.labelling import Labelled, Tally
from clarity_bench.runs.reliability import Band, Reliability

TRUSTED_SHARE, TRUSTED_ROWS = 0.6, 20
"""A label is to be checked unless this share of at least this many like it were right."""
MOST_LISTED = 2000
"""The rows on the page."""
SOURCES = {
    "cv": "the training data, each labelled by a fit that hadn't seen it (cross-validation)",
    "validation": "the training data, which were held out for validation",
    "dev": "the development split",
}


class ListedExchange(NamedTuple):
    items: list[Labelled]
    """The sub-questions of one turn."""
    speaker: str
    group: str


@dataclass(frozen=True)
class LabelledReport(Report):
    document: Document
    system: Description
    task: Task
    """The one that the counts and the shares are of."""
    tally: Tally
    items: Sequence[Labelled]
    """Every row, unless they were only streamed to a sheet."""
    reliability: Reliability | None
    shares: SharesReport | None
    usage: Mapping[str, int]
    lists_items: bool
    """Whether the tables show each row, because no file got them."""

    def band(self, item: Labelled, task: str) -> Band | None:
        verdict = item.verdicts[task]
        if self.reliability is None or verdict.label is None:
            return None
        return self.reliability.band(task, verdict.label, verdict.confidence)

    def doubt(self, item: Labelled) -> str | None:
        """Why to check the row by eye, if there is a reason."""
        if item.note:
            return item.note
        if self.reliability is None:
            is_sure = (item.verdicts[self.task.name].confidence or 0) >= TRUSTED_SHARE
            return None if is_sure else "the model isn't sure"
        band = self.band(item, self.task.name)
        if band is None or band.rows < TRUSTED_ROWS:
            return "too few labels like this one have been tested"
        is_trusted = band.right >= TRUSTED_SHARE * band.rows
        return None if is_trusted else "labels like this one are often wrong"

    @property
    def doubted(self) -> int:
        """How many of the rows on the page are to be checked."""
        return sum(bool(self.doubt(item)) for item in self.items[:MOST_LISTED])

    @property
    def counts(self) -> dict[str, int]:
        return {label: self.tally.labels[self.task.name, label] for label in self.task.labels}

    @property
    def trust(self) -> str:
        """How good the labels were on held-out rows, and which rows those are."""
        if self.reliability is None:
            return (
                f"How often {self.system.name} is right is unknown: no run of it on held-out "
                "rows is at hand."
            )
        run, task = self.reliability.run, self.task.name
        record = run.record
        caveats = "".join(f" That is {caveat}." for caveat in record.caveats)
        return (
            f"On {len(run.items.ids):,} questions that it hadn't learned from, "
            f"{run.scores[task].accuracy:.0%} of its {task} labels were right. They come from the "
            f"{split_in_words(record.split)} set of the {record.benchmark} benchmark.{caveats}"
        )

    @property
    def notes(self) -> list[str]:
        tally = self.tally
        notes = [*pairing_notes(self.document), *tally.reading.notes]
        if empty := tally.rows - tally.read.total():
            notes.append(f"Without a label, as the question or the answer is empty: {empty:,}.")
        if missed := tally.labels[self.task.name, None]:
            notes.append(f"Without a label, as the system gave no valid one: {missed:,}.")
        return notes

    def tables(self) -> list[Table]:
        tables = [self._listing()] if self.lists_items else []
        summary = Table(self.headline, [], [], self._remarks)
        return [*tables, summary, *(self.shares.tables() if self.shares else [])]

    def sheets(self) -> list[Table]:
        if self.shares:
            return self.shares.sheets()
        return [Table(self.headline, [self.task.name, "rows"], list(self.counts.items()))]

    def _listing(self) -> Table:
        table = pairing_table(self.document, [item.entry for item in self.items])
        rows = [
            [*row, f"{item.verdicts[self.task.name].label or ''}{' *' if self.doubt(item) else ''}"]
            for row, item in zip(table.rows, self.items, strict=True)
        ]
        notes = ["* Check it by eye. -o report.html tells why."]
        return replace(table, columns=[*table.columns, self.task.name], rows=rows, notes=notes)

    @property
    def headline(self) -> str:
        counts = ", ".join(f"{count:,} {label}" for label, count in self.counts.items() if count)
        used = "".join(f"; {count:,} {what}" for what, count in self.usage.items())
        return f"{self.system.name} labelled {self.tally.rows:,} rows ({counts or 'none'}){used}."

    @property
    def summary(self) -> str:
        return "\n".join([self.headline, *self._remarks])

    @property
    def _remarks(self) -> list[str]:
        """Held-out runs take a while to read, so a streamed sheet goes without."""
        return [*self.notes, self.trust] if self.items else self.notes

    def data(self) -> dict[str, Any]:
        run = self.reliability.run if self.reliability else None
        return {
            "system": self.system.name,
            "task": self.task.name,
            "rows": self.tally.rows,
            "counts": self.counts,
            "reading": self.tally.reading.model_dump(),
            "usage": self.usage,
            "held_out": run
            and {"run": run.id, "split": run.record.split, "rows": len(run.items.ids)},
            "shares": self.shares.data() if self.shares else None,
            "items": list(map(self._item_data, self.items)),
        }

    def _item_data(self, item: Labelled) -> dict[str, Any]:
        bands = {task: self.band(item, task) for task in item.verdicts}
        return {
            "line": item.entry.row.line,
            "cells": cells_by_column(self.document, item.entry),
            "labels": {
                task: verdict._asdict() | {"held_out": (band := bands[task]) and band._asdict()}
                for task, verdict in item.verdicts.items()
            },
            "read": item.read,
            "check": self.doubt(item),
        }

    def exchanges(self) -> list[ListedExchange]:
        """The rows for the page. Neighbours with one turn and one answer stand together."""

        def exchange_of(item: Labelled) -> tuple[str, ...]:
            speaker = cells_by_column(self.document, item.entry).get("speaker", "")
            group = self.shares.groups.name_of(item) if self.shares else speaker
            return speaker, group, *item.entry.example[1:]

        neighbours = groupby(self.items[:MOST_LISTED], exchange_of)
        return [ListedExchange(list(items), *key[:2]) for key, items in neighbours]

    def render(self, format: str = "terminal") -> str:
        if format != "html":
            return super().render(format)
        from clarity_bench.report.render.page import render_template

        return render_template(
            "predict.html",
            title=f"Were the questions answered? {PurePath(self.document.name).name}",
            report=self,
            file=PurePath(self.document.name).name,
            sources=SOURCES,
            most_listed=MOST_LISTED,
            trusted_share=TRUSTED_SHARE,
            trusted_rows=TRUSTED_ROWS,
        )
