"""Text files as rows of cells: delimited text, JSON and JSON Lines, as people save them."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from clarity_bench.base.errors import BenchError
from clarity_bench.formats.names import normalise_name

MAX_BYTES = 500_000_000
HEAD_CHARACTERS = 1_000_000
HEAD = 50
"""The rows in which the separator and the header are looked for."""


class SheetRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet(NamedTuple):
    header: list[str]
    rows: list[SheetRow]

    @property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def column(self, place: int) -> list[str]:
        return [row.cell(place) for row in self.rows]


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BenchError(
            f"{name} holds {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:.0f} MB. "
            "Check that it is the right file, or drop the columns that aren't needed."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(str(path), path.stat().st_size)
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)  # a pipe has no size beforehand
    except OSError as error:
        raise BenchError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    check_size(str(path), len(data))
    return data


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def is_json(text: str) -> bool:
    return text.lstrip()[:1] in ("{", "[")


def delimited(
    file: TextIO, name: str, is_known: Callable[[str], bool]
) -> tuple[str, Iterator[SheetRow]]:
    """The separator that sets the most known cells apart, and the rows that aren't empty."""
    csv.field_size_limit(MAX_BYTES)
    head = file.readlines(HEAD_CHARACTERS)

    def rows(lines: Iterable[str], separator: str, **options: Any) -> Iterator[SheetRow]:
        reader = csv.reader(lines, delimiter=separator, **options)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield SheetRow(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise BenchError(f"{name}, line {line}: {error}. Check its quotes.") from error

    def known_cells(separator: str) -> int:
        first = islice(rows(head, separator), HEAD)
        return sum(is_known(cell) for row in first for cell in row.cells)

    separator = max(",\t;|", key=known_cells)
    # A file typed with a space after each separator shows it in its first full row.
    first = next((row.cells for row in rows(head, separator) if any(row.cells[1:])), [])
    spaced = all(cell.startswith(" ") for cell in first[1:])
    return separator, rows(chain(head, file), separator, strict=True, skipinitialspace=spaced)


def headed(
    file: TextIO, name: str, columns: Iterable[str]
) -> tuple[str, list[str], Iterator[SheetRow]]:
    """The separator, the header (the row that names the most of these columns), and the rest."""
    names = set(map(normalise_name, columns))
    separator, rows = delimited(file, name, lambda cell: normalise_name(cell) in names)
    head = list(islice(rows, HEAD))
    matches = [len(names.intersection(map(normalise_name, row.cells))) for row in head]
    start = matches.index(max(matches)) if head else 0
    header = head[start].cells if head else []

    def body() -> Iterator[SheetRow]:
        for row in chain(head[start + 1 :], rows):
            if any(row.cells[len(header) :]):
                raise BenchError(
                    f"{name}, line {row.line}: {len(row.cells)} cells under {len(header)} columns. "
                    "Put quotes around text that holds the separator."
                )
            yield row

    return separator, header, body()


def find_column(header: Sequence[str], choices: Sequence[str], name: str) -> int | None:
    """The place of the first of these names that the header has, in any case or spacing."""
    names = list(map(normalise_name, header))
    for choice in choices:
        if names.count(normalise_name(choice)) > 1:
            raise BenchError(f"{name} has two columns called {choice!r}. Remove one.")
        if normalise_name(choice) in names:
            return names.index(normalise_name(choice))
    return None


def require_column(header: Sequence[str], choices: Sequence[str], name: str, remedy: str) -> int:
    if (place := find_column(header, choices, name)) is None:
        wanted = " or ".join(map(repr, dict.fromkeys(choices)))
        raise BenchError(
            f"{name} has no column {wanted}, only: {', '.join(header)[:400]}. {remedy}"
        )
    return place


def json_sheet(text: str, name: str) -> Sheet:
    """Records, bare values, values by id, or columns of either."""
    try:
        records = list(enumerate(_records(json.loads(text)), 1))
    except RecursionError as error:
        raise BenchError(f"{name} nests too deeply. Give one flat record a row.") from error
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise BenchError(f"{name}, line {error.lineno}: not JSON: {error.msg}.") from error
        lines = enumerate(io.StringIO(text, newline=None), 1)
        records = [(n, json_line(line, n, name)) for n, line in lines if line.strip()]
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [
        SheetRow(line, [as_text(record.get(key)) for key in header]) for line, record in records
    ]
    return Sheet(header, rows)


def json_line(line: str, number: int, name: str) -> dict[str, Any]:
    try:
        return _record(json.loads(line))
    except (ValueError, RecursionError) as error:
        raise BenchError(f"{name}, line {number}: not JSON. Mend or remove it.") from error


def _record(value: object) -> dict[str, Any]:
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], int):
        return {"id": value[0], "value": value[1]}
    return value if isinstance(value, dict) else {"value": value}


def _records(document: list[Any] | dict[str, Any]) -> list[dict[str, Any]]:
    if isinstance(document, list):
        return list(map(_record, document))
    if all(key.isdecimal() for key in document):
        return [{"id": key} | _record(value) for key, value in document.items()]
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    if not nested:
        return [document]
    length = max(map(len, nested.values()))
    records: list[dict[str, Any]] = [{} for _ in range(length)]
    for key, column in nested.items():
        cells = _records(column)
        if len(cells) == length:
            for record, cell in zip(records, cells, strict=True):
                if record.get("id", cell.get("id")) != cell.get("id", record.get("id")):
                    raise BenchError(f"The column {key!r} lists other ids than the one before it.")
                record |= {key if k == "value" else k: v for k, v in cell.items()}
    return records


def as_text(value: object) -> str:
    return "" if value is None else str(value)
