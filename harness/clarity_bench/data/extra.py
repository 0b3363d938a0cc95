"""A user's further training rows, kept away from everything that is validated or scored."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.data.declaration import HELD_OUT, Benchmark, Task
from clarity_bench.data.loading import parse_gold, warn_of_empty_text
from clarity_bench.data.overlap import are_near_copies, identity, words
from clarity_bench.data.split import Indices, Split, most_frequent, with_other_questions
from clarity_bench.formats import sheets
from clarity_bench.formats.reading import read_sheet

SOURCE = "source_id"
"""The optional column that names the row of train from which an extra row was made."""


def read_extra(path: Path, benchmark: Benchmark, tasks: Sequence[Task]) -> Split:
    """The ids are line numbers. A derived task's labels may be left to the taxonomy."""
    texts, declared = benchmark.columns.choices(), benchmark.splits["train"].gold
    name = path.name  # the path is the store's copy, which the user doesn't know
    table = read_sheet(path, chain(*texts.values(), *declared.values(), declared), name)

    def cells(choices: Sequence[str]) -> list[str]:
        return table.column(sheets.require_column(table.header, choices, name, "Rename or add it."))

    def has(*choices: str) -> bool:
        return sheets.find_column(table.header, choices, name) is not None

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
            agrees = (derived == most_frequent(given)[:, None]).any(axis=1)
            if not agrees.all():
                raise BenchError(
                    f"{name}, line {table.lines[agrees.argmin()]}: its {task.derived_from} label "
                    f"doesn't fall under its {task.name} label. Mend one, or leave {task.name} out."
                )
        return given

    def has_labels(task: Task) -> bool:
        names = filter(None, (task.name, task.derived_from))
        return any(has(*declared[each], each) for each in names)

    labelled = [task.name for task in tasks if has_labels(task)]
    if labelled and (bare := [task.name for task in tasks if task.name not in labelled]):
        raise BenchError(
            f"{name} has no {bare[0]} labels. Add a column {bare[0]!r}, or train only what it has "
            f"labels for, with --set tasks={','.join(labelled)}."
        )
    questions, answers = cells(texts["question"]), cells(texts["answer"])
    turns = cells(texts["full_question"]) if has(*texts["full_question"]) else questions
    rows = [(q, a, turn or q) for q, a, turn in zip(questions, answers, turns, strict=True)]
    warn_of_empty_text(rows, table.lines, name)
    described = [each for each in (*benchmark.columns.descriptive, SOURCE) if has(each)]
    return Split(
        list(map(str, table.lines)),
        with_other_questions(rows),
        {task.name: gold(task) for task in tasks},
        {each: list(map(str.strip, cells([each]))) for each in described},
    )


def refuse_repeats(extra: Split, scored: Split, split: str) -> None:
    # Rows made from train's own answers are the point of augmentation: see `apart_from`.
    by_answer = split not in HELD_OUT
    pairs = zip(scored.examples, scored.ids, strict=True)
    items = {identity(example, by_answer=by_answer): key for example, key in pairs}
    repeats = [
        (line, items[each])
        for line, example in zip(extra.ids, extra.examples, strict=True)
        if (each := identity(example, by_answer=by_answer)) in items
    ]
    if repeats:
        raise BenchError(
            f"Line {repeats[0][0]} of the extra rows repeats item {repeats[0][1]} of {split} "
            f"({len(repeats)} such in all). Remove them: they would raise the score unfairly."
        )


def apart_from(extra: Split, held_out: Split, train: Split) -> Split:
    """The extra rows that don't stem from the part of train that a fit holds out.

    A row stems from there if it, or the source that it names, shares an answer with that part.
    Without a source, it is enough that the row is a near-copy of one there.
    """
    held_answers = {words(example.answer) for example in held_out.examples}
    originals = dict(zip(train.ids, train.examples, strict=True))
    is_near = are_near_copies(extra.examples, held_out.examples, train.examples)
    kept = []
    for row, typed in enumerate(extra.descriptive.get(SOURCE, [""] * len(extra))):
        # pandas writes 7 as 7.0 in a column that has gaps.
        source = typed if typed in originals else typed.removesuffix(".0")
        if source and source not in originals:
            raise BenchError(
                f"Line {extra.ids[row]} of the extra rows has the {SOURCE} {source!r}, and train "
                "has no such id. Mend it, or leave it empty."
            )
        stems = words(originals[source].answer) in held_answers if source else is_near[row]
        if not stems and words(extra.examples[row].answer) not in held_answers:
            kept.append(row)
    return extra.take(kept)
