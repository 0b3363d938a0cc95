"""Which item each row of a prediction file is about, going by the text that the row repeats."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from clarity_bench.base.errors import BenchError
from clarity_bench.data.overlap import words
from clarity_bench.data.split import Split
from clarity_bench.formats.alignment import Placed
from clarity_bench.formats.sheets import Sheet, SheetRow

SAMPLE_ROWS = 20
TELLING_CHARACTERS = 15
"""A shorter piece of text could be a part of any item."""
STEM = 4
OWN_WORDS = 0.5
"""The share of a question's words, by their first letters, that its item's text must have."""
Index = dict[str, set[int]]
"""For each text, the positions of the items that have it."""


class TextMatcher:
    """A column holds the items' questions or answers if half of its cells do, under any name."""

    def __init__(self, table: Sheet, name: str, split: Split, is_label: Callable[[str], bool]):
        self.table, self.name, self.split, self.is_label = table, name, split, is_label

    @cached_property
    def columns(self) -> dict[int, Index]:
        sample = self.table.rows[:: max(1, len(self.table.rows) // SAMPLE_ROWS)]
        found = {}
        for place in range(len(self.table.header)):
            cells = [row.cell(place).strip() for row in sample]
            texts = [_key(cell) for cell in cells if self._is_prose(cell)]
            if len(texts) >= len(sample) / 2:
                hits = [sum(text in index for text in texts) for index in self._indices]
                if max(hits) >= len(sample) / 2:
                    found[place] = self._indices[hits.index(max(hits))]
        return found

    def confirms(self, placed: Placed) -> bool:
        """Whether a column has each item's very question: the usual case, and quick to tell."""
        pairs = [(row, self.split.examples[item].question) for item, row in placed.items()]
        places = range(len(self.table.header))
        return any(all(row.cell(place) == asked for row, asked in pairs) for place in places)

    def misplaced(self, placed: Placed) -> SheetRow | None:
        """The first row that has the text of another item than its own."""
        if not self.columns:
            return None
        rows = ((item, row, self._items_of(row)) for item, row in placed.items())
        return next((row for item, row, own in rows if own is not None and item not in own), None)

    def check_pieces(self, placed: Placed) -> None:
        """Text that was cut short or put in a prompt can't be matched, but it shows the order."""
        sample, items = _sample(placed), range(len(self.split))
        for place, column in enumerate(self.table.header):
            cells = [(item, row.cell(place)) for item, row in sample]
            texts = [(item, _key(cell)) for item, cell in cells if self._is_prose(cell)]
            strays = [text for item, text in texts if not self._overlaps(text, [item])]
            if len(strays) <= len(sample) / 2:
                continue
            if sum(self._overlaps(text, items) for text in strays) > len(sample) / 2:
                raise BenchError(
                    f"{self.name}: going by the column {column!r}, the rows aren't in the order of "
                    "the items. Give each row its item's own id, or its whole question."
                )

    def check_questions(self, placed: Placed, place: int) -> None:
        """A column of questions may have been cleaned or stemmed, but not be of another split."""
        shares = [
            len(stems & _stems(" ".join(self.split.examples[item][:3]))) / len(stems)
            for item, row in _sample(placed)
            if self._is_prose(row.cell(place)) and (stems := _stems(row.cell(place)))
        ]
        if shares and sum(shares) / len(shares) < OWN_WORDS:
            raise BenchError(
                f"{self.name}: the column {self.table.header[place]!r} doesn't hold the questions "
                "of the items that its rows would be given to. Check --split, or remove it."
            )

    def match(self) -> Placed:
        alike: dict[tuple[int, ...], list[SheetRow]] = defaultdict(list)
        for row in self.table.rows:
            if not (items := self._items_of(row)):
                raise self._refusal(
                    row, "no item of the split has its text. Check --split, or add ids"
                )
            alike[tuple(sorted(items))].append(row)
        placed: Placed = {}
        for candidates, rows in alike.items():
            if len(rows) > len(candidates) or placed.keys() & set(candidates):
                raise self._refusal(
                    rows[-1], "another row has its text too. Remove one, or add ids"
                )
            if not self._are_interchangeable(candidates, rows):
                ids = " and ".join(self.split.ids[item] for item in candidates[:3])
                raise self._refusal(rows[0], f"items {ids} all have its text. Add a column of ids")
            placed |= zip(candidates, rows, strict=False)
        return dict(sorted(placed.items()))

    @cached_property
    def _keys(self) -> list[list[str]]:
        return [list(map(_key, example)) for example in self.split.examples]

    @cached_property
    def _indices(self) -> list[Index]:
        """For the question, the answer and the whole turn."""
        indices: list[Index] = [{}, {}, {}]
        for item, keys in enumerate(self._keys):
            for index, key in zip(indices, keys, strict=True):
                index.setdefault(key, set()).add(item)
        return indices

    def _is_prose(self, cell: str) -> bool:
        return " " in cell.strip() and not self.is_label(cell)

    def _overlaps(self, text: str, items: Iterable[int]) -> bool:
        return len(text) >= TELLING_CHARACTERS and any(
            text in own or (len(own) >= TELLING_CHARACTERS and own in text)
            for item in items
            for own in self._keys[item]
        )

    def _items_of(self, row: SheetRow) -> set[int] | None:
        """None if all of its text is unknown."""
        keys = ((index, _key(row.cell(place))) for place, index in self.columns.items())
        found = [index[key] for index, key in keys if key and key in index]
        return set.intersection(*found) if found else None

    def _are_interchangeable(self, items: tuple[int, ...], rows: list[SheetRow]) -> bool:
        """Whether the score is the same, whichever of the items each row is given to."""
        labels = {tuple(filter(self.is_label, row.cells)) for row in rows}
        if len(rows) == len(items) and len(labels) == 1:
            return True
        golds = [gold[list(items)] for gold in self.split.gold.values()]
        return bool(golds) and all((gold == gold[0]).all() for gold in golds)

    def _refusal(self, row: SheetRow, cause: str) -> BenchError:
        return BenchError(f"{self.name}, line {row.line}: {cause}.")


def _sample(placed: Placed) -> list[tuple[int, SheetRow]]:
    return list(placed.items())[:: max(1, len(placed) // SAMPLE_ROWS)]


def _stems(text: str) -> set[str]:
    return {word[:STEM] for word in _key(text).split() if len(word) >= STEM}


def _key(text: str) -> str:
    return words(unicodedata.normalize("NFC", text)) or text.strip()
