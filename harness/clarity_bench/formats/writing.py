"""The one writer of sheets: a user's rows with columns added, or a table of our own."""

import codecs
import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Protocol, cast

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike
from clarity_bench.base.notices import printable
from clarity_bench.formats.delimited import inert
from clarity_bench.formats.destination import open_output
from clarity_bench.formats.reading import open_source
from clarity_bench.formats.sheets import Layout, SheetRow, SheetStream

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet")
DELIMITED = (".csv", ".tsv")
BINARY = (".xlsx", ".parquet")
WriteValues = Callable[[Sequence[object]], object]


class WriteRow(Protocol):
    def __call__(self, values: Sequence[object], row: SheetRow | None = None) -> None: ...


@contextmanager
def write_sheet(
    output: Path | None,
    columns: Sequence[str],
    *,
    beside: SheetStream | None = None,
    inputs: Iterable[PathLike] = (),
    force: bool = False,
) -> Iterator[WriteRow]:
    """Give a function that writes a row. Nothing is written before the first.

    Args:
        output: Its ending chooses the format, by default that of `beside`. None is stdout.
        columns: Ours. A file that has one of them is an earlier output, and may be replaced.
        beside: The user's sheet, whose titles and columns come first.
        inputs: Files that are never replaced.
        force: Replace a file of another kind.
    """
    header, layout = (beside.header, beside.layout) if beside else ([], Layout())
    suffix = _choose_format(output, layout)
    # Cells that go from CSV to CSV stay as they were typed. Any others must not turn into formulas.
    ours = _inert if suffix in DELIMITED else list
    theirs = list if layout.suffix in DELIMITED else ours

    with ExitStack() as stack:
        sink = stack.enter_context(_open(output, suffix, columns, inputs, force))
        write_values: WriteValues | None = None

        def start() -> WriteValues:
            names = [*theirs(header), *ours(columns)]
            write = stack.enter_context(_writer(sink, str(output), suffix, names, layout))
            if suffix in (*DELIMITED, ".xlsx"):
                for title in layout.titles:
                    write(theirs(title))
                write(names)
            return write

        def write_row(values: Sequence[object], row: SheetRow | None = None) -> None:
            nonlocal write_values
            write_values = write_values or start()
            is_as_text = suffix == ".parquet" and layout.schema is None
            own = [] if row is None else row.cells if is_as_text else row.values or row.cells
            padded = [*own[: len(header)], *[None] * (len(header) - len(own))]
            write_values([*theirs(padded), *ours(values)])

        yield write_row


def _choose_format(output: Path | None, layout: Layout) -> str:
    if output is None:
        return ".csv" if layout.suffix in BINARY else layout.suffix
    suffix = output.suffix.lower().replace(".ndjson", ".jsonl")
    if suffix == ".json" and layout.suffix == ".jsonl":  # as pandas and datasets name it
        return ".jsonl"
    if suffix in SUFFIXES:
        return suffix
    if suffix in ("", ".txt"):
        return ".csv" if layout.suffix in BINARY else layout.suffix
    raise BenchError(f"End the name of {output} in one of {', '.join(SUFFIXES)}.")


def _open(
    output: Path | None,
    suffix: str,
    columns: Sequence[str],
    inputs: Iterable[PathLike],
    force: bool,
) -> AbstractContextManager[IO[bytes]]:
    if output is None:
        return nullcontext(
            cast(IO[bytes], _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
        )
    return open_output(
        output,
        output.suffix.lower() if output.suffix.lower() in (".json", ".ndjson") else suffix,
        inputs=inputs,
        force=force,
        is_earlier_output=partial(_has_any, columns),
    )


def _has_any(columns: Sequence[str], path: Path) -> bool:
    try:
        with open_source(path) as source:
            return not {*columns, *map(inert, columns)}.isdisjoint(source.header(columns))
    except BenchError:
        return False


def _inert(values: Iterable[object]) -> list[object]:
    return [inert(value) if isinstance(value, str) else value for value in values]


def _writer(
    sink: IO[bytes], name: str, suffix: str, header: Sequence[object], layout: Layout
) -> AbstractContextManager[WriteValues]:
    names = list(map(str, header))
    if suffix == ".xlsx":
        from clarity_bench.formats import workbooks

        return workbooks.writer(sink, name)
    if suffix == ".parquet":
        from clarity_bench.formats import parquet

        return parquet.writer(sink, names, layout.schema.types if layout.schema else [])
    has_mark = layout.for_excel and suffix in DELIMITED
    text = codecs.getwriter("utf-8-sig" if has_mark else "utf-8")(sink, "backslashreplace")
    if suffix not in DELIMITED:
        return _json_writer(text, names, as_array=suffix == ".json")
    separator = layout.separator if suffix == layout.suffix else {".tsv": "\t"}.get(suffix, ",")
    return nullcontext(
        csv.writer(text, delimiter=separator, lineterminator=layout.newline).writerow
    )


@contextmanager
def _json_writer(
    text: codecs.StreamWriter, header: Sequence[str], *, as_array: bool
) -> Iterator[WriteValues]:
    keys = [
        f"{name} ({place + 1})" if name in header[:place] else name
        for place, name in enumerate(header)
    ]
    lead, between, end = ("[\n", ",\n", "\n]\n") if as_array else ("", "\n", "\n")

    def write(values: Sequence[object]) -> None:
        nonlocal lead
        record = dict(zip(keys, values, strict=True))
        text.write(lead + json.dumps(record, ensure_ascii=False, default=str))
        lead = between

    yield write
    text.write(end)


class _Terminal:
    """Shows a file's text without the characters that would steer a terminal."""

    def __init__(self) -> None:
        self.screen = sys.stdout

    def write(self, data: bytes) -> None:
        self.screen.write("\t".join(map(printable, data.decode("utf-8-sig").split("\t"))))
