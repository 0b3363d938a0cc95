"""Gather the boards of a benchmark. Only like is ranked with like."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from clarity_bench.data.declaration import Benchmark
from clarity_bench.registry import systems
from clarity_bench.report.base import Figure, Report
from clarity_bench.report.boards import Board, Row, published_rows, ranked, run_row
from clarity_bench.report.published import PublishedBoard, published_boards
from clarity_bench.report.tables import Table
from clarity_bench.runs.catalogue import records
from clarity_bench.runs.committed import Result, committed_results
from clarity_bench.runs.record import Run, run_name
from clarity_bench.runs.workspace import Workspace


def leaderboard(
    *splits: str, task: str | None = None, workspace: Workspace | None = None
) -> "Leaderboard":
    """The boards of these splits (by default, dev). It needs neither the data nor a network."""
    workspace = workspace or Workspace()
    benchmark, splits = workspace.benchmark, splits or ("dev",)
    for split in splits:
        if split not in benchmark.splits:
            benchmark.check_split(split)
    own = [
        Result.of(Run.read(workspace.store, record.id))
        for record in records(workspace.store)
        if record.benchmark == benchmark.name and record.split in splits and not record.limit
    ]
    results = {result.record.id: result for result in (*committed_results(), *own)}
    tasks = [benchmark.task(task).name] if task else list(benchmark.tasks)
    return Leaderboard(gather(benchmark, splits, tasks, list(results.values())))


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
        seeds: dict[str, dict[int, Result]] = defaultdict(dict)
        for result in members:  # one run may be stored twice, if another task got its gold later
            seeds[result.record.recipe][result.record.repeat] = result
        rows = [run_row(list(each.values()), task) for each in seeds.values()]
        caveats = dict.fromkeys(caveat for each in members for caveat in each.record.caveats)
        notes = [f"{benchmark.description}."] * bool(benchmark.description and not benchmark.hub)
        notes += [f"Some scores are {caveat}." for caveat in caveats]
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
    def rows(self) -> list[Row]:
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
        from clarity_bench.report import plots

        for board in self.boards:
            yield board.table()
            yield from plots.board_figures(board)

    def sheets(self) -> list[Table]:
        plain = [each.name for each in fields(Row) if each.name not in ("ci95", "digits")]
        rows = [
            [*(row[name] for name in plain), *(row["ci95"] or (None, None)), row["signature"]]
            for row in self.data()["rows"]
        ]
        return [Table("Leaderboard", [*plain, "ci95_low", "ci95_high", "signature"], rows)]
