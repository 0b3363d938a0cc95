"""One leaderboard: the rows that share a benchmark, split, task, data and metric."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import inf
from statistics import fmean, stdev
from string import ascii_lowercase

from clarity_bench.base.progress import duration
from clarity_bench.report.published import PublishedBoard, source_links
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
    """On an official ranking, the official rank. On any other board, the place there."""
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
    ablation_of: str | None = None
    """The name of the row that it is folded under."""
    digits: int = 3
    caveats: Sequence[str] = ()

    @property
    def origin(self) -> str:
        if self.run is None:
            return self.kind
        return "committed" if self.committed else "yours"

    @property
    def links(self) -> dict[str, str]:
        return source_links(self.source or "")

    @property
    def score(self) -> Shown:
        return Shown(self.macro_f1, f"{self.macro_f1:.{self.digits}f}")

    @property
    def spread(self) -> str | None:
        return span(self.ci95) if self.sd is None else f"± {self.sd:.3f}, {self.seeds} seeds"

    @property
    def bounds(self) -> Sequence[float] | None:
        """The ends of its spread."""
        return self.ci95 if self.sd is None else (self.macro_f1 - self.sd, self.macro_f1 + self.sd)

    @property
    def size(self) -> Shown | None:
        if not self.parameters:
            return None
        return Shown(self.parameters, f"{self.parameters / 1e6:.{int(self.parameters < 1e7)}f}M")

    def training(self, marks: Mapping[str, str]) -> Shown | None:
        """It sorts by hardware first, since times on different hardware don't compare."""
        if self.hardware is None:
            return None
        seconds, mark = self.train_seconds or 0, marks[self.hardware]
        text = duration(seconds) + (f" ({mark})" if len(marks) > 1 else "")
        return Shown(ord(mark) * 1e9 + seconds, text)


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
    """Best first. Equal scores share a place, and annotators and folded ablations take none."""
    order = sorted(rows, key=lambda row: (row.kind == "annotator", -row.macro_f1))
    if any(row.official_rank for row in order):
        return _officially_ranked(order)
    scores = [row.macro_f1 for row in order if _competes(row)]
    return [replace(r, rank=scores.index(r.macro_f1) + 1) if _competes(r) else r for r in order]


def _competes(row: BoardRow) -> bool:
    return row.kind != "annotator" and row.ablation_of is None


def _officially_ranked(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """In the official order, even where a figure with more digits is higher than the one above."""
    official = sorted((row.official_rank, row.macro_f1) for row in rows if row.official_rank)
    ranks, scores = zip(*official, strict=True)
    level = dict(zip(ranks, accumulate(scores, min), strict=True))
    order = sorted(
        rows,
        key=lambda row: (-level.get(row.official_rank, row.macro_f1), row.official_rank or inf),
    )
    return [replace(row, rank=row.official_rank) for row in order]


def split_in_words(split: str) -> str:
    return "cross-validation" if split == "cv" else split


@dataclass(frozen=True)
class Board:
    benchmark: str
    split: str
    task: str
    signature: str | None
    rows: Sequence[BoardRow]
    notes: Sequence[str] = ()
    qualifiers: Sequence[str] = ()
    """What tells it from the usual board of its split and task."""

    @property
    def is_official(self) -> bool:
        return any(row.official_rank for row in self.rows)

    @property
    def title(self) -> str:
        where = f" on the {self.split} set"
        if self.is_official:
            where = f": the official {self.split} ranking"
        elif self.split == "cv":
            where = " in cross-validation"
        aside = f" ({'; '.join(self.qualifiers)})" if self.qualifiers else ""
        return f"{self.task[:1].upper()}{self.task[1:]}{where}{aside}"

    @property
    def shown(self) -> list[BoardRow]:
        """All but the folded ablations."""
        return [row for row in self.rows if row.ablation_of is None]

    def ablations(self, row: BoardRow) -> list[BoardRow]:
        """Where your run and a committed one share a name, each keeps its own ablations."""
        rivals = {each.committed for each in self.shown if each.name == row.name} - {row.committed}
        return [r for r in self.rows if r.ablation_of == row.name and r.committed not in rivals]

    def table(self) -> Table:
        shown = self.shown
        marks = hardware_marks(shown)
        sources = list(dict.fromkeys(row.source for row in shown if row.source))
        namesakes = Counter(row.name for row in shown)

        def source(row: BoardRow) -> str:
            if row.source:
                return f"{row.origin} [{sources.index(row.source) + 1}]"
            needs_id = row.run and (not row.committed or namesakes[row.name] > 1)
            return f"{row.origin} {str(row.run)[:7]}" if needs_id else row.origin

        columns: dict[str, list[Cell]] = {
            "rank" if self.is_official else "#": [row.rank for row in shown],
            "system": [row.name for row in shown],
            "macro-F1": [row.score for row in shown],
            "95% interval": [row.spread for row in shown],
            "training": [row.training(marks) for row in shown],
            "size": [row.size for row in shown],
            "source": list(map(source, shown)),
            "method": [row.method for row in shown],
        }
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        notes = self.remarks(shown)
        if folded := len(self.rows) - len(shown):
            notes.append(f"Ablations left out: {folded}. `bench compare --ablations` shows them.")
        notes += [f"[{number}] {source}" for number, source in enumerate(sources, 1)]
        if self.signature:
            notes.append(self.signature)
        rows = list(zip(*columns.values(), strict=True))
        return Table(self.title, list(columns), rows, notes, wide=["size", "method"])

    def remarks(self, rows: Sequence[BoardRow]) -> list[str]:
        """The board's notes, then the caveats and the hardware of these rows."""
        notes = list(self.notes)
        for caveat in dict.fromkeys(caveat for row in rows for caveat in row.caveats):
            names = [row.name for row in rows if caveat in row.caveats]
            subject = "All scores are" if len(names) == len(rows) else f"{', '.join(names)}:"
            notes.append(f"{subject} {caveat}.")
        marks = hardware_marks(rows)
        if len(marks) > 1:
            machines = "; ".join(f"({mark}) {machine}" for machine, mark in marks.items())
            notes.append(f"Times on different hardware can't be compared: {machines}.")
        elif marks:
            notes.append(f"Trained on {next(iter(marks))}.")
        if marks:
            notes.append("Times and sizes leave out frozen models, whose features are cached.")
        return notes


def hardware_marks(rows: Sequence[BoardRow]) -> dict[str, str]:
    """A letter for each machine."""
    machines = list(dict.fromkeys(row.hardware for row in rows if row.hardware))
    return dict(zip(machines, ascii_lowercase * len(machines), strict=False))
