"""The README's table: published figures beside ours."""

from collections.abc import Sequence
from statistics import fmean

from clarity_bench.report.published import SummaryRow, published_boards, published_results
from clarity_bench.report.render.tables import Table
from clarity_bench.store.committed import Result


def summary_table(results: Sequence[Result]) -> Table:
    published = published_results()
    tasks = list(dict.fromkeys(board.task for board in published.boards))
    rows = [
        [each.split, *_theirs(each, tasks), each.run, _ours(each, tasks, results)]
        for each in published.summary
    ]
    scores = " / ".join(tasks)
    return Table("Macro-F1", ["split", "published system", scores, "our run", scores], rows)


def _theirs(summary_row: SummaryRow, tasks: Sequence[str]) -> tuple[str, str]:
    """The system's name with its method, and its figures."""
    rows = [
        (board, row)
        for board in published_boards(summary_row.benchmark)
        for row in board.rows
        if row.name == summary_row.published
    ]
    figures = {board.task: row.macro_f1 for board, row in rows if board.split == summary_row.split}
    figures |= summary_row.macro_f1
    method = next((f": {row.method}" for _, row in rows if row.method), "")
    return summary_row.published + method, " / ".join(str(figures.get(task, "-")) for task in tasks)


def _ours(summary_row: SummaryRow, tasks: Sequence[str], results: Sequence[Result]) -> str:
    wanted = summary_row.benchmark, summary_row.split, summary_row.run
    seeds = [r for r in results if (r.record.benchmark, r.record.split, r.record.name) == wanted]
    if not seeds:
        return "not run"
    if not any(result.scores for result in seeds):
        return "run; the gold isn't public"

    def mean(task: str) -> str:
        """Papers report cross-validation as the mean of the folds."""
        figures = [result.scores[task] for result in seeds if task in result.scores]
        values = [each.get("fold_mean", each["macro_f1"]) for each in figures]
        return f"{fmean(values):.3f}" if values else "-"

    return " / ".join(map(mean, tasks))
