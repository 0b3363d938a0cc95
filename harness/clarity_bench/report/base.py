"""A report gives tables and JSON, and from those it can be rendered in every format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

from clarity_bench.errors import unknown
from clarity_bench.report import tables
from clarity_bench.report.tables import Table

WRITERS = {
    "terminal": tables.terminal,
    "markdown": tables.markdown,
    "latex": tables.latex,
    "csv": tables.spreadsheet,
}


class Report(ABC):
    @abstractmethod
    def tables(self) -> Sequence[Table]: ...

    @abstractmethod
    def data(self) -> object:
        """The value of `--format json`. Later versions only add keys."""

    def sheets(self) -> Sequence[Table]:
        """The tables for CSV, where a program wants one value in each cell."""
        return self.tables()

    def render(self, format: str = "terminal") -> str:
        if format == "json":
            return json.dumps(self.data(), allow_nan=False)
        if format not in WRITERS:
            raise unknown("format", format, [*WRITERS, "json"])
        return "\n\n".join(
            map(WRITERS[format], self.sheets() if format == "csv" else self.tables())
        )

    def __str__(self) -> str:
        return self.render()
