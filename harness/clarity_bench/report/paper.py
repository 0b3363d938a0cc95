"""A paper's table: chosen systems as rows, and splits and tasks as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from string import ascii_lowercase
from typing import Any

from clarity_bench.report.render.latex_float import Heading, PrintedScore, results_table
from clarity_bench.report.render.tables import Bold, Cell, Table
from clarity_bench.report.view import Report

LEVEL = 0.05


@dataclass(frozen=True)
class TableScore:
    """One cell: the mean over a system's seeds, or a published figure."""

    name: str
    """That of its row."""
    system: str
    split: str
    task: str
    macro_f1: float
    signature: str | None = None
    sd: float | None = None
    runs: Sequence[str] = ()
    """An id for each seed."""
    difference: float | None = None
    """From the baseline."""
    p_value: float | None = None
    """Holm-corrected within the column."""
    published_digits: int | None = None
    source: str | None = None
    caveats: Sequence[str] = ()

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < LEVEL


@dataclass(frozen=True)
class PaperTable(Report):
    title = "Results"
    names: Sequence[str]
    scores: Sequence[TableScore]
    """Column after column."""
    baseline: str | None
    caption: str | None
    label: str
    digits: int
    wide: bool

    @cached_property
    def columns(self) -> dict[tuple[str, str], dict[str, TableScore]]:
        """By split and task, the score of each row that has one."""
        columns: dict[tuple[str, str], dict[str, TableScore]] = {}
        for score in self.scores:
            columns.setdefault((score.split, score.task), {})[score.name] = score
        return columns

    def data(self) -> dict[str, Any]:
        return {"baseline": self.baseline, "scores": list(map(asdict, self.scores))}

    def sheets(self) -> list[Table]:
        rows = [
            ["; ".join(cell) if isinstance(cell, list | tuple) else cell for cell in score.values()]
            for score in self.data()["scores"]
        ]
        return [Table(self.title, [each.name for each in fields(TableScore)], rows)]

    def tables(self) -> list[Table]:
        headings = [f"{h.group} {h.name}".strip() for h in self._headings()]
        rows: list[list[Cell]] = [[name, *map(_cell, printed)] for name, printed in self._rows()]
        notes = [*self._legend(), *self._provenance()]
        return [Table(self._lead().removesuffix("."), ["System", *headings], rows, notes)]

    def render(self, format: str = "terminal") -> str:
        if format != "latex":
            return super().render(format)
        caption, comments = [self._lead(), *self._legend()], list(self._provenance())
        rows = self._rows()
        return results_table(self._headings(), rows, caption, comments, self.label, self.wide)

    @cached_property
    def _splits(self) -> list[str]:
        return list(dict.fromkeys(split for split, _ in self.columns))

    @cached_property
    def _tasks(self) -> list[str]:
        return list(dict.fromkeys(task for _, task in self.columns))

    def _headings(self) -> list[Heading]:
        is_grouped = len(self._splits) > 1
        return [
            Heading(_heading(split) if is_grouped else "", _heading(task))
            for split, task in self.columns
        ]

    def _rows(self) -> list[tuple[str, list[PrintedScore | None]]]:
        columns = list(map(self._printed, self.columns.values()))
        return [(name, [column.get(name) for column in columns]) for name in self.names]

    def _printed(self, column: dict[str, TableScore]) -> dict[str, PrintedScore]:
        """Scores that are printed alike are the best alike."""
        means = {
            name: f"{score.macro_f1:.{min(self.digits, score.published_digits or self.digits)}f}"
            for name, score in column.items()
        }
        best = max(map(float, means.values())) if len(column) > 1 else None
        return {
            name: PrintedScore(
                means[name],
                "" if score.sd is None else f"{score.sd:.{self.digits}f}",
                self._marks_of(score),
                float(means[name]) == best,
            )
            for name, score in column.items()
        }

    def _marks_of(self, score: TableScore) -> str:
        letters = "".join(self._marks[note] for note in _notes(score))
        return f"*{letters}" if score.is_significant else letters

    @cached_property
    def _marks(self) -> dict[str, str]:
        """A letter for each note on single scores."""
        notes = dict.fromkeys(note for score in self.scores for note in _notes(score))
        return dict(zip(notes, ascii_lowercase * len(notes), strict=False))

    def _lead(self) -> str:
        lead = (self.caption or f"Macro-F1 on {' and '.join(self._splits)}").strip()
        return lead if lead.endswith((".", "?", "!")) else f"{lead}."

    def _legend(self) -> Iterator[str]:
        seeds = sorted({len(score.runs) for score in self.scores} - {0})
        if several := [count for count in seeds if count > 1]:
            counts = f"{several[0]} to {several[-1]}" if len(several) > 1 else several[0]
            others = "; our other scores are from single runs" if 1 in seeds else ""
            yield f"Mean ± standard deviation over {counts} seeds{others}."
        elif seeds:
            yield "Our scores are from single runs."
        if len(self.names) > 1:
            yield "The best in each column is in bold."
        if any(score.p_value is not None for score in self.scores):
            drawn = "answers and seeds" if several else "answers"
            is_found = any(score.is_significant for score in self.scores)
            finding = "* marks a difference" if is_found else "None of our scores differs"
            yield (
                f"{finding} from {self.baseline} with p < {LEVEL} (paired test over "
                f"{drawn}, Holm-corrected in each column)."
            )
        for note, mark in self._marks.items():
            yield f"({mark}) {note[0].upper()}{note[1:]}."

    def _provenance(self) -> Iterator[str]:
        for name in self.names:
            own = [score for score in self.scores if score.name == name]
            if runs := dict.fromkeys(run[:7] for score in own for run in score.runs):
                system = "" if own[0].system == name else f" is {own[0].system}"
                yield f"{name}{system}, from {', '.join(runs)}."
            for source in dict.fromkeys(score.source for score in own if score.source):
                yield f"{name}: {source}"
        yield from dict.fromkeys(score.signature for score in self.scores if score.signature)


def _notes(score: TableScore) -> Sequence[str]:
    return ["as published by its authors"] if score.source else score.caveats


def _heading(name: str) -> str:
    return name.upper() if name == "cv" else name[0].upper() + name[1:]


def _cell(score: PrintedScore | None) -> Cell:
    if score is None:
        return "-"
    deviation = score.deviation and f" ± {score.deviation}"
    letters = score.marks.lstrip("*")
    stars = score.marks.removesuffix(letters)
    text = score.mean + deviation + stars + (letters and f" ({', '.join(letters)})")
    return Bold(text) if score.is_best else text
