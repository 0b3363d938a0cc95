"""Rows of cells under a header, whatever kind of file they come from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from clarity_bench.base.errors import BenchError
from clarity_bench.formats import limits
from clarity_bench.formats.names import normalise_name

HEAD = 50
"""The rows in which the separator and the header are looked for."""


class SheetRow(NamedTuple):
    line: int
    cells: list[str]
    values: Sequence[object] | None = None
    """The cells as the file has them, such as numbers and dates, if that isn't `cells`."""

    @classmethod
    def of(cls, line: int, values: Sequence[object]) -> "SheetRow":
        return cls(line, list(map(as_text, values)), values)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Layout(NamedTuple):
    """How a file looks, so that a copy of it can look the same."""

    suffix: str = ".csv"
    """The usual ending of its format."""
    separator: str = ","
    newline: str = "\n"
    for_excel: bool = False
    """Excel reads a CSV file as UTF-8 only if it starts with a byte order mark."""
    titles: Sequence[Sequence[object]] = ()
    """The rows above the header, empty ones too."""
    schema: Any = None
    """The types of a Parquet file's columns."""


class SheetStream(NamedTuple):
    header: list[str]
    """Empty while it is still among the rows."""
    rows: Iterator[SheetRow]
    layout: Layout


class Sheet(NamedTuple):
    header: list[str]
    rows: list[SheetRow]

    @property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def column(self, place: int) -> list[str]:
        return [row.cell(place) for row in self.rows]


def as_text(value: object) -> str:
    return "" if value is None else str(value)


def within_limits(rows: Iterable[SheetRow], name: str) -> Iterator[SheetRow]:
    for row in rows:
        if len(row.cells) > limits.COLUMNS.most:
            raise limits.COLUMNS.exceeded(name, row.line)
        if max(map(len, row.cells), default=0) > limits.CELL.most:
            raise limits.CELL.exceeded(name, row.line)
        yield row


def filled(rows: Iterable[SheetRow], name: str) -> Iterator[SheetRow]:
    """Without the empty rows, which in a sheet are only spacing."""
    last = 0
    for row in rows:
        if any(map(str.strip, row.cells)):
            last = row.line
            yield row
        else:
            limits.EMPTY_ROWS.check(row.line - last, name, last + 1)


def hold(rows: Iterable[SheetRow], name: str, most: limits.Limit = limits.ROWS) -> list[SheetRow]:
    """All the rows, as long as they are few enough to keep in memory."""
    held, cells, characters = [], 0, 0
    for row in rows:
        held.append(row)
        cells += len(row.cells)
        characters += sum(map(len, row.cells))
        most.check(len(held), name)
        limits.CELLS.check(cells, name)
        limits.CHARACTERS.check(characters, name)
    return held


def find_column(header: Sequence[str], choices: Sequence[str], name: str) -> int | None:
    """The place of the first of these names that the header has, in any case or spacing."""
    names = list(map(normalise_name, header))
    for choice in choices:
        if names.count(normalise_name(choice)) > 1:
            raise BenchError(f"{name} has two columns called {choice!r}. Remove one.")
        if normalise_name(choice) in names:
            return names.index(normalise_name(choice))
    return None


def require_column(header: Sequence[str], choices: Sequence[str], name: str, remedy: str) -> int:
    if (place := find_column(header, choices, name)) is None:
        wanted = " or ".join(map(repr, dict.fromkeys(choices)))
        rest = f"only: {', '.join(header)[:400]}" if header else "and is empty"
        raise BenchError(f"{name} has no column {wanted}, {rest}. {remedy}")
    return place
