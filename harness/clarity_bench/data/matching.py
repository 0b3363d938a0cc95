"""Which item each row of a prediction file is about, going by the text that the row repeats."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from clarity_bench.base.errors import BenchError
from clarity_bench.data.overlap import words
from clarity_bench.data.split import Split
from clarity_bench.formats.alignment import Placed
from clarity_bench.formats.sheets import Sheet, SheetRow

SAMPLE_ROWS = 20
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
            texts = [_key(cell) for cell in cells if " " in cell and not self.is_label(cell)]
            if len(texts) >= len(sample) / 2:
                hits = [sum(text in index for text in texts) for index in self._indices]
                if max(hits) >= len(sample) / 2:
                    found[place] = self._indices[hits.index(max(hits))]
        return found

    def misplaced(self, placed: Placed) -> SheetRow | None:
        """The first row that has the text of another item than its own."""
        questions = [self.split.examples[item].question for item in placed]
        for place in range(len(self.table.header)):  # the usual case, and quick to tell
            if all(r.cell(place) == q for r, q in zip(placed.values(), questions, strict=True)):
                return None
        if not self.columns:
            return None
        rows = ((item, row, self._items_of(row)) for item, row in placed.items())
        return next((row for item, row, own in rows if own is not None and item not in own), None)

    def match(self) -> Placed:
        alike: dict[tuple[int, ...], list[SheetRow]] = defaultdict(list)
        for row in self.table.rows:
            if not (items := self._items_of(row)):
                raise self._refusal(row, "no item of the split has its text. Check --split")
            alike[tuple(sorted(items))].append(row)
        placed: Placed = {}
        for candidates, rows in alike.items():
            if len(rows) > len(candidates) or placed.keys() & set(candidates):
                raise self._refusal(rows[-1], "another row has its text too. Remove one")
            if not self._are_interchangeable(candidates, rows):
                ids = " and ".join(self.split.ids[item] for item in candidates[:3])
                raise self._refusal(rows[0], f"items {ids} all have its text. Add the answers")
            placed |= zip(candidates, rows, strict=False)
        return dict(sorted(placed.items()))

    @cached_property
    def _indices(self) -> list[Index]:
        """For the question, the answer and the whole turn."""
        indices: list[Index] = [{}, {}, {}]
        for item, example in enumerate(self.split.examples):
            for index, text in zip(indices, example, strict=True):
                index.setdefault(_key(text), set()).add(item)
        return indices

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
        return BenchError(f"{self.name}, line {row.line}: {cause}, or add a column of ids.")


def _key(text: str) -> str:
    return words(unicodedata.normalize("NFC", text))
