"""A user's further training rows, kept away from everything that is validated or scored."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from clarity_bench.data import tables
from clarity_bench.data.declaration import HELD_OUT, Benchmark, Task
from clarity_bench.data.files import read_table
from clarity_bench.data.loading import parse_gold
from clarity_bench.data.split import Example, Indices, Split
from clarity_bench.errors import BenchError

TELLING_WORDS = 20
"""An answer this long is no stock phrase, so it identifies its item whatever the question."""


def read_extra(path: Path, benchmark: Benchmark, tasks: Sequence[Task]) -> Split:
    """The ids are line numbers. A derived task's labels may be left to the taxonomy."""
    texts = benchmark.columns.choices()
    labels = {name: [*each, name] for name, each in benchmark.splits["train"].gold.items()}
    table = read_table(path, chain(*texts.values(), *labels.values()))

    def place(choices: Sequence[str]) -> int:
        return tables.require_column(table.header, choices, path.name, "Rename or add it.")

    def gold(task: Task) -> Indices:
        if (
            task.derived_from
            and tables.find_column(table.header, labels[task.name], path.name) is None
        ):
            finer = benchmark.task(task.derived_from)
            return np.array(task.parents(finer))[gold(finer)]
        cells = table.column(place(labels[task.name]))
        return parse_gold(task, [cells], table.lines, Path(path.name))

    places = [place(texts["question"]), place(texts["answer"])]
    full = tables.find_column(table.header, texts["full_question"], path.name)
    places.append(places[0] if full is None else full)
    return Split(
        list(map(str, table.lines)),
        list(map(Example, *map(table.column, places))),
        {task.name: gold(task) for task in tasks},
    )


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def refuse_repeats(extra: Split, scored: Split, split: str) -> None:
    def mark(example: Example) -> tuple[object, ...]:
        answer = _words(example.answer)
        # Rows made from train's own answers are the point of augmentation: see `apart_from`.
        is_telling = len(answer) >= TELLING_WORDS and split not in HELD_OUT
        return (answer,) if is_telling else (_words(example.question), answer)

    items = dict(zip(map(mark, scored.examples), scored.ids, strict=True))
    marks = zip(extra.ids, map(mark, extra.examples), strict=True)
    if repeats := [(line, items[each]) for line, each in marks if each in items]:
        raise BenchError(
            f"Line {repeats[0][0]} of the extra rows repeats item {repeats[0][1]} of {split} "
            f"({len(repeats)} such in all). Remove them: they would raise the score unfairly."
        )


def apart_from(extra: Split, held_out: Split) -> Split:
    """The rows that share no answer with the part of train that a fit holds out."""
    answers = {_words(example.answer) for example in held_out.examples}
    rows = enumerate(extra.examples)
    return extra.take(row for row, example in rows if _words(example.answer) not in answers)
