"""Give each row of a prediction file to its item, and notice when that has gone wrong."""

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import Columns
from clarity_bench.data.matching import TextMatcher
from clarity_bench.data.split import Indices
from clarity_bench.formats import alignment
from clarity_bench.formats.alignment import Placed
from clarity_bench.formats.names import normalise_name

STANDARD_ERRORS = 2
"""Labels beat chance if they agree with the gold by so many more than they would if shuffled."""


def place_rows(texts: TextMatcher, columns: Columns, partial: bool) -> Placed:
    placed, ids = _by_ids_text_or_order(texts, columns, partial), texts.split.ids
    if len(placed) == len(ids):
        return placed
    if not partial:
        first = next(key for item, key in enumerate(ids) if item not in placed)
        raise BenchError(
            f"{texts.name} has no prediction for item {first}, and lacks "
            f"{len(ids) - len(placed)} of {len(ids)} in all. Check --split, or score only the "
            "items that it has with --partial."
        )
    if not (texts.confirms(placed) or texts.columns):
        _check_not_row_numbers(placed, texts.name, ids[0])
    return placed


def _by_ids_text_or_order(texts: TextMatcher, columns: Columns, partial: bool) -> Placed:
    """Text overrules the order of the rows, but not a column of ids."""
    table = texts.table
    ids = alignment.named_id_column(table, columns.id)
    try:
        placed = alignment.align(table, texts.name, texts.split.ids, columns.id, partial)
    except BenchError:
        if ids is not None or not texts.columns:
            raise
        return texts.match()
    if texts.confirms(placed):
        return placed
    if (row := texts.misplaced(placed)) is None:
        texts.check_pieces(placed)
        names = set(map(normalise_name, columns.choices()["question"]))
        for place, name in enumerate(table.header):
            if normalise_name(name) in names and not texts.columns:
                texts.check_questions(placed, place)
        return placed
    if ids is not None:
        raise BenchError(
            f"{texts.name}, line {row.line}: its {table.header[ids]!r} names one item, and its "
            "text is that of another. If that column only numbers the rows, remove it."
        )
    return texts.match()


def _check_not_row_numbers(placed: Placed, name: str, first_id: str) -> None:
    """In a part of a split, nothing tells ids from row numbers, or shows where they start."""
    first, last = min(placed), max(placed)
    if first_id == "0" and first == 1 and len(placed) >= max(2, alignment.DENSE_SHARE * last):
        raise BenchError(
            f"{name}: its ids seem to count from 1, and the split's count from 0. Give each row "
            "its item's own id, or add a column with its question."
        )
    if last < len(placed):
        warn(
            f"{name} has the split's first {len(placed)} ids. If they only number its rows, "
            "the score is wrong: give each item's own id."
        )


def beats_chance(labels: Indices, gold: Indices) -> bool:
    """Whether the labels are right more often than they would be in a random order."""
    shares = [(gold == label).any(axis=1).mean() for label in range(labels.max() + 1)]
    chances = np.array([*shares, 0.0])[labels]  # an invalid label, -1, is never right
    hits = (gold == labels[:, None]).any(axis=1)[labels >= 0].sum()
    return bool(hits > chances.sum() + STANDARD_ERRORS * np.sqrt((chances * (1 - chances)).sum()))
