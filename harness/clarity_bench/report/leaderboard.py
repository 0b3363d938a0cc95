"""Several boards as one report."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from clarity_bench.report.boards import Board, BoardRow, hardware_marks, split_in_words
from clarity_bench.report.render import plots
from clarity_bench.report.render.page import Part, Section
from clarity_bench.report.render.picture import Plot
from clarity_bench.report.render.plots import Point
from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report

MOST_POINTS = 15
"""More can't be told apart in a plot of cost."""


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

    def sheets(self) -> list[Table]:
        aside = "ci95", "digits", "caveats", "ablation_of"
        plain = [each.name for each in fields(BoardRow) if each.name not in aside]
        rows = [
            [
                *(row[name] for name in plain),
                *(row["ci95"] or (None, None)),
                row["signature"],
                "; ".join(row["caveats"]),
                row["ablation_of"],
            ]
            for row in self.data()["rows"]
        ]
        columns = [*plain, "ci95_low", "ci95_high", "signature", "caveats", "ablation_of"]
        return [Table("Leaderboard", columns, rows)]

    def sections(self) -> list[Section]:
        return [self.part(page_of=lambda row: None, method_of=lambda row: row.method)]

    def part(
        self, page_of: Callable[[BoardRow], str | None], method_of: Callable[[BoardRow], str | None]
    ) -> Part:
        """The boards under tabs, with each row's link and description."""
        official = {board.split for board in self.boards if board.is_official}
        splits = {
            split: f"Official {split}" if split in official else split_in_words(split).capitalize()
            for split in (board.split for board in self.boards)
        }
        context = {
            "boards": self.boards,
            "splits": splits,
            "tasks": {board.task: board.task.capitalize() for board in self.boards},
            "page_of": page_of,
            "method_of": method_of,
            "hardware_marks": hardware_marks,
            "cost_plots": _cost_plots,
        }
        return Part("boards", context)

    def plots(self) -> dict[str, list[Plot]]:
        boards = [board for board in self.boards if board.rows]
        return {
            "intervals": [plots.intervals(each.title, _points(each.shown)) for each in boards],
            "cost": [plot for board in boards for plot in _cost_plots(board)],
        }


def _points(rows: Sequence[BoardRow]) -> list[Point]:
    return [
        Point(row.name, row.macro_f1, row.bounds, row.origin, row.sd is not None, row.train_seconds)
        for row in rows
    ]


def _cost_plots(board: Board) -> list[Plot]:
    """One for each machine on which several systems were trained, with the best of them."""
    trained = {
        machine: [row for row in board.shown if row.hardware == machine]
        for machine in hardware_marks(board.shown)
    }
    return [
        plots.cost(
            board.title + (f": the best {MOST_POINTS}" if len(rows) > MOST_POINTS else ""),
            machine,
            _points(rows[:MOST_POINTS]),
        )
        for machine, rows in trained.items()
        if len(rows) > 1
    ]
