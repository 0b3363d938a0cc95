"""Find the header of a prediction file, and the row of each item."""

from collections.abc import Callable, Sequence

from clarity_bench.data import tables
from clarity_bench.data.declaration import squash
from clarity_bench.data.tables import Row, Table
from clarity_bench.errors import BenchError

ID_ENDINGS = ("id", "idx", "index", "row")
UNNAMED = ("", "unnamed:0")
"""What pandas calls its own row numbers. They are ids only if the file has no others."""
ADVICE = "Check --split, and give each item one prediction."


def parse(text: str, name: str, is_label: Callable[[str], bool], items: int) -> Table:
    """Set the header, if there is one, apart from the rows, and drop any title above it."""
    if tables.is_json(text):
        return tables.json_table(text, name)
    rows = tables.delimited(text, name, is_label)
    head = rows[: tables.HEAD]
    width = max((len(row.cells) for row in head), default=0)
    hits = [sum(is_label(row.cell(place)) for row in head) for place in range(width)]
    if not any(hits):
        return Table(rows[0].cells if rows else [], rows)
    places = [place for place in range(width) if hits[place] >= max(hits) / 2]
    first = next(n for n, row in enumerate(head) if any(is_label(row.cell(p)) for p in places))
    cells = rows[first].cells
    if sum(bool(cell.strip()) for cell in cells) == 1:
        # Lines above the first label are a heading, or invalid labels if the count needs them.
        first = min(first, max(0, len(rows) - items))
    else:  # a row above that has its id, but an invalid label, is no header either
        numbers = [place for place, cell in enumerate(cells) if _number(cell) is not None]
        while first and numbers and _number(rows[first - 1].cell(numbers[0])) is not None:
            first -= 1
    if first and len(rows[first - 1].cells) >= len(cells):
        return Table(rows[first - 1].cells, rows[first:])
    header = [f"column {place}" for place in range(1, len(cells) + 1)]
    for place in range(len(cells)):
        if len({_number(row.cell(place)) for row in head[first:]} - {None}) == len(head) - first:
            header[place] = "id"
            break
    return Table(header, rows[first:])


def align(table: Table, name: str, ids: Sequence[str], declared: str | None) -> list[Row]:
    """A row for each item: by id if the file has ids, else as they come."""
    keys = list(map(_key, ids))
    names = list(map(squash, table.header))
    filled = [place for place in range(len(names)) if table.rows[0].cell(place).strip()]
    for wanted in (squash(declared or "id"), "id", "index", "idx"):
        if wanted in names and names.index(wanted) in filled:
            return _by_id(table, names.index(wanted), name, keys)
    if len(table.rows) != len(keys):
        raise _miscount(table.rows, name, keys)
    numbering = [place for place in filled if _numbers_the_items(table.rows, place, keys)]
    for place in sorted(numbering, key=lambda place: names[place] in UNNAMED):
        rows = _by_id(table, place, name, keys)
        if rows == table.rows or names[place].endswith(ID_ENDINGS) or names[place] in UNNAMED:
            return rows
        raise BenchError(
            f"{name}: the column {table.header[place]!r} numbers the items in another order than "
            "the rows. If it holds their ids, call it 'id'; if not, remove it."
        )
    return table.rows


def _number(text: str) -> int | None:
    digits = text.strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


def _key(text: str) -> int | str:
    number = _number(text)
    return text.strip() if number is None else number


def _numberings(keys: list[int | str]) -> list[list[int | str]]:
    """The items' ids, and the same counted from 1 if they count from 0."""
    if keys == list(range(len(keys))):
        return [keys, list(range(1, len(keys) + 1))]
    return [keys]


def _numbers_the_items(rows: list[Row], place: int, keys: list[int | str]) -> bool:
    if isinstance(_key(rows[0].cell(place)), str) and isinstance(keys[0], int):
        return False
    found = {_key(row.cell(place)) for row in rows}
    return any(found == set(numbering) for numbering in _numberings(keys))


def _by_id(table: Table, place: int, name: str, keys: list[int | str]) -> list[Row]:
    rows: dict[int | str, Row] = {}
    for row in table.rows:
        key = _key(row.cell(place))
        if (earlier := rows.setdefault(key, row)) is not row:
            raise BenchError(
                f"{name}, line {row.line}: the id '{key}' is also on line {earlier.line}. {ADVICE}"
            )
    for numbering in _numberings(keys):
        if rows.keys() == set(numbering):
            return [rows[key] for key in numbering]
    known = set(keys)
    for key, row in rows.items():
        if key not in known:
            raise BenchError(
                f"{name}, line {row.line}: the split has no item '{key}' (column "
                f"{table.header[place]!r}). Check --split, or remove the column of ids."
            )
    missing = [key for key in keys if key not in rows]
    raise BenchError(
        f"{name} has no prediction for item {missing[0]}, and lacks {len(missing)} of "
        f"{len(keys)} in all. {ADVICE}"
    )


def _miscount(rows: list[Row], name: str, keys: list[int | str]) -> BenchError:
    lines = [row.line for row in rows]
    if len(lines) > len(keys):
        hint = f"Line {lines[len(keys)]} is past the last."
    elif lines[-1] - lines[0] + 1 == len(keys):
        hint = f"Line {min(set(range(lines[0], lines[-1])) - set(lines))} is empty."
    else:
        hint = f"It ends at line {lines[-1]}, before item {keys[len(lines)]}."
    return BenchError(
        f"{name} has {len(lines)} predictions, and the split has {len(keys)} items. {hint} {ADVICE}"
    )
