"""A report gives tables and JSON, and from those it can be rendered in every format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NoReturn

import click

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.formats.destination import open_output
from clarity_bench.report.render import tables
from clarity_bench.report.render.page import Section, page
from clarity_bench.report.render.picture import PICTURE_FORMATS, Plot, picture
from clarity_bench.report.render.tables import Table

WRITERS = {
    "terminal": tables.terminal,
    "markdown": tables.markdown,
    "latex": tables.latex,
    "csv": tables.spreadsheet,
}
SUFFIXES = {
    ".md": "markdown",
    ".tex": "latex",
    ".csv": "csv",
    ".json": "json",
    ".html": "html",
    ".txt": "terminal",
    ".pdf": "pdf",
    ".svg": "svg",
    ".png": "png",
}


class Report(ABC):
    title = "clarity-bench"

    @abstractmethod
    def tables(self) -> Sequence[Table]: ...

    @abstractmethod
    def data(self) -> object:
        """The value of `--format json`. Later versions only add keys."""

    def sheets(self) -> Sequence[Table]:
        """The tables for CSV, where a program wants one value in each cell."""
        return self.tables()

    def sections(self) -> Sequence[Section]:
        """The contents of the page."""
        return self.tables()

    def plots(self) -> dict[str, list[Plot]]:
        """The figures by name, each with a panel for each task or board. The usual one is first."""
        return {}

    def figure(self, name: str | None = None) -> "Figure":
        """One figure, to `save` as PDF, SVG or PNG."""
        figures = {name: panels for name, panels in self.plots().items() if panels}
        if not figures:
            raise BenchError("This report has no figure. Save it as a table or a page.")
        if name is not None and name not in figures:
            raise unknown("figure of this report", name, figures)
        return Figure(figures[name or next(iter(figures))])

    def render(self, format: str = "terminal") -> str:
        if format == "json":
            return json.dumps(self.data(), allow_nan=False)
        if format == "html":
            return page(self.title, self.sections())
        if format not in WRITERS:
            raise unknown("format", format, [*WRITERS, "json", "html"])
        return "\n\n".join(
            map(WRITERS[format], self.sheets() if format == "csv" else self.tables())
        )

    def save(
        self, path: str | PathLike[str], format: str | None = None, *, force: bool = False
    ) -> None:
        """Write a file, by default in the format that its name ends in."""
        path = Path(path)
        if format is None and path.suffix.lower() not in SUFFIXES:
            raise BenchError(f"End the name of {path} in {', '.join(SUFFIXES)}, or give --format.")
        format = format or SUFFIXES[path.suffix.lower()]
        contents = self._contents(format)
        suffix = next(suffix for suffix, each in SUFFIXES.items() if each == format)
        with open_output(path, suffix, force=force) as sink:
            sink.write(contents)

    def _contents(self, format: str) -> bytes:
        if format in PICTURE_FORMATS:
            return picture(self.figure().panels, format)
        return (click.unstyle(self.render(format)) + "\n").encode(errors="backslashreplace")

    def __str__(self) -> str:
        return self.render()


@dataclass(frozen=True)
class Figure(Report):
    """A report that is only a picture."""

    panels: list[Plot]

    def plots(self) -> dict[str, list[Plot]]:
        return {"figure": self.panels}

    def tables(self) -> NoReturn:
        raise BenchError("A figure needs a file: give -o with a name in .pdf, .svg or .png.")

    def data(self) -> NoReturn:
        self.tables()
