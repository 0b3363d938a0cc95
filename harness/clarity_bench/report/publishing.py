"""Copy runs into leaderboards/, and render its Markdown boards again."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from clarity_bench.data.declaration import HELD_OUT, benchmarks
from clarity_bench.errors import BenchError
from clarity_bench.files import replacing
from clarity_bench.registry import systems
from clarity_bench.report.base import Report
from clarity_bench.report.leaderboard import Leaderboard, gather
from clarity_bench.report.suites import Outcome, SuiteReport
from clarity_bench.runs.catalogue import find_seeds
from clarity_bench.runs.committed import FOLDER, Result, commit, committed_results
from clarity_bench.runs.record import Run, run_name
from clarity_bench.runs.workspace import PathLike, Workspace
from clarity_bench.studies.declaration import Suite, suites

NOTICE = "`bench publish` writes this page from the runs in `runs/`. Don't edit it."


def publish(
    *runs: str | Run,
    split: str | None = None,
    to: PathLike = FOLDER,
    workspace: Workspace | None = None,
) -> list[Path]:
    """Give the paths written. A name brings all its seeds. Without runs, only render the pages."""
    root = Path(to)
    workspace = workspace or Workspace()
    found = [
        run
        for each in runs
        for run in (
            find_seeds(each, split or "dev", workspace) if isinstance(each, str) else [each]
        )
    ]
    for run in found:
        if split not in (None, run.record.split):
            raise BenchError(f"{run.name} has no run on {split}. Make one with --split {split}.")
    folders = [commit(run, root) for run in found]
    pages = render_pages(committed_results(root))
    for name, text in pages.items():
        path = root / name
        if path.exists() and NOTICE not in path.read_text("utf-8", errors="replace"):
            raise BenchError(f"{path} isn't a rendered page, so it stays. Move it, or use --to.")
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", newline="\n")
    return [*folders, *(root / name for name in pages)]


def render_pages(results: Sequence[Result]) -> dict[str, str]:
    boards = [
        board
        for benchmark in benchmarks().values()
        for board in gather(
            benchmark, [*benchmark.splits, *HELD_OUT], list(benchmark.tasks), results
        )
        if board.rows
    ]
    reports = [report for suite in suites().values() for report in _suite_reports(suite, results)]
    pages: dict[str, tuple[str, Sequence[Report]]] = {
        "README.md": ("Leaderboards", [Leaderboard(boards)]),
        "suites.md": ("Suites", reports),
    }
    return {
        name: "\n\n".join([f"# {title}", NOTICE, *(r.render("markdown") for r in parts)]) + "\n"
        for name, (title, parts) in pages.items()
    }


def _suite_reports(suite: Suite, results: Sequence[Result]) -> Iterator[SuiteReport]:
    """The suite under each profile for which most of its rows are committed."""
    installed = {system.name: system for system in systems()}
    own = [r for r in results if r.record.benchmark == suite.benchmark and not r.record.repeat]
    for profile in sorted({result.record.profile for result in own if result.record.profile}):
        outcomes = []
        for row in suite.rows:
            base = installed[row.system].profiles.get(profile) if row.system in installed else None
            if base is not None and row.only_for in (None, profile):
                overrides = base.override(row.settings(profile)).differences(base)
                name = run_name(row.system, profile, overrides)
                found = {r.record.split: r for r in own if r.record.name == name and r.scores}
                wanted = suite.splits_for.get(profile, suite.splits)
                kept = {split: found[split] for split in wanted if split in found}
                outcomes.append(Outcome(row, name if kept else f"{name} (not run)", kept))
        if 2 * sum(bool(outcome.results) for outcome in outcomes) > len(outcomes):
            yield SuiteReport(suite, suite.benchmark, outcomes)
