"""A report gives tables and JSON, and from those it can be rendered in every format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import click

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.formats.destination import open_output
from clarity_bench.report.render import tables
from clarity_bench.report.render.tables import Figure, Table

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

    def sections(self) -> Iterable[Table | Figure]:
        """The contents of the page."""
        return self.tables()

    def viewer(self) -> dict[str, Any] | None:
        """The items for the page's viewer, if it has one."""
        return None

    def render(self, format: str = "terminal") -> str:
        if format == "json":
            return json.dumps(self.data(), allow_nan=False)
        if format == "html":
            from clarity_bench.report.render.page import page

            return page(self.title, self.sections(), self.viewer())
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
        text = click.unstyle(self.render(format)) + "\n"
        suffix = next(suffix for suffix, each in SUFFIXES.items() if each == format)
        with open_output(path, suffix, force=force) as sink:
            sink.write(text.encode(errors="backslashreplace"))

    def __str__(self) -> str:
        return self.render()
