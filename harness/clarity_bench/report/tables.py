"""A table, and how each format shows it. In every format a cell's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from clarity_bench.progress import printable

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: int = 3

    def text(self, cell: Cell) -> str:
        if isinstance(cell, float):
            return f"{cell:.{self.digits}f}"
        return "" if cell is None else one_line(str(cell))

    @property
    def cells(self) -> list[list[str]]:
        return [list(map(self.text, row)) for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, and so aligns right."""
        columns = range(len(self.columns))
        return [any(isinstance(row[place], int | float) for row in self.rows) for place in columns]


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def span(bounds: Sequence[float] | None) -> str | None:
    return None if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def terminal(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = table.cells
    for place, (name, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        is_short = max((len(row[place]) for row in cells), default=0) <= 16 and len(name) <= 10
        justify = "right" if numeric else "left"
        grid.add_column(Text(one_line(name)), justify=justify, overflow="fold", no_wrap=is_short)  # type: ignore[arg-type]
    for row in cells:
        grid.add_row(*map(Text, row))
    console = Console()
    with console.capture() as capture:
        console.print(Text(one_line(table.title), style="bold"))
        if table.rows:
            console.print(grid)
        for note in table.notes:
            # A signature stays on one line, so that it can be copied.
            console.print(Text(one_line(note), style="dim"), soft_wrap=" " not in note)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))

    grid = _grid(table, [list(map(escape, row)) for row in (table.columns, *table.cells)], "pipe")
    notes = "\n".join(f"- {escape(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [f"## {escape(table.title)}", grid, notes]))


_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, a bare [ or * would be its argument
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        return one_line(text).translate(str.maketrans(_LATEX))

    rows = [list(map(escape, row)) for row in (table.columns, *table.cells)]
    grid = _grid(table, rows, "latex_raw").split(r"\hline")
    rules = zip(grid, (r"\toprule", r"\midrule", r"\bottomrule", ""), strict=False)
    lines = [
        r"\begin{table*}\centering\footnotesize",
        rf"\caption{{{escape(table.title)}}}",
        "".join(part + rule for part, rule in rules) if table.rows else "",
        *(rf"\par\raggedright {escape(note)}" for note in table.notes),
        r"\end{table*}",
    ]
    return "\n".join(filter(None, lines))


def _grid(table: Table, rows: list[list[str]], style: str) -> str:
    from tabulate import tabulate

    if not table.rows:
        return ""
    align = ["right" if numeric else "left" for numeric in table.numeric]
    return tabulate(rows[1:], rows[0], style, colalign=align, disable_numparse=True)


def spreadsheet(table: Table) -> str:
    def guard(cell: Cell) -> Cell:
        """A spreadsheet would run text that starts like a formula."""
        return re.sub(r"^[=+\-@]", r"'\g<0>", one_line(cell)) if isinstance(cell, str) else cell

    buffer = io.StringIO()
    rows = (map(guard, row) for row in (table.columns, *table.rows))
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue().removesuffix("\n")
