"""The ways to divide a run's items: by length, by agreement, and by the declared columns."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.data.split import Split
from clarity_bench.scoring import diagnostics
from clarity_bench.scoring.diagnostics import Slices
from clarity_bench.store.run import Run

WORDS, AGREEMENT, YEAR = "answer words", "distinct labels", "year"
MOST_VALUES = 30
"""A column with more, such as a date, is divided only on request."""
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)")
_DATE = re.compile(
    rf"\d[\w,]*[ ./-]+{_YEAR.pattern}|{_YEAR.pattern}[./-]\d|[a-z]\.? {_YEAR.pattern}"
)


def built_in_slices(run: Run, task: str, data: Split | None) -> dict[str, Slices]:
    """Those that the text and the gold allow."""
    found = {}
    if data is not None:
        found[WORDS] = diagnostics.length_slices(answer_words(data))
    if (votes := annotations(run, task)) is not None:
        found[AGREEMENT] = diagnostics.agreement_slices(votes)
    return found


def answer_words(data: Split) -> Array:
    return np.array([_count_words(example.answer) for example in data.examples])


@lru_cache(maxsize=50_000)  # a site asks for each run and task
def _count_words(text: str) -> int:
    return len(text.split())


def annotations(run: Run, task: str) -> Array | None:
    """Each annotator's label for this task, if there are several annotators."""
    votes = run.items.any_gold.get(task, run.items.gold.get(task))
    return votes if votes is not None and votes.shape[1] > 1 else None


def usual_column_slices(run: Run) -> dict[str, Slices]:
    return {
        name: _by_value(cells)
        for name, cells in _columns(run).items()
        if 1 < len(set(cells)) <= MOST_VALUES
    }


def column_slices(run: Run, name: str) -> Slices:
    columns = _columns(run)
    if not columns:
        raise BenchError(
            f"{run.record.benchmark} declares no column to divide by. "
            "List some as `descriptive` under its `columns` in benchmarks.toml."
        )
    is_empty = name in columns and not any(columns[name])
    if is_empty or (name == YEAR and name not in columns):
        raise BenchError(
            f"The items of {run.record.split} have no {name}. "
            "Analyze a run on a split that has it, such as one made with --split cv."
        )
    if name not in columns:
        raise unknown("column", name, columns)
    return _by_value(columns[name])


def _columns(run: Run) -> Mapping[str, Sequence[str]]:
    """The declared columns, and the year of the first that holds dates."""
    columns = run.items.descriptive
    for cells in columns.values():
        if any(cells) and all(_DATE.search(cell) for cell in set(cells) if cell):
            years = [match[0] if (match := _YEAR.search(cell)) else "" for cell in cells]
            return {YEAR: years, **columns}
    return columns


def _by_value(cells: Sequence[str]) -> Slices:
    values = np.array(cells, dtype=object)
    return {value or "(not given)": values == value for value in sorted(set(cells), key=_order)}


def _order(cell: str) -> tuple[bool, str]:
    """Whole numbers by their size, and an empty cell last."""
    return not cell, cell.zfill(20) if cell.isdecimal() else cell
