"""Copy a user's file in batches, in its own format, with columns added."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar

import numpy as np

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.formats import sheets
from clarity_bench.formats.reading import is_parquet

BATCH = 500
T = TypeVar("T")
Added = dict[str, np.ma.MaskedArray[Any, Any]]
"""Columns to add, with their empty cells masked."""
Extend = Callable[[list[str], Callable[[int], list[str]]], Added]
"""From a batch's header, and a way to get a column of it as text, to the columns to add."""


def copy_extended(source: Path, sink: IO[bytes], columns: Sequence[str], extend: Extend) -> None:
    """`columns` are names by which the header of a text file can be told from a title."""
    try:
        file = source.open("rb")
    except OSError as error:
        raise BenchError(f"Can't read {source}: {error.strerror}. Check the path.") from error
    with file:
        if is_parquet(source):
            return _parquet(file, str(source), sink, extend)
        start = file.peek()
        # Excel needs the byte order mark that it wrote, to read the file back as UTF-8.
        encoding = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"
        text, out = (
            io.TextIOWrapper(file, encoding, newline=""),
            codecs.getwriter(encoding)(sink, "backslashreplace"),
        )
        try:
            start = start.removeprefix(codecs.BOM_UTF8).lstrip()
            if re.match(rb"\[\s*\{", start):
                raise BenchError(
                    f"{source} is one JSON array. Save it as JSON Lines, a record a line."
                )
            if start.startswith(b"{"):
                return _json_lines(text, str(source), out, extend)
            return _delimited(text, str(source), out, columns, extend)
        except UnicodeDecodeError as error:
            raise BenchError(f"{source} isn't UTF-8 text. Save it as CSV in UTF-8.") from error


def _batches(things: Iterable[T]) -> Iterator[list[T]]:
    things = iter(things)
    return iter(lambda: list(islice(things, BATCH)), [])


def _delimited(text: TextIO, name: str, out: Any, columns: Sequence[str], extend: Extend) -> None:
    separator, header, rows = sheets.headed(text, name, columns)
    is_crlf = text.newlines not in (None, "\n")
    writer = csv.writer(out, delimiter=separator, lineterminator="\r\n" if is_crlf else "\n")
    for number, batch in enumerate(_batches(rows)):
        cells = [list(map(row.cell, range(len(header)))) for row in batch]
        added = extend(header, partial(_column, cells))
        if number == 0:
            writer.writerow([*header, *added])
        writer.writerows([*row, *new] for row, *new in _beside(cells, added))


def _json_lines(text: TextIO, name: str, out: Any, extend: Extend) -> None:
    records = (sheets.json_line(line, n, name) for n, line in enumerate(text, 1) if line.strip())
    header: list[str] = []
    for batch in _batches(records):
        header = list(dict.fromkeys([*header, *(key for record in batch for key in record)]))
        added = extend(header, partial(_column, [list(map(r.get, header)) for r in batch]))
        for record, *new in _beside(batch, added):
            extended = record | dict(zip(added, new, strict=True))
            out.write(json.dumps(extended, ensure_ascii=False) + "\n")


def _beside(rows: list[Any], added: Added) -> Iterator[tuple[Any, ...]]:
    return zip(rows, *(column.tolist() for column in added.values()), strict=True)


def _column(rows: list[list[Any]], place: int) -> list[str]:
    return [sheets.as_text(row[place]) for row in rows]


def _parquet(file: IO[bytes], name: str, sink: IO[bytes], extend: Extend) -> None:
    import pyarrow
    import pyarrow.parquet

    def column(batch: Any, place: int) -> list[str]:
        return list(map(sheets.as_text, batch.column(place).to_pylist()))

    try:
        reader = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise BenchError(
            f"Can't read {name}: {first_line(error)}. Get a whole copy of it."
        ) from error
    with ExitStack() as stack:
        writer = None
        for batch in reader.iter_batches(BATCH):
            for key, values in extend(batch.schema.names, partial(column, batch)).items():
                batch = batch.append_column(key, pyarrow.array(values))
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(sink, batch.schema)
            )
            writer.write_batch(batch)
