from pathlib import Path
from typing import Any

import click

from clarity_bench.base.errors import BenchError
from clarity_bench.cli import options


@click.command("suite")
@click.argument("name", required=False)
@click.option("--split", "splits", multiple=True, help="In place of the suite's; may be repeated.")
@options.seeds_option
@options.dry_run_option
@options.with_planning
@options.with_output
@options.with_workspace
def command(
    name: str | None, splits: list[str], format: str | None, output: Path | None, **arguments: Any
) -> None:
    """Run an ablation table beside its published figures, or list the suites."""
    from clarity_bench import list_suites, run_suite

    if name is None:
        options.show(list_suites(), format, output)
        return
    with options.working():
        report = run_suite(name, *splits, **arguments)
    options.show(report, format, output)
    if report.failures:
        causes = "".join(f"\n  {row}: {cause}" for row, cause in report.failures.items())
        raise BenchError(f"Some rows failed. The same command retries only these:{causes}")
