"""JSON and JSON Lines as records: one dictionary for each row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TextIO

from clarity_bench.base.errors import BenchError
from clarity_bench.formats import limits
from clarity_bench.formats.text import FENCE, lines_of

Record = dict[str, Any]
IsKnown = Callable[[str], bool]
_START = re.compile(r"""\s*(\{\s*["'}]|\[\s*([]["'{]|(null|NaN|-?[\d.]+)\s*,))""")
_ASIDE = re.compile(rf"^({FENCE}|//[^\r\n]*)", re.MULTILINE)
"""No line of JSON can start so, not even within a string."""
_NUMBERED = re.compile(r".*\d")


def is_json(start: str) -> bool:
    """A title such as `[DRAFT] Interviews` isn't."""
    return bool(_START.match(_ASIDE.sub("", start)))


def is_json_lines(file: TextIO, is_named_so: bool) -> bool:
    """Whether the first line is a whole value, and more follows or it is a file of one record."""
    pieces = islice(iter(partial(file.readline, limits.LINE.most), ""), limits.EMPTY_ROWS.most)
    try:
        first, *more = islice(filter(str.strip, (_ASIDE.sub("", piece) for piece in pieces)), 2)
        is_lone_record = is_named_so and first.lstrip().startswith("{")
        return bool(more or is_lone_record) and json.loads(first) is not None
    except (ValueError, RecursionError):
        return False


def from_lines(file: TextIO, name: str) -> Iterator[tuple[int, Record]]:
    last = 0
    for number, line in enumerate(lines_of(file, name), 1):
        if (text := _ASIDE.sub("", line)).strip():
            last = number
            yield number, _record(_parse(text, name, number))
        else:
            limits.EMPTY_ROWS.check(number - last, name, last + 1)


def parse_document(text: str, name: str) -> Any:
    limits.JSON_VALUES.check(sum(map(text.count, ",[{")), name)
    return _parse(_ASIDE.sub("", text), name)


def from_document(document: Any, name: str, is_known: IsKnown) -> Iterator[tuple[int, Record]]:
    """Records, bare values, values by id, or columns of either."""
    try:
        yield from enumerate(_records(document, name, is_known), 1)
    except RecursionError as error:
        raise _too_deep(name) from error


def keys_of(
    records: Iterable[tuple[int, Record]], name: str, most: limits.Limit | None
) -> list[str]:
    keys: Record = {}
    for count, (_, record) in enumerate(records, 1):
        keys |= record
        limits.COLUMNS.check(len(keys), name)
        if most:
            most.check(count, name)
    return list(keys)


def _parse(text: str, name: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line or error.lineno}"
        raise BenchError(f"{place}: not JSON: {error.msg}. Mend it.") from error
    except ValueError as error:
        raise BenchError(f"{name} has a number of thousands of digits. Quote it.") from error
    except RecursionError as error:
        raise _too_deep(name) from error


def _too_deep(name: str) -> BenchError:
    return BenchError(f"{name} nests too deeply. Give one flat record a row.")


def _record(value: object) -> Record:
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], int):
        return {"id": value[0], "value": value[1]}
    return value if isinstance(value, dict) else {"value": value}


def _records(document: list[Any] | Record, name: str, is_known: IsKnown) -> Iterable[Record]:
    if isinstance(document, list):
        return map(_record, document)
    if _is_by_id(document, is_known):
        return ({"id": key} | _record(value) for key, value in document.items())
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    if not nested:
        return [document]
    length = max(map(len, nested.values()))
    columns = {key: column for key, column in nested.items() if len(column) == length}
    cells = zip(*(_records(column, name, is_known) for column in columns.values()), strict=False)
    return (_joined(zip(columns, row, strict=True), name) for row in cells)


def _is_by_id(document: Record, is_known: IsKnown) -> bool:
    """Whether its keys are such as 7 or dev_7, or its values are mostly labels."""
    values = document.values()
    if any(isinstance(value, list) for value in values):
        return all(map(str.isdecimal, document))
    if all(map(_NUMBERED.fullmatch, document)):
        return True
    return sum(isinstance(value, str) and is_known(value) for value in values) > len(values) / 2


def _joined(cells: Iterable[tuple[str, Record]], name: str) -> Record:
    record: Record = {}
    for key, cell in cells:
        if record.get("id", cell.get("id")) != cell.get("id", record.get("id")):
            raise BenchError(
                f"{name}: the column {key!r} lists other ids than the one before it. "
                "Give one record a row."
            )
        record |= {key if field == "value" else field: value for field, value in cell.items()}
    return record
