"""Find the header of a prediction file, and the row of each item."""

import re
from collections.abc import Callable, Sequence

from clarity_bench.base.errors import BenchError
from clarity_bench.formats import sheets
from clarity_bench.formats.limits import Limit
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.reading import Source
from clarity_bench.formats.sheets import Sheet, SheetRow

Key = int | str
Placed = dict[int, SheetRow]
"""The row of each item, by the item's position in its split and in that order."""
_NUMBERED = re.compile(r"(?:[A-Za-z][A-Za-z_ -]*|#)?(\d{1,18})(?:[.,]0+)?")
ID_ENDINGS = ("id", "idx", "index", "row")
UNNAMED = ("", "unnamed:0", "indexlevel0")
"""What pandas calls its own row numbers. They are ids only if the file has no others."""
NAMELESS_ID = "unnamed id"
DISTINCT_SHARE = 0.75
"""A column with this many distinct values may be meant as ids."""
SPARE_ROWS = 50_000
"""So many are read in any case, to say what is wrong with them."""
HEADINGS = ("pred", "label", "class")
ADVICE = "Check --split, and give each item one prediction."


def parse(source: Source, is_label: Callable[[str], bool], items: int) -> Sheet:
    """Set the header, if there is one, apart from the rows, and drop any title above it."""
    most = Limit(max(2 * items, SPARE_ROWS), f"rows for a split of {items:,} items", ADVICE)
    header, stream, _ = source.rows(is_label, most)
    rows = sheets.hold(stream, source.name, most)
    if header:
        return Sheet(header, rows)
    head = rows[: sheets.HEAD]
    width = max((len(row.cells) for row in head), default=0)
    hits = [sum(is_label(row.cell(place)) for row in head) for place in range(width)]
    if not any(hits):
        return Sheet(rows[0].cells if rows else [], rows)
    places = [place for place in range(width) if hits[place] >= max(hits) / 2]
    first = next(n for n, row in enumerate(head) if any(is_label(row.cell(p)) for p in places))
    cells = rows[first].cells
    if sum(bool(cell.strip()) for cell in cells) == 1:
        # Lines above the first label are a heading, or invalid labels if the count needs them.
        if not (
            first and any(word in normalise_name(rows[first - 1].cell(0)) for word in HEADINGS)
        ):
            first = min(first, max(0, len(rows) - items))
    else:  # a row above that has its id, but an invalid label, is no header either
        numbers = [place for place, cell in enumerate(cells) if cell.strip().isdecimal()]
        while first and numbers and rows[first - 1].cell(numbers[0]).strip().isdecimal():
            first -= 1
    if first and len(rows[first - 1].cells) >= len(cells):
        header = rows[first - 1].cells  # files that were joined repeat it
        return Sheet(header, [row for row in rows[first:] if row.cells != header])
    header = [f"column {place}" for place in range(1, len(cells) + 1)]
    for place in range(len(cells)):
        distinct = {_number(row.cell(place)) for row in head[first:]} - {None}
        if len(distinct) > (len(head) - first) * DISTINCT_SHARE:
            header[place] = NAMELESS_ID
            break
    return Sheet(header, rows[first:])


def is_id_name(name: str) -> bool:
    return name.endswith(ID_ENDINGS) or name in UNNAMED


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

    def column(place: int) -> list[Key]:
        cells = (row.cell(place).strip() for row in table.rows)
        return [cell if not is_numbered or (n := _number(cell)) is None else n for cell in cells]

    def by_id(place: int) -> Placed:
        return _by_id(table.rows, column(place), keys, name, table.header[place])

    names = list(map(normalise_name, table.header))
    filled = [place for place in range(len(names)) if table.rows[0].cell(place).strip()]
    if (named := named_id_column(table, declared)) is not None:
        return by_id(named)
    for place in sorted(filled, key=lambda place: names[place] in UNNAMED):
        if is_numbered and _number(table.rows[0].cell(place)) is None:
            continue
        values = column(place)
        distinct = set(values)
        if any(distinct == set(numbering) for numbering in _numberings(keys)):
            placed = by_id(place)
            if list(placed.values()) == table.rows or is_id_name(names[place]):
                return placed
            raise BenchError(
                f"{name}: the column {table.header[place]!r} numbers the items in another order "
                "than the rows. If it holds their ids, call it 'id'; if not, remove it."
            )
        is_meant = is_id_name(names[place]) and len(distinct) > DISTINCT_SHARE * len(values)
        rises = all(isinstance(v, int) for v in distinct) and values == sorted(distinct)
        counts_rows = partial and values in _numberings(list(range(len(values))))
        if is_meant and not counts_rows and not (rises and len(values) == len(keys)):
            return by_id(place)  # which tells what is wrong with them
    if partial and len(table.rows) < len(keys):
        raise BenchError(
            f"{name} doesn't say which {len(table.rows)} of the {len(keys)} items it is about. "
            "Add a column 'id' with their ids, or their questions and answers."
        )
    return dict(enumerate(_in_order(table, name, keys)))


def _number(text: str) -> int | None:
    """Such as 7, 7.0 or dev_7."""
    match = _NUMBERED.fullmatch(text.strip())
    return int(match[1]) if match else None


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
