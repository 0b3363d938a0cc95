from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options
from clarity_bench.errors import BenchError


@click.command("suite")
@click.argument("name", required=False)
@click.option("--split", "splits", multiple=True, help="In place of the suite's; may be repeated.")
@click.option("--dry-run", is_flag=True, help="List the jobs, with their time and disk.")
@options.with_planning
@options.with_output
@options.with_workspace
def command(
    name: str | None, splits: list[str], format: str | None, output: Path | None, **arguments: Any
) -> None:
    """Run an ablation table beside its published figures, or list the suites."""
    from clarity_bench import run_suite
    from clarity_bench.report.suites import SuiteList
    from clarity_bench.studies.declaration import suites

    if name is None:
        options.show(SuiteList(list(suites().values())), format, output)
        return
    with options.working():
        report = run_suite(name, *splits, **arguments)
    options.show(report, format, output)
    if report.failures:
        causes = "".join(f"\n  {row}: {cause}" for row, cause in report.failures.items())
        raise BenchError(f"Some rows failed. The same command retries only these:{causes}")
