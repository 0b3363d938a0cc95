"""A file of predictions as a sheet. Its labels show where the header is, if it has one."""

from collections.abc import Callable, Collection, Sequence

from clarity_bench.formats import limits, sheets
from clarity_bench.formats.alignment import ADVICE, DISTINCT_SHARE, NAMELESS_ID, id_number
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.reading import Source
from clarity_bench.formats.sheets import Sheet, SheetRow

SPARE_ROWS = 50_000
"""So many are read in any case, to say what is wrong with them."""
HEADING_PARTS = ("pred", "label", "class")
HEADINGS = ("0", "y", "answer", "response", "output", "result")


def read_labels(
    source: Source, is_label: Callable[[str], bool], tasks: Collection[str], items: int
) -> Sheet:
    """Set the header apart from the rows, and drop any title above it."""
    most = limits.Limit(max(2 * items, SPARE_ROWS), f"rows for a split of {items:,} items", ADVICE)
    header, stream, _ = source.rows(is_label, most)
    rows = sheets.hold(stream, source.name, most)
    if header:
        return _unnested(Sheet(header, rows), source.name)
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
        if not (first and _is_heading(rows[first - 1].cell(0), tasks)):
            first = min(first, max(0, len(rows) - items))
    else:
        numbered = [place for place, cell in enumerate(cells) if cell.strip().isdecimal()]
        while first and numbered and _has_id(rows[first - 1], numbered[0]):
            first -= 1
    if first and len(rows[first - 1].cells) >= len(cells):
        header = rows[first - 1].cells  # files that were joined repeat it
        return Sheet(header, [row for row in rows[first:] if row.cells != header])
    return Sheet(_made_up_header(head[first:], len(cells)), rows[first:])


def _is_heading(line: str, tasks: Collection[str]) -> bool:
    name = normalise_name(line)
    is_listed = name in HEADINGS or name in map(normalise_name, tasks)
    return is_listed or any(part in name for part in HEADING_PARTS)


def _has_id(row: SheetRow, place: int) -> bool:
    """Then it is an item with an invalid label, unless it is pandas' header of 0, 1, 2."""
    counts_columns = row.cells == list(map(str, range(len(row.cells))))
    return row.cell(place).strip().isdecimal() and not counts_columns


def _made_up_header(head: Sequence[SheetRow], width: int) -> list[str]:
    header = [f"column {place}" for place in range(1, width + 1)]
    for place in range(width):
        distinct = {id_number(row.cell(place)) for row in head} - {None}
        if len(distinct) > len(head) * DISTINCT_SHARE:
            header[place] = NAMELESS_ID
    return header


def _unnested(table: Sheet, name: str) -> Sheet:
    """A field of a record within a record, such as `meta.id`, gets a column of its own."""
    fields = [
        (place, key)
        for place, value in enumerate((table.rows[0].values or ()) if table.rows else ())
        if isinstance(value, dict)
        for key in value
    ]
    if not fields:
        return table
    header = [*table.header, *(f"{table.header[place]}.{key}" for place, key in fields)]
    limits.COLUMNS.check(len(header), name)

    def widened(row: SheetRow) -> SheetRow:
        inner = {n: value for n, value in enumerate(row.values or ()) if isinstance(value, dict)}
        added = (sheets.as_text(inner.get(place, {}).get(key)) for place, key in fields)
        own = ("" if place in inner else cell for place, cell in enumerate(row.cells))
        return SheetRow(row.line, [*own, *added])

    return Sheet(header, sheets.hold(map(widened, table.rows), name))
