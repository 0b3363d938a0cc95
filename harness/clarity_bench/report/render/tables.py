"""A table, and how each format shows it. In every format a cell's text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from clarity_bench.base.notices import printable
from clarity_bench.formats.delimited import inert


class Shown(NamedTuple):
    """A number with a text of its own. A page sorts it by the number."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


class Bold(str):
    """Text that stands out, in the formats that can show it."""

    is_bold = True


Cell = str | int | float | Shown | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: int = 3
    wide: Collection[str] = ()
    """Columns that a terminal and a printed page have no room for."""

    def without(self, names: Collection[str]) -> "Table":
        kept = [place for place, name in enumerate(self.columns) if name not in names]
        rows = [[row[place] for place in kept] for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in kept], rows=rows)

    def text(self, cell: Cell) -> str:
        if isinstance(cell, float):
            return f"{cell:.{self.digits}f}"
        text = "" if cell is None else one_line(str(cell))
        return Bold(text) if isinstance(cell, Bold) else text

    @property
    def cells(self) -> list[list[str]]:
        return [list(map(self.text, row)) for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, and so aligns right."""
        columns = range(len(self.columns))
        return [any(number(row[place]) is not None for row in self.rows) for place in columns]


def number(cell: Cell) -> float | None:
    if isinstance(cell, Shown):
        return cell.value
    return None if isinstance(cell, str) else cell


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def span(bounds: Sequence[float] | None) -> str | None:
    return None if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


CHANGE = re.compile(r"(?<=\S)\+(?=\w+=)")
"""The + before a changed setting in a run's name, where a line may break."""


def terminal(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    def styled(cell: str) -> Text:
        """A long name with changed settings breaks before each of them."""
        text = CHANGE.sub("\n+", cell) if len(cell) > 24 else cell
        return Text(text, style="bold" if isinstance(cell, Bold) else "")

    table = table.without(table.wide)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = table.cells
    for place, (name, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        is_short = max((len(row[place]) for row in cells), default=0) <= 16 and len(name) <= 12
        grid.add_column(
            Text(one_line(name)),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=is_short,
        )
    for row in cells:
        grid.add_row(*map(styled, row))
    console = Console()
    with console.capture() as capture:
        console.print(Text(one_line(table.title), style="bold"))
        if table.rows:
            console.print(grid)
        for note in table.notes:
            is_copied = note.startswith(("bench ", "bench:"))  # a command or a signature
            console.print(Text(printable(note), style="dim"), soft_wrap=is_copied)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        escaped = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))
        return f"**{escaped}**" if isinstance(text, Bold) else escaped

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
    "\N{MINUS SIGN}": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
}
# pdfLaTeX has Greek only in formulas. Unicode spells lambda without its b.
_LATEX |= {
    letter: f"$\\{name.title() if letter.isupper() else name}$"
    for letter in "ΓΔΘΛΞΠΣΦΨΩαβγδεζηθικλμνξπρστυφχψω"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}


def latex_text(text: str) -> str:
    """LaTeX that prints this text."""
    return one_line(text).translate(str.maketrans(_LATEX))


def latex(table: Table) -> str:
    table = table.without(table.wide)
    rows = [list(map(latex_text, row)) for row in (table.columns, *table.cells)]
    grid = _grid(table, rows, "latex_raw").split(r"\hline")
    rules = zip(grid, (r"\toprule", r"\midrule", r"\bottomrule", ""), strict=False)
    lines = [
        r"\begin{table*}\centering\footnotesize",
        rf"\caption{{{latex_text(table.title)}}}",
        "".join(part + rule for part, rule in rules) if table.rows else "",
        *(rf"\par\raggedright {latex_text(note)}" for note in table.notes),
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
        if isinstance(cell, str):
            return inert(one_line(cell))
        return str(cell) if isinstance(cell, Shown) else cell

    buffer = io.StringIO()
    rows = (map(guard, row) for row in (table.columns, *table.rows))
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue().removesuffix("\n")
