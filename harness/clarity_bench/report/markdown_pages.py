"""The Markdown pages of leaderboards/, and the table of results in the README."""

import re
from collections.abc import Iterator, Sequence

from clarity_bench.data.declaration import HELD_OUT, benchmarks
from clarity_bench.data.suites import Suite, suites
from clarity_bench.plugin.registry import declarations, systems
from clarity_bench.plugin.settings import Role
from clarity_bench.report.gathering import gather
from clarity_bench.report.leaderboard import Leaderboard
from clarity_bench.report.render.tables import markdown
from clarity_bench.report.suites import Outcome, SuiteReport
from clarity_bench.report.summary import summary_table
from clarity_bench.report.view import Report
from clarity_bench.store.committed import Result
from clarity_bench.store.record import run_name

NOTICE = "`bench publish` writes this page from the runs in `runs/`. Don't edit it."
RESULTS = re.compile(r"(?<=<!-- results -->).*?(?=<!-- /results -->)", re.DOTALL)


def with_results(readme: str, results: Sequence[Result]) -> str:
    """The text with today's table between its markers."""
    _title, grid = markdown(summary_table(results)).split("\n\n")
    return RESULTS.sub(lambda _: f"\n\n{grid}\n\n", readme)


def render_pages(results: Sequence[Result]) -> dict[str, str]:
    boards = [
        board
        for benchmark in benchmarks(declarations()).values()
        for board in gather(
            benchmark,
            [*benchmark.splits, *HELD_OUT],
            list(benchmark.tasks),
            results,
            ablations=True,
        )
        if board.rows
    ]
    reports = [
        report
        for suite in suites(declarations()).values()
        for report in _suite_reports(suite, results)
    ]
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
                changes = base.override(row.settings(profile)).differences(base)
                overrides = {k: v for k, v in changes.items() if k not in base.names(Role.LOCAL)}
                name = run_name(row.system, profile, overrides)
                found = {r.record.split: [r] for r in own if r.record.name == name and r.scores}
                wanted = suite.splits_for.get(profile, suite.splits)
                kept = {split: found[split] for split in wanted if split in found}
                outcomes.append(Outcome(row, name if kept else f"{name} (not run)", kept))
        if 2 * sum(bool(outcome.results) for outcome in outcomes) > len(outcomes):
            yield SuiteReport(suite, suite.benchmark, outcomes)
