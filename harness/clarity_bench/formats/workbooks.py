"""Excel workbooks, through openpyxl. Import this only when there is one: it takes 0.1 s."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, Any

from openpyxl import Workbook, load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.utils.escape import unescape

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.notices import warn
from clarity_bench.formats.limits import Limit
from clarity_bench.formats.sheets import HEAD, Layout, SheetRow, SheetStream, filled, within_limits
from clarity_bench.formats.text import with_plain_newlines

EXCEL_CELL = 32_767
EXCEL_ROWS = Limit(1_048_576, "rows in a workbook", "Write CSV instead.")
EXACT_INTEGERS = 10**15


def read(file: IO[bytes], name: str, is_known: Callable[[str], bool]) -> SheetStream:
    """The visible sheet that has known cells. A formula gives the value that was saved with it."""
    with _reading(name):
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)

    def known_cells(sheet: Any) -> int:
        return sum(is_known(cell) for row in islice(_rows(sheet, name), HEAD) for cell in row.cells)

    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(visible) > 1:
        counts = list(map(known_cells, visible))
        visible = [s for s, count in zip(visible, counts, strict=True) if count > max(counts) / 2]
    if len(visible) > 1:
        raise BenchError(
            f"{name} has several sheets that could be meant: "
            f"{', '.join(sheet.title for sheet in visible)}. Hide or delete the others."
        )
    rows = (row for sheet in (visible or book.worksheets)[:1] for row in _rows(sheet, name))
    return SheetStream([], rows, Layout(".xlsx", newline="\r\n", for_excel=True))


def _rows(sheet: Any, name: str) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # some programs state wrong ones
    rows = enumerate(sheet.iter_rows(values_only=True), 1)

    def batch() -> list[SheetRow]:
        with _reading(name):
            return [SheetRow.of(line, _values(cells)) for line, cells in islice(rows, HEAD)]

    return within_limits(filled(chain.from_iterable(iter(batch, [])), name), name)


def _values(cells: Sequence[object]) -> list[object]:
    """Up to the last that isn't empty, since a row may be formatted to the sheet's edge."""
    places = (place for place, value in enumerate(cells) if value is not None)
    last = max(islice(places, len(cells) - cells.count(None)), default=-1)
    values = list(cells[: last + 1])
    for place, value in enumerate(values):
        if isinstance(value, str):
            values[place] = with_plain_newlines(unescape(value))
        elif isinstance(value, datetime) and value.time() == time():
            values[place] = value.date()
    return values


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            yield
    except Exception as error:  # a damaged part can raise anything
        raise BenchError(
            f"Can't read the workbook {name}: {first_line(error)}. Save it again, or as CSV."
        ) from error


@contextmanager
def writer(sink: IO[bytes], name: str) -> Iterator[Callable[[Sequence[object]], None]]:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    rows = shortened = 0

    def as_cell(value: object) -> object:
        nonlocal shortened
        if value is None or value == "":
            return None
        if _has_own_type(value):
            return value
        # Excel's own escape, for the characters that XML lacks.
        text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        shortened += len(text) > EXCEL_CELL
        cell = WriteOnlyCell(sheet, text.encode(errors="backslashreplace").decode())
        cell.data_type = "s"  # never a formula
        return cell

    def write(values: Sequence[object]) -> None:
        nonlocal rows
        EXCEL_ROWS.check(rows := rows + 1, name)
        sheet.append(list(map(as_cell, values)))

    try:
        yield write
    finally:
        sheet.close()
    book.save(sink)
    if shortened:
        warn(
            f"Excel holds {EXCEL_CELL:,} characters in a cell, so {shortened:,} of those in {name} "
            "are cut short. CSV keeps them whole."
        )


def _has_own_type(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < EXACT_INTEGERS
    return isinstance(value, float | date | time | timedelta) and not getattr(value, "tzinfo", None)
