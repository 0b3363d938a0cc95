"""One leaderboard: the rows that share a benchmark, split, task, data and metric."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from string import ascii_lowercase

from clarity_bench.base.progress import duration
from clarity_bench.report.published import PublishedBoard
from clarity_bench.report.render.tables import Cell, Shown, Table, span
from clarity_bench.store.committed import Result


@dataclass(frozen=True)
class BoardRow:
    name: str
    kind: str
    """run, ensemble, imported, published, or annotator."""
    split: str
    task: str
    macro_f1: float
    rank: int | None = None
    """The place on this board, which is not the official one."""
    ci95: Sequence[float] | None = None
    seeds: int | None = None
    sd: float | None = None
    run: str | None = None
    committed: bool = False
    """Whether the run comes from leaderboards/, not from the user's store."""
    profile: str | None = None
    train_seconds: float | None = None
    hardware: str | None = None
    parameters: int | None = None
    official_rank: int | None = None
    method: str | None = None
    source: str | None = None
    digits: int = 3
    caveats: Sequence[str] = ()

    @property
    def short_id(self) -> str | None:
        return self.run and self.run[:7] + ("*" if self.committed else "")


def run_row(results: Sequence[Result], task: str) -> BoardRow:
    """One run, or the mean of the seeds of one configuration."""
    record, scores, folder = results[0]
    values = [result.scores[task]["macro_f1"] for result in results]
    precision = record.settings.get("precision", "fp32")
    suffix = "" if precision == "fp32" else f", in {precision}"  # which tells much about a time
    hardware = {fit["hardware"] + suffix for result in results for fit in result.record.fits}
    times = [result.record.train_seconds or 0.0 for result in results]
    return BoardRow(
        name=record.name,
        kind=record.kind,
        split=record.split,
        task=task,
        macro_f1=fmean(values),
        ci95=scores[task]["ci95"] if len(values) == 1 else None,
        seeds=len(values),
        sd=stdev(values) if len(values) > 1 else None,
        run=record.id,
        committed=folder is not None,
        profile=record.profile,
        method=record.blend.summary if record.blend else None,
        train_seconds=fmean(times) if record.fits else None,
        hardware=" and ".join(sorted(hardware)) or None,
        parameters=sum(fit.get("parameters", 0) for fit in record.fits) or None,
        caveats=list(dict.fromkeys(note for each in results for note in each.record.caveats)),
    )


def published_rows(board: PublishedBoard) -> list[BoardRow]:
    place = board.split, board.task
    rows = [
        BoardRow(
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
        rows.append(BoardRow(f"Annotator {number}", "annotator", *place, float(score)))
    return rows


def ranked(rows: Iterable[BoardRow]) -> list[BoardRow]:
    """Best first. Equal scores share a place, and annotators take none."""
    order = sorted(rows, key=lambda r: (r.kind == "annotator", -r.macro_f1, r.official_rank or 1e9))
    scores = [row.macro_f1 for row in order if row.kind != "annotator"]
    return [
        row if row.kind == "annotator" else replace(row, rank=scores.index(row.macro_f1) + 1)
        for row in order
    ]


def _time(seconds: float, mark: str) -> Shown:
    """It sorts by hardware first, since times on different hardware don't compare."""
    return Shown(ord(mark) * 1e9 + seconds, f"{duration(seconds)} ({mark})")


def _millions(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count < 1e7 else f"{count / 1e6:.0f}M"


@dataclass(frozen=True)
class Board:
    benchmark: str
    split: str
    task: str
    signature: str | None
    rows: Sequence[BoardRow]
    notes: Sequence[str] = ()

    @property
    def title(self) -> str:
        return f"{self.benchmark} {self.split}: macro-F1 for {self.task}"

    def table(self) -> Table:
        sources = list(dict.fromkeys(row.source for row in self.rows if row.source))
        machines = list(dict.fromkeys(row.hardware for row in self.rows if row.hardware))
        marks = dict(zip(machines, ascii_lowercase * len(machines), strict=False))
        columns = ["#", "system", "F1", "95% interval", "training", "size", "official", "from"]
        columns.append("method")
        rows: list[list[Cell]] = [
            [
                row.rank,
                row.name,
                Shown(row.macro_f1, f"{row.macro_f1:.{row.digits}f}"),
                span(row.ci95) if row.sd is None else f"± {row.sd:.3f}, {row.seeds} seeds",
                row.hardware and _time(row.train_seconds or 0, marks[row.hardware]),
                row.parameters and Shown(row.parameters, _millions(row.parameters)),
                row.official_rank,
                f"[{sources.index(row.source) + 1}]" if row.source else row.short_id,
                row.method,
            ]
            for row in self.rows
        ]
        empty = [name for n, name in enumerate(columns) if all(row[n] is None for row in rows)]
        notes = list(self.notes)
        for caveat in dict.fromkeys(caveat for row in self.rows for caveat in row.caveats):
            names = [row.name for row in self.rows if caveat in row.caveats]
            subject = "All scores are" if len(names) == len(self.rows) else f"{', '.join(names)}:"
            notes.append(f"{subject} {caveat}.")
        if any(row.committed for row in self.rows):
            notes.append("* A run from leaderboards/.")
        notes += [f"({mark}) {machine}" for machine, mark in marks.items()]
        if len(machines) > 1:
            notes.append("Times on different hardware can't be compared.")
        notes += [f"[{number}] {source}" for number, source in enumerate(sources, 1)]
        if self.signature:
            notes.append(self.signature)
        return Table(self.title, columns, rows, notes, wide=["method"]).without(empty)
