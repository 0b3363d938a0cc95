"""One leaderboard: the rows that share a benchmark, split, task, data and metric."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from string import ascii_lowercase
from typing import Any, NamedTuple

from clarity_bench.progress import duration
from clarity_bench.report.published import PublishedBoard
from clarity_bench.report.tables import Cell, Table, span
from clarity_bench.runs.record import Record


class Result(NamedTuple):
    """A run as a board sees it."""

    record: Record
    scores: dict[str, dict[str, Any]]
    """For each task, at least `macro_f1`, `ci95` and `signature`."""


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    """run, imported, published, or annotator."""
    split: str
    task: str
    macro_f1: float
    rank: int | None = None
    """The place on this board, which is not the official one."""
    ci95: Sequence[float] | None = None
    seeds: int | None = None
    sd: float | None = None
    run: str | None = None
    profile: str | None = None
    train_seconds: float | None = None
    hardware: str | None = None
    parameters: int | None = None
    official_rank: int | None = None
    method: str | None = None
    source: str | None = None
    digits: int = 3


def run_row(results: Sequence[Result], task: str) -> Row:
    """One run, or the mean of the seeds of one configuration."""
    record, scores = results[0]
    values = [result.scores[task]["macro_f1"] for result in results]
    hardware = {fit["hardware"] for result in results for fit in result.record.fits}
    times = [result.record.train_seconds or 0.0 for result in results]
    return Row(
        name=record.name,
        kind=record.kind,
        split=record.split,
        task=task,
        macro_f1=fmean(values),
        ci95=scores[task]["ci95"] if len(values) == 1 else None,
        seeds=len(values),
        sd=stdev(values) if len(values) > 1 else None,
        run=record.id,
        profile=record.profile,
        train_seconds=fmean(times) if record.fits else None,
        hardware=" and ".join(sorted(hardware)) or None,
        parameters=sum(fit.get("parameters", 0) for fit in record.fits) or None,
    )


def published_rows(board: PublishedBoard) -> list[Row]:
    place = board.split, board.task
    rows = [
        Row(
            row.name,
            "published",
            *place,
            float(row.macro_f1),
            official_rank=row.official_rank,
            method=row.method,
            source=row.source,
            digits=len(str(row.macro_f1).partition(".")[2]),
        )
        for row in board.rows
    ]
    for number, score in enumerate(board.annotators, 1):
        rows.append(Row(f"Annotator {number}", "annotator", *place, float(score)))
    return rows


def ranked(rows: Iterable[Row]) -> list[Row]:
    """Best first. Equal scores share a place, and annotators take none."""
    order = sorted(rows, key=lambda r: (r.kind == "annotator", -r.macro_f1, r.official_rank or 1e9))
    scores = [row.macro_f1 for row in order if row.kind != "annotator"]
    return [
        row if row.kind == "annotator" else replace(row, rank=scores.index(row.macro_f1) + 1)
        for row in order
    ]


@dataclass(frozen=True)
class Board:
    benchmark: str
    split: str
    task: str
    signature: str | None
    rows: Sequence[Row]
    notes: Sequence[str] = field(default=())

    def table(self) -> Table:
        sources = list(dict.fromkeys(row.source for row in self.rows if row.source))
        machines = list(dict.fromkeys(row.hardware for row in self.rows if row.hardware))
        marks = dict(zip(machines, ascii_lowercase * len(machines), strict=False))
        columns = ["#", "system", "F1", "95% interval", "training", "size", "official", "from"]
        rows: list[list[Cell]] = [
            [
                row.rank,
                row.name,
                f"{row.macro_f1:.{row.digits}f}",
                span(row.ci95) if row.sd is None else f"± {row.sd:.3f}, {row.seeds} seeds",
                row.hardware and f"{duration(row.train_seconds or 0)} ({marks[row.hardware]})",
                row.parameters and f"{row.parameters / 1e6:.{int(row.parameters < 1e7)}f}M",
                row.official_rank,
                f"[{sources.index(row.source) + 1}]" if row.source else row.run and row.run[:7],
            ]
            for row in self.rows
        ]
        used = [n for n in range(len(columns)) if any(row[n] is not None for row in rows)]
        notes = [
            *self.notes,
            *(f"({mark}) {machine}" for machine, mark in marks.items()),
            *["Times on different hardware can't be compared."] * (len(machines) > 1),
            *(f"[{number}] {source}" for number, source in enumerate(sources, 1)),
            *filter(None, [self.signature]),
        ]
        title = f"{self.benchmark} {self.split}: macro-F1 for {self.task}"
        return Table(title, [columns[n] for n in used], [[r[n] for n in used] for r in rows], notes)
