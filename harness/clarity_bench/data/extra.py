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
from clarity_bench.data.split import Example, Indices, Split, most_frequent
from clarity_bench.errors import BenchError

TELLING_WORDS = 20
"""An answer this long is no stock phrase, so it identifies its item whatever the question."""


def read_extra(path: Path, benchmark: Benchmark, tasks: Sequence[Task]) -> Split:
    """The ids are line numbers. A derived task's labels may be left to the taxonomy."""
    texts, declared = benchmark.columns.choices(), benchmark.splits["train"].gold
    name = path.name  # the path is the store's copy, which the user doesn't know
    table = read_table(path, chain(*texts.values(), *declared.values(), declared), name)

    def cells(choices: Sequence[str]) -> list[str]:
        return table.column(tables.require_column(table.header, choices, name, "Rename or add it."))

    def has(*choices: str) -> bool:
        return tables.find_column(table.header, choices, name) is not None

    def gold(task: Task) -> Indices:
        columns = [cells([each]) for each in declared[task.name] if has(each)]
        finer = benchmark.tasks.get(task.derived_from or "")
        derived = None
        if finer and has(*declared[finer.name], finer.name):
            derived = np.array([*task.parents(finer), -1])[gold(finer)]
            if not (columns or has(task.name)):
                return np.asarray(derived)
        columns = columns or [cells([*declared[task.name], task.name])]
        given = parse_gold(task, columns, table.lines, Path(name))
        if derived is not None:
            for row in np.flatnonzero(~(derived == most_frequent(given)[:, None]).any(axis=1)):
                raise BenchError(
                    f"{name}, line {table.rows[row].line}: its {task.derived_from} label doesn't "
                    f"fall under its {task.name} label. Mend one, or leave {task.name} out."
                )
        return given

    questions, answers = cells(texts["question"]), cells(texts["answer"])
    turns = cells(texts["full_question"]) if has(*texts["full_question"]) else questions
    examples = [Example(q, a, t or q) for q, a, t in zip(questions, answers, turns, strict=True)]
    return Split(list(map(str, table.lines)), examples, {task.name: gold(task) for task in tasks})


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
