"""`bench table`: the table of results for a paper."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.notices import warn
from clarity_bench.report.comparison import Seeds, compare_seeds, distinct_names
from clarity_bench.report.paper import PaperTable, TableScore
from clarity_bench.report.published import PublishedBoard, published_boards
from clarity_bench.report.render.tables import one_line
from clarity_bench.scoring.resampling import RESAMPLES
from clarity_bench.scoring.significance import holm
from clarity_bench.store.catalogue import Catalogue, with_name
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run, require_alike
from clarity_bench.store.workspace import Workspace

MAX_ROWS, MAX_DIGITS = 100, 6
Reference = str | Run | Sequence[Run]


def table(
    *runs: Reference,
    names: Mapping[str, str] | None = None,
    splits: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
    baseline: Reference | None = None,
    caption: str | None = None,
    label: str = "tab:results",
    digits: int = 3,
    wide: bool = False,
    workspace: Workspace | None = None,
) -> PaperTable:
    """A row for each system, with the mean and deviation of its seeds. It never trains.

    Args:
        runs: The rows, in order: stored or committed runs, their names or ids, or the names of
            published results. A name brings all its seeds, and so does a list of runs.
        names: What to call the rows. A key is a row as it is given in `runs`, or its run's name.
        splits: The columns; by default, dev.
        tasks: The columns of each split; by default, every task that a row has.
        baseline: Test each other run against this one. If it is not a row, it becomes the first.
        caption: The start of the caption, which goes on to explain the marks.
        label: For LaTeX's \\ref.
        digits: After the decimal point.
        wide: In LaTeX, span both columns of the page.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    benchmark = workspace.benchmark
    _check_options(len(runs), label, digits)
    splits, asked = _listed(splits) or ["dev"], _listed(tasks)
    for split in splits:
        if split not in benchmark.splits:
            benchmark.check_split(split)
    tasks = [benchmark.task(task).name for task in asked or benchmark.tasks]

    boards = [board for board in published_boards() if board.benchmark == benchmark.name]
    catalogue = Catalogue(workspace)
    rows = [_find_row(reference, splits, catalogue, boards) for reference in runs]
    base = None if baseline is None else _find_row(baseline, splits, catalogue, boards)
    if base is not None:
        if not base.seeds:
            raise BenchError(f"{base.system} is only a published figure, so it can't be tested.")
        base = next((row for row in rows if row.identity == base.identity), base)
        rows = rows if base in rows else [base, *rows]
    _name(rows, names or {})

    scores: list[TableScore] = []
    for split in splits:
        columns = [list(_column(rows, base, split, task, boards)) for task in tasks]
        if not (all(columns) if asked else any(columns)):
            what = f"{tasks[columns.index([])]} on {split}" if asked else split
            raise BenchError(
                f"No row has a score for {what}. Run them with --split {split}, which needs "
                "that split's gold, or leave the column out."
            )
        scores += [score for column in columns for score in column]
    order, tested_against = [row.name for row in rows], base.name if base else None
    return PaperTable(order, scores, tested_against, caption, label, digits, wide)


@dataclass(eq=False)
class _Row:
    typed: str | None
    """The text by which the user chose it."""
    system: str
    name: str
    record: Record | None = None
    """That of one of its runs. A published result has none."""
    seeds: dict[str, Seeds] = field(default_factory=dict)
    """By split."""

    @property
    def identity(self) -> tuple[str, list[str]]:
        return self.system, [run.id for seeds in self.seeds.values() for run in seeds]


def _find_row(
    reference: Reference,
    splits: Sequence[str],
    catalogue: Catalogue,
    boards: Sequence[PublishedBoard],
) -> _Row:
    typed = reference if isinstance(reference, str) else None
    published = {row.name for board in boards for row in board.rows}
    if typed and typed in published and not with_name(typed, catalogue.newest):
        return _Row(typed, typed, typed)
    found = {split: catalogue.seeds(reference, split) for split in splits}
    record = found[splits[0]][0].record
    if record.benchmark != catalogue.workspace.benchmark.name:
        raise BenchError(
            f"{record.name} is a run on another benchmark. Add --benchmark {record.benchmark}."
        )
    seeds = {split: _on_split(runs, split, catalogue) for split, runs in found.items()}
    return _Row(typed, record.name, record.name, record, seeds)


def _on_split(seeds: Seeds, split: str, catalogue: Catalogue) -> Seeds:
    record = seeds[0].record
    if all(run.record.split == split for run in seeds):
        return seeds
    found = list(filter(None, (catalogue.counterpart(run.record, split) for run in seeds)))
    if not found:
        command = seeds[-1].record.command(split, catalogue.workspace)
        remedy = f" To fill the gap: {command}" if record.kind == "run" else ""
        warn(f"{record.name} has no run on {split}.{remedy}")
    return found


def _name(rows: Sequence[_Row], names: Mapping[str, str]) -> None:
    records = {row: row.record for row in rows if row.record}
    for row, name in zip(records, distinct_names([*records.values()]), strict=True):
        row.name = name
    for key, name in names.items():
        meant = [row for row in rows if key == row.typed]
        meant = meant or [row for row, record in records.items() if with_name(key, [record])]
        if not meant:
            raise unknown("row to name", key, [row.typed or row.system for row in rows])
        for row in meant:
            row.name = one_line(name)
    shown = [row.name for row in rows]
    if not all(shown):
        raise BenchError("A row's name is empty. Give --name some text.")
    if twice := [name for name in shown if shown.count(name) > 1]:
        raise BenchError(f"Two rows are called {twice[0]}. Leave one out, or give it a --name.")


def _column(
    rows: Sequence[_Row], base: _Row | None, split: str, task: str, boards: Sequence[PublishedBoard]
) -> Iterator[TableScore]:
    scored = {
        row: seeds
        for row in rows
        if (seeds := row.seeds.get(split)) and all(task in run.scores for run in seeds)
    }
    runs = [run for seeds in scored.values() for run in seeds]
    if runs:
        require_alike(runs, [task])
    scores = {row: _mean(row, seeds, task) for row, seeds in scored.items()}
    others = [row for row in scored if row is not base]
    if base in scored:
        tests = [compare_seeds([scored[row], scored[base]], task, RESAMPLES)[0] for row in others]
        for row, test, p_value in zip(others, tests, holm([t.p_value for t in tests]), strict=True):
            scores[row] = replace(scores[row], difference=test.difference, p_value=p_value)
    elif base and others:
        warn(f"{base.system} has no score for {task} on {split}, so that column has no tests.")
    yield from scores.values()
    for board in (each for each in boards if (each.split, each.task) == (split, task)):
        yield from _published([row for row in rows if not row.seeds], board, runs)


def _mean(row: _Row, seeds: Seeds, task: str) -> TableScore:
    values = [run.scores[task].macro_f1 for run in seeds]
    return TableScore(
        row.name,
        row.system,
        seeds[0].record.split,
        task,
        fmean(values),
        signature=seeds[0].signature(task),
        sd=stdev(values) if len(values) > 1 else None,
        runs=[run.id for run in seeds],
        caveats=list(dict.fromkeys(caveat for run in seeds for caveat in run.record.caveats)),
    )


def _published(rows: Sequence[_Row], board: PublishedBoard, runs: Seeds) -> Iterator[TableScore]:
    figures = {each.name: each for each in board.rows}
    for row in (row for row in rows if row.system in figures):
        if runs and f"|data:{board.data}" not in runs[0].signature(board.task):
            raise BenchError(
                f"{row.system} was scored on the official {board.split}, and {runs[0].name} on "
                "other items or gold, so they can't share a column. Leave one of them out."
            )
        figure = figures[row.system]
        yield TableScore(
            row.name,
            row.system,
            board.split,
            board.task,
            float(figure.macro_f1),
            published_digits=len(str(figure.macro_f1).partition(".")[2]),
            source=figure.source,
        )


def _check_options(count: int, label: str, digits: int) -> None:
    if not 1 <= count <= MAX_ROWS:
        raise BenchError(f"Name 1 to {MAX_ROWS} runs for the rows. `bench runs` lists yours.")
    if not 1 <= digits <= MAX_DIGITS:
        raise BenchError(f"Give from 1 to {MAX_DIGITS} digits, not {digits}.")
    if not re.fullmatch(r"[A-Za-z0-9:._-]+", label):
        raise BenchError(f"{label!r} can't be a label in LaTeX. Use letters, digits and :._-")


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
