"""The one reader of users' files. It goes by a file's contents, whatever its name ends in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from clarity_bench.base.errors import BenchError
from clarity_bench.formats import archives, delimited, limits, records
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.sheets import (
    HEAD,
    Layout,
    Sheet,
    SheetRow,
    SheetStream,
    hold,
    require_column,
    within_limits,
)
from clarity_bench.formats.text import BLOCK, as_prose, decoding, encoding_of

Kind = Literal["text", "json", "workbook", "parquet"]
PARQUET = b"PAR1"
START = 4096
"""The characters that tell JSON from other text."""
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@contextmanager
def open_source(path: Path, name: str | None = None) -> Iterator["Source"]:
    """A file, a pipe, or the one file in a zip. `name` is for messages."""
    with ExitStack() as stack:
        with _reading(name or str(path)):
            source = Source(path, name or str(path), stack)
        yield source


def read_sheet(path: Path, columns: Iterable[str], name: str) -> Sheet:
    """A whole file. `columns` tell its header from a title."""
    columns = list(columns)
    with open_source(path, name) as source:
        header, rows, _ = source.sheet(columns)
        if header:  # a wrong file is refused before it is held
            require_column(header, columns, name, "Check that it is the right file.")
        table = Sheet(header, hold(rows, name))
    if not table.rows:
        raise BenchError(f"{name} has no rows. Check that it is the right file.")
    return table


def read_bytes(path: Path) -> bytes:
    with _reading(str(path)), path.open("rb") as file:
        limits.BYTES.check(path.stat().st_size, str(path))
        data = file.read(limits.BYTES.most + 1)  # a pipe has no size beforehand
    limits.BYTES.check(len(data), str(path))
    return data


class Source:
    """It can be read any number of times, also at once."""

    def __init__(self, path: Path, name: str, stack: ExitStack) -> None:
        self.name, self._path, self._stack = name, path, stack
        self._is_named_json_lines = path.suffix.lower() in (".jsonl", ".ndjson")
        if not path.is_file():
            self._path = self._copy_pipe()
        self.kind = self._find_kind()

    def text(self) -> str:
        """The whole of a text file."""
        if self.kind not in ("text", "json"):
            raise BenchError(f"{self.name} isn't plain text. Save it as text.")
        limits.TEXT_BYTES.check(self._path.stat().st_size, self.name)
        with decoding(self.name):
            return as_prose(self._open().read())

    def rows(
        self, is_known: Callable[[str], bool], most: limits.Limit | None = None
    ) -> SheetStream:
        """With any titles and header still among the rows.

        Args:
            is_known: Whether a cell is a label or a name that the caller looks for.
            most: The rows that the caller will take, so that no first pass goes further.
        """
        if self.kind == "json":
            return self._json(is_known, most)
        if self.kind == "text":
            return delimited.read(self._open(), self.name, is_known)
        file = self._stack.enter_context(self._path.open("rb"))
        if self.kind == "parquet":
            from clarity_bench.formats import parquet

            return parquet.read(file, self.name)
        from clarity_bench.formats import workbooks

        return workbooks.read(file, self.name, is_known)

    def header(self, columns: Iterable[str]) -> list[str]:
        """That of `sheet`, also for a text that turns out to be prose."""
        names = set(map(normalise_name, columns))
        header, rows, _ = self.rows(lambda cell: normalise_name(cell) in names)
        head: list[SheetRow] = []
        with suppress(delimited.StrayQuote):
            head.extend(islice(rows, 0 if header else HEAD))
        return head[_header_place(head, names)].cells if head else header

    def sheet(self, columns: Iterable[str]) -> SheetStream:
        """The rows under the header, which is the row that names the most of these columns."""
        names = set(map(normalise_name, columns))
        header, rows, layout = self.rows(lambda cell: normalise_name(cell) in names)
        if header or not (head := list(islice(rows, HEAD))):
            return SheetStream(header, rows, layout)
        start = _header_place(head, names)
        header, body = head[start].cells, head[start + 1 :]
        if self.kind == "workbook":  # a column there may have no name
            header = header + [""] * (max(len(row.cells) for row in head[start:]) - len(header))
        rows = self._under(header, chain(body, rows))
        return SheetStream(header, rows, layout._replace(titles=_above(head[: start + 1])))

    def _under(self, header: list[str], rows: Iterable[SheetRow]) -> Iterator[SheetRow]:
        remedy = "Put quotes around text that holds the separator."
        for row in rows:
            if any(map(str.strip, row.cells[len(header) :])):
                raise BenchError(
                    f"{self.name}, line {row.line}: {len(row.cells)} cells under {len(header)} "
                    f"columns. {remedy if self.kind == 'text' else 'Give each column a name.'}"
                )
            if row.cells != header:  # files that were joined repeat it
                yield row

    def _json(self, is_known: Callable[[str], bool], most: limits.Limit | None) -> SheetStream:
        """The first pass finds the columns."""
        with decoding(self.name):
            if is_lines := records.is_json_lines(self._open(), self._is_named_json_lines):
                passes = [records.from_lines(self._open(), self.name) for _ in range(2)]
            else:
                limits.JSON_BYTES.check(self._path.stat().st_size, self.name)
                document = records.parse_document(self._open().read(), self.name)
                passes = [records.from_document(document, self.name, is_known) for _ in range(2)]
        header = records.keys_of(passes[0], self.name, most)
        rows = (SheetRow.of(line, list(map(record.get, header))) for line, record in passes[1])
        layout = Layout(".jsonl" if is_lines else ".json")
        return SheetStream(header, within_limits(rows, self.name), layout)

    @cached_property
    def _encoding(self) -> str:
        return encoding_of(self._path, self.name)

    def _open(self) -> TextIO:
        return self._stack.enter_context(self._path.open(encoding=self._encoding, newline=""))

    def _magic(self) -> bytes:
        with self._path.open("rb") as file:
            return file.read(4)

    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(TemporaryDirectory())) / "file"

    def _copy_pipe(self) -> Path:
        copy = self._scratch()
        with self._path.open("rb") as pipe, copy.open("wb") as file:
            while block := pipe.read(BLOCK):
                file.write(block)
                limits.BYTES.check(file.tell(), self.name)
        return copy

    def _find_kind(self, *, may_unpack: bool = True) -> Kind:
        magic = self._magic()
        if magic == PARQUET:
            return "parquet"
        if magic == OLD_OFFICE:
            raise BenchError(
                f"{self.name} is an old Office file, or has a password. Save it as a plain .xlsx."
            )
        if magic not in archives.MAGIC:
            with decoding(self.name):
                return "json" if records.is_json(self._open().read(START)) else "text"
        with archives.open_zip(self._path, self.name) as archive:
            if archives.is_workbook(archive, self.name):
                return "workbook"
            if not may_unpack:
                raise BenchError(f"{self.name} is a zip within a zip. Unpack it.")
            self._path = self._scratch()
            self.name += f" ({archives.extract_only_member(archive, self.name, self._path)})"
        return self._find_kind(may_unpack=False)


def _header_place(head: list[SheetRow], names: set[str]) -> int:
    matches = [len(names.intersection(map(normalise_name, row.cells))) for row in head]
    return matches.index(max(matches))


def _above(rows: list[SheetRow]) -> list[Sequence[object]]:
    """What lies above the last of these rows."""
    found: list[Sequence[object]] = []
    line = 1
    for row in rows:
        found += [*[[]] * (row.line - line), row.values or row.cells]
        line = row.line + 1 + sum(cell.count("\n") for cell in row.cells)
    return found[:-1]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchError(f"Can't read {name}: {error.strerror}. Check the path.") from error
