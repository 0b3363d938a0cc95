"""Find each item's row in a file of predictions, by its id or by its place."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from clarity_bench.base.errors import BenchError
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.sheets import HEAD, Sheet, SheetRow

Key = int | str
Placed = dict[int, SheetRow]
"""The row of each item, by the item's position in its split and in that order."""
_NUMBERED = re.compile(
    r"(\d{1,18})(?:[.,]0+)?|[A-Za-z#][\w /:#(-]{0,60}?(?<!\d)(\d{1,18})(?:\)|\.0+|\.[a-z]+)?"
)
ID_ENDINGS = ("id", "idx", "index", "row")
UNNAMED = ("", "unnamed:0", "indexlevel0")
"""What pandas calls its own row numbers. They are ids only if the file has no others."""
NAMELESS_ID = "unnamed id"
DISTINCT_SHARE = 0.75
"""A column with this many distinct values may be meant as ids."""
DENSE_SHARE, DENSE_ROWS = 0.9, 20
"""So many numbers that fill so much of their range are no lengths or counts, but number things."""
ADVICE = "Check --split, and give each item one prediction."


class _Column(NamedTuple):
    title: str
    values: list[Key]

    @property
    def is_called_id(self) -> bool:
        return is_id_name(normalise_name(self.title))

    @property
    def is_pandas_index(self) -> bool:
        return normalise_name(self.title) in UNNAMED

    @property
    def counts_rows(self) -> bool:
        return self.values in _numberings(list(range(len(self.values))))

    @property
    def rises(self) -> bool:
        numbers = [value for value in self.values if isinstance(value, int)]
        return self.values == sorted(set(numbers))

    @property
    def is_dense(self) -> bool:
        numbers = {value for value in self.values if isinstance(value, int)}
        if len(numbers) < max(DENSE_ROWS, DENSE_SHARE * len(self.values)):
            return False
        return len(numbers) >= DENSE_SHARE * (max(numbers) - min(numbers))

    @property
    def order(self) -> list[int]:
        return sorted(range(len(self.values)), key=self.values.__getitem__)

    def lists(self, keys: list[Key]) -> bool:
        return set(self.values) in map(set, _numberings(keys))


def is_id_name(name: str) -> bool:
    return name.endswith(ID_ENDINGS) or name in UNNAMED


def id_number(text: str) -> int | None:
    """Such as 7, 7.0, dev_7, task1/dev/7.json or tensor(7)."""
    match = _NUMBERED.fullmatch(text.strip())
    return int(match[1] or match[2]) if match else None


def named_id_column(table: Sheet, declared: str | None) -> int | None:
    """The column that says outright that it holds the ids."""
    names = list(map(normalise_name, table.header))
    wanted = (normalise_name(declared or "id"), "id", "index", "idx")
    places = (names.index(each) for each in wanted if each in names)
    return next((place for place in places if any(map(str.strip, table.column(place)))), None)


def align(
    table: Sheet, name: str, ids: Sequence[str], declared: str | None, partial: bool
) -> Placed:
    """By id if the file has ids, else as the rows come. Only by id may some items lack a row."""
    is_numbered = all(map(str.isdecimal, ids))
    keys: list[Key] = [int(each) if is_numbered else each for each in ids]

    def column(place: int) -> _Column:
        cells = map(str.strip, table.column(place))
        values = [
            cell if not is_numbered or (n := id_number(cell)) is None else n for cell in cells
        ]
        return _Column(table.header[place], values)

    def may_hold_ids(place: int) -> bool:
        cells = [row.cell(place).strip() for row in table.rows[:HEAD]]
        found = sum(id_number(c) is not None if is_numbered else bool(c) for c in cells)
        return found > DISTINCT_SHARE * len(cells)

    named = named_id_column(table, declared)
    others = [column(n) for n in range(len(table.header)) if n != named and may_hold_ids(n)]
    own = [each for each in others if each.is_called_id and not each.is_pandas_index]
    chosen = None if named is None else column(named)
    if chosen is None or chosen.counts_rows:
        _check_agreement([chosen, *own] if chosen else own, keys, name)
    if chosen := chosen or _likeliest_ids(others, keys, name, partial):
        return _by_id(table.rows, chosen.values, keys, name, chosen.title)
    if partial and len(table.rows) < len(keys):
        raise BenchError(
            f"{name} doesn't say which {len(table.rows)} of the {len(keys)} items it is about. "
            "Add a column 'id' with their ids, or their questions and answers."
        )
    return dict(enumerate(_in_order(table, name, keys)))


def _likeliest_ids(
    columns: list[_Column], keys: list[Key], name: str, partial: bool
) -> _Column | None:
    """A column that only counts the rows, and isn't called an id, says nothing new: it is last."""

    def rank(column: _Column) -> tuple[bool, bool]:
        is_own_id = column.is_called_id and not column.is_pandas_index
        return not is_own_id and column.counts_rows, not is_own_id

    for column in sorted(columns, key=rank):
        is_in_order = column.rises and len(column.values) == len(keys)
        if column.lists(keys) and (column.is_called_id or column.values in _numberings(keys)):
            return column
        if column.is_called_id:
            is_distinct = len(set(column.values)) > DISTINCT_SHARE * len(column.values)
            if is_distinct and not is_in_order and not (partial and column.counts_rows):
                return column  # `_by_id` tells what is wrong with them
        elif column.lists(keys) or (column.is_dense and not column.rises):
            raise BenchError(
                f"{name}: the column {column.title!r} numbers the items in another order "
                "than the rows. If it holds their ids, call it 'id'; if not, remove it."
            )
    return None


def _check_agreement(columns: list[_Column], keys: list[Key], name: str) -> None:
    """Ids may have been made after a shuffle, with the items' own beside them."""
    complete = [column for column in columns if column.lists(keys)]
    for first, second in pairwise(complete):
        if first.order != second.order:
            raise BenchError(
                f"{name}: the columns {first.title!r} and {second.title!r} give the rows to "
                "different items. Remove the one that doesn't hold the items' ids."
            )


def _numberings(keys: list[Key]) -> list[list[Key]]:
    """The items' ids, and the same counted from 1 if they count from 0."""
    if keys == list(range(len(keys))):
        return [keys, list(range(1, len(keys) + 1))]
    return [keys]


def _by_id(
    rows: list[SheetRow], values: list[Key], keys: list[Key], name: str, column: str
) -> Placed:
    found: dict[Key, SheetRow] = {}
    for key, row in zip(values, rows, strict=True):
        if (earlier := found.setdefault(key, row)) is not row:
            raise BenchError(
                f"{name}, line {row.line}: the id '{key}' is also on line {earlier.line}. {ADVICE}"
            )
    for numbering in _numberings(keys):
        if found.keys() == set(numbering):
            return {item: found[key] for item, key in enumerate(numbering)}
    known = set(keys)
    for key, row in found.items():
        if key not in known:
            raise BenchError(
                f"{name}, line {row.line}: the split has no item '{key}' (column {column!r}). "
                "Check --split, or remove the column of ids."
            )
    return {item: found[key] for item, key in enumerate(keys) if key in found}


def _in_order(table: Sheet, name: str, keys: list[Key]) -> list[SheetRow]:
    rows = table.rows
    if len(rows) == len(keys):
        return rows
    span = range(rows[0].line, rows[-1].line + 1)
    if len(span) == len(keys) and len(table.header) == 1:  # the empty lines are empty labels
        by_line = {row.line: row for row in rows}
        return [by_line.get(line, SheetRow(line, [])) for line in span]
    if len(rows) > len(keys):
        hint = f"Line {rows[len(keys)].line} is past the last."
    else:
        hint = f"It ends at line {rows[-1].line}, before item {keys[len(rows)]}."
    raise BenchError(
        f"{name} has {len(rows)} predictions, and the split has {len(keys)} items. {hint} {ADVICE}"
    )
