"""Parquet files, a batch of rows at a time. Import this only when there is one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.formats import limits
from clarity_bench.formats.sheets import Layout, SheetRow, SheetStream, as_text, within_limits

READ_ROWS = 100
WRITE_ROWS = 2_000


def read(file: IO[bytes], name: str) -> SheetStream:
    with _reading(name):
        reader = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        schema = reader.schema_arrow
    limits.COLUMNS.check(len(schema), name)

    def values() -> Iterator[Sequence[object]]:
        with _reading(name):
            for batch in reader.iter_batches(READ_ROWS):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    rows = (SheetRow.of(number, each) for number, each in enumerate(values(), 1))
    return SheetStream(schema.names, within_limits(rows, name), Layout(".parquet", schema=schema))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BenchError(
            f"Can't read {name}: {first_line(error)}. Get a whole copy of it."
        ) from error


@contextmanager
def writer(
    sink: IO[bytes], header: Sequence[str], types: Sequence[Any]
) -> Iterator[Callable[[Sequence[object]], None]]:
    """`types` are those of the first columns. The others hold numbers if they start so, or text."""
    rows: list[Sequence[object]] = []
    kinds, file = list(types), None

    def flush() -> None:
        nonlocal file
        columns = list(zip(*rows, strict=True))
        kinds.extend(map(_type_of, columns[len(kinds) :]))
        batch = pyarrow.record_batch(list(map(_array, columns, kinds)), names=list(header))
        file = file or stack.enter_context(pyarrow.parquet.ParquetWriter(sink, batch.schema))
        file.write_batch(batch)
        rows.clear()

    def write(values: Sequence[object]) -> None:
        rows.append(values)
        if len(rows) == WRITE_ROWS:
            flush()

    with ExitStack() as stack:
        yield write
        if rows:
            flush()


def _type_of(values: Sequence[object]) -> Any:
    found = {type(value) for value in values if value is not None}
    types = {int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}
    return types.get(found.pop(), pyarrow.string()) if len(found) == 1 else pyarrow.string()


def _array(values: Sequence[object], kind: Any) -> Any:
    if kind == pyarrow.string():
        values = [v if v is None else as_text(v).encode(errors="backslashreplace") for v in values]
    return pyarrow.array(values, kind)
