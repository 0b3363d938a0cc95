"""CSV and TSV, as programs write them and as people type them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import printable
from clarity_bench.formats import limits
from clarity_bench.formats.sheets import HEAD, Layout, SheetRow, SheetStream, filled, within_limits
from clarity_bench.formats.text import FENCE, lines_of, with_plain_newlines

HEAD_CHARACTERS = 1_000_000
SEPARATORS = ",\t;|"
_MARKDOWN = re.compile(rf"{FENCE}|\|(?: ?:?-+:? ?\|)+")
"""A fence, or the rule under a table's header."""
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)\s*[=+\-@]")


class StrayQuote(BenchError):
    """The text isn't CSV from here on. It may be prose."""


def read(file: TextIO, name: str, is_known: Callable[[str], bool]) -> SheetStream:
    """The separator is the one that sets the most known cells apart."""
    csv.field_size_limit(limits.CELL.most)
    lines, head, size = lines_of(file, name), [], 0
    for line in lines:
        head.append(line)
        if (size := size + len(line)) > HEAD_CHARACTERS or len(head) > 100 * HEAD:
            break

    def first_rows(separator: str) -> Iterator[list[str]]:
        with suppress(csv.Error):  # reading it for good will tell
            rows = filter(any, csv.reader(head, delimiter=separator))
            yield from (row[: limits.COLUMNS.most] for row in islice(rows, HEAD))

    separator = max(SEPARATORS, key=lambda each: sum(map(is_known, chain(*first_rows(each)))))
    # A file typed with a space after each separator shows it in its first full row.
    first = next((cells for cells in first_rows(separator) if any(cells[1:])), [])
    spaced = all(cell.startswith(" ") for cell in first[1:])
    layout = Layout(
        suffix=".tsv" if separator == "\t" else ".csv",
        separator=separator,
        newline="\r\n" if head and head[0].endswith("\r\n") else "\n",
        for_excel=file.encoding != "utf-8",
    )
    rows = filled(_rows(chain(head, lines), name, separator, spaced), name)
    return SheetStream([], within_limits(rows, name), layout)


def _rows(lines: Iterable[str], name: str, separator: str, spaced: bool) -> Iterator[SheetRow]:
    lines = iter(lines)
    taken: list[str] = []  # the lines of the row that is being read
    returned: deque[str] = deque()
    line, width, size = 1, 0, 0

    def take() -> str:
        nonlocal size
        text = returned.popleft() if returned else next(lines, "")
        if text:
            taken.append(text)
            if (size := size + len(text)) > limits.LINE.most:
                raise limits.LINE.exceeded(name, line)
        return text

    def is_whole_row(text: str) -> bool:
        return separator == "\t" and text.count("\t") + 1 == width > 1

    reader = None
    while True:
        reader = reader or csv.reader(
            iter(take, ""), delimiter=separator, strict=True, skipinitialspace=spaced
        )
        # Many programs write TSV without quoting, so a quote there may be a part of the text.
        try:
            cells = next(reader)
            is_unquoted = (
                is_whole_row(taken[0]) and is_whole_row(taken[-1]) and "\t" in "".join(cells)
            )
        except StopIteration:
            return
        except csv.Error as error:
            if not (is_unquoted := is_whole_row(taken[0])):
                raise _malformed(error, name, line) from error
        if is_unquoted:
            cells, reader = taken[0].rstrip("\r\n").split("\t"), None
            returned.extendleft(reversed(taken[1:]))
            del taken[1:]
        if len(taken) > 1:
            yield SheetRow(line, list(map(with_plain_newlines, cells)), cells)
        elif not _MARKDOWN.fullmatch(taken[0].strip()):
            yield SheetRow(line, cells)
        line, width, size = line + len(taken), len(cells) or width, 0
        taken.clear()


def _malformed(error: csv.Error, name: str, line: int) -> BenchError:
    if "field limit" in str(error):
        return limits.CELL.exceeded(name, line)
    return StrayQuote(
        f"{name}, line {line}: a cell starts with a quote (\") and doesn't end with it. Put quotes "
        "around the whole cell, and double those inside it."
    )


def inert(text: str) -> str:
    """Text for a CSV cell, which neither a spreadsheet nor a terminal will act on."""
    text = "\t".join(map(printable, with_plain_newlines(text).split("\t")))
    return f"'{text}" if _FORMULA.match(text) else text


def revived(text: str) -> str:
    """Without the apostrophe that `inert` put first."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
