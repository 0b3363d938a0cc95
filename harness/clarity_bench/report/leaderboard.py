"""Gather the boards of a benchmark. Only like is ranked with like."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from operator import attrgetter
from typing import Any

from clarity_bench.data.declaration import Benchmark
from clarity_bench.plugin.registry import systems
from clarity_bench.report.boards import Board, BoardRow, published_rows, ranked, run_row
from clarity_bench.report.published import PublishedBoard, published_boards
from clarity_bench.report.render.tables import Figure, Table
from clarity_bench.report.view import Report
from clarity_bench.store.committed import Result
from clarity_bench.store.record import run_name


def gather(
    benchmark: Benchmark, splits: Sequence[str], tasks: Sequence[str], results: Sequence[Result]
) -> list[Board]:
    published = {(each.benchmark, each.split, each.task): each for each in published_boards()}
    return [
        board
        for split in splits
        for task in tasks
        for board in _boards(
            benchmark, split, task, results, published.get((benchmark.name, split, task))
        )
    ]


def _boards(
    benchmark: Benchmark,
    split: str,
    task: str,
    results: Sequence[Result],
    published: PublishedBoard | None,
) -> Iterator[Board]:
    """A board for each signature: usually one."""
    alike: dict[str | None, list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda result: result.record.repeat):
        record = result.record
        if (record.benchmark, record.split) == (benchmark.name, split) and task in result.scores:
            alike[result.scores[task]["signature"]].append(result)
    official = [key for key in alike if published and f"|data:{published.data}" in str(key)]
    if not alike or (published and not official):
        official = [None]
    for signature in dict.fromkeys([*official, *alike]):
        members = alike[signature]
        rows = _run_rows(members, task)
        notes = [f"{benchmark.description}."] if benchmark.description and not benchmark.hub else []
        if len({row.name for row in rows}) < len(rows):
            notes.append("Where your run differs from the committed one of its name, both show.")
        if published and signature in official:
            rows += published_rows(published)
            notes += _published_notes(published)
            if members and (missing := _not_run(task, members)):
                notes.append(f"Not run: {', '.join(missing)}.")
        elif published:
            notes.append("These runs' data differs from the official split, so they stand apart.")
        if not rows:
            notes.append("No scored run yet. `bench run` and `bench score --name` make them.")
        yield Board(benchmark.name, split, task, signature, ranked(rows), notes)


def _run_rows(results: Sequence[Result], task: str) -> list[BoardRow]:
    """One for the seeds of each recipe. Only an equal rerun stands in for a committed row."""
    seeds: dict[tuple[bool, str], list[Result]] = defaultdict(list)
    for result in results:
        seeds[result.folder is not None, result.record.recipe].append(result)

    def figures(each: Sequence[Result]) -> set[tuple[str, float]]:
        return {(result.record.id, result.scores[task]["macro_f1"]) for result in each}

    return [
        run_row(each, task)
        for (is_committed, recipe), each in seeds.items()
        if not (is_committed and figures(each) <= figures(seeds.get((False, recipe), ())))
    ]


def _not_run(task: str, results: Sequence[Result]) -> list[str]:
    """The profiles of the built-in systems that a board lacks."""
    present = {result.record.name for result in results}
    return [
        name
        for system in systems()
        if system.package == "clarity-bench" and task in (system.tasks or [task])
        for profile in system.profiles
        if (name := run_name(system.name, profile, {})) not in present
    ]


def _published_notes(published: PublishedBoard) -> Iterator[str]:
    yield "The published list is partial, so # is a place in this table, not an official rank."
    if published.teams:
        yield f"The official ranking had {published.teams} teams."
    if published.annotators:
        yield (
            "An annotator is scored against the other two, and is unranked. Compare that only "
            "with a system's mean against two annotators, which `bench analyze` gives."
        )


@dataclass(frozen=True)
class Leaderboard(Report):
    title = "Leaderboards"
    boards: Sequence[Board]

    @property
    def rows(self) -> list[BoardRow]:
        return [row for board in self.boards for row in board.rows]

    def data(self) -> dict[str, Any]:
        rows = [
            asdict(row) | {"signature": board.signature}
            for board in self.boards
            for row in board.rows
        ]
        return {"rows": rows, "pairs": []}

    def tables(self) -> list[Table]:
        return [board.table() for board in self.boards]

    def sections(self) -> Iterator[Table | Figure]:
        from clarity_bench.report.render import plots

        for board in self.boards:
            yield board.table()
            points = [plots.Point(*attrgetter(*plots.Point._fields)(row)) for row in board.rows]
            yield from plots.board_figures(points)

    def sheets(self) -> list[Table]:
        aside = "ci95", "digits", "caveats"
        plain = [each.name for each in fields(BoardRow) if each.name not in aside]
        rows = [
            [
                *(row[name] for name in plain),
                *(row["ci95"] or (None, None)),
                row["signature"],
                "; ".join(row["caveats"]),
            ]
            for row in self.data()["rows"]
        ]
        columns = [*plain, "ci95_low", "ci95_high", "signature", "caveats"]
        return [Table("Leaderboard", columns, rows)]
