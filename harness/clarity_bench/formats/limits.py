"""How large a user's file may be. Each limit is checked before the memory is spent."""

from typing import NamedTuple

from clarity_bench.base.errors import BenchError


class Limit(NamedTuple):
    most: int
    unit: str
    remedy: str = "Check that it is the right file."

    def check(self, count: int, name: str, line: int | None = None) -> None:
        if count > self.most:
            raise self.exceeded(name, line)

    def exceeded(self, name: str, line: int | None = None) -> BenchError:
        place = name if line is None else f"{name}, line {line}"
        return BenchError(f"{place}: over the limit of {self.most:,} {self.unit}. {self.remedy}")


_DIVIDE = "Divide the file, or drop the columns that aren't needed."

CELL = Limit(1_000_000, "characters in a cell", "Shorten it, or close its quote.")
LINE = Limit(10_000_000, "characters in a row")
COLUMNS = Limit(2_000, "columns", "Drop those that aren't needed.")
EMPTY_ROWS = Limit(1_100_000, "empty rows on end", "Delete them.")

# A file that is streamed may have any length. These are for one that is held as a whole.
ROWS = Limit(2_000_000, "rows", _DIVIDE)
CELLS = Limit(10_000_000, "cells", _DIVIDE)
BYTES = Limit(500_000_000, "bytes", _DIVIDE)
CHARACTERS = Limit(500_000_000, "characters", _DIVIDE)
TEXT_BYTES = Limit(50_000_000, "bytes of plain text", "Divide the file.")
TEXT_LINES = Limit(500_000, "lines of plain text", "Divide the file.")
JSON_BYTES = Limit(100_000_000, "bytes of JSON", "Save it as JSON Lines, a record a line.")
JSON_VALUES = Limit(3_000_000, "JSON values", JSON_BYTES.remedy)

ROW_TAGS = Limit(500_000, "XML tags in a row of a workbook")
MEMBERS = Limit(10_000, "files in a zip", "Zip the one file alone.")
PACKING = Limit(100, "times its packed size", "Save it as CSV, and don't zip it.")
SMALL_BYTES = 2_000_000
"""Up to this size, a zip or a workbook may be packed however tightly."""
