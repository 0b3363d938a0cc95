from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("compare")
@click.argument("runs", nargs=-1, metavar="[RUN RUN ...]")
@click.option(
    "--split",
    "splits",
    multiple=True,
    help="May be repeated for boards.  [default: dev; for boards also the official ranking]",
)
@click.option("--task", help="By default, each task.")
@click.option("--ablations", is_flag=True, help="Also rank the runs with changed settings.")
@click.option(
    "--figure",
    metavar="NAME",
    help="What -o FILE.pdf, .svg or .png draws: intervals or cost.  [default: intervals]",
)
@click.option("--resamples", default=10_000, show_default=True, help="For paired tests.")
@options.with_output
@options.with_workspace
def command(
    runs: list[str],
    splits: list[str],
    ablations: bool,
    figure: str | None,
    resamples: int,
    format: str | None,
    output: Path | None,
    **arguments: Any,
) -> None:
    """Show the leaderboard, or test the named runs against each other.

    RUN is a name, which brings all its seeds, or the id of one run (a unique prefix will do).
    """
    from clarity_bench import compare, leaderboard

    if runs and len(splits) > 1:
        raise click.UsageError("Runs are compared on one split at a time. Give --split once.")
    report = (
        compare(*runs, split=splits[0] if splits else None, resamples=resamples, **arguments)
        if runs
        else leaderboard(*splits, ablations=ablations, **arguments)
    )
    options.show(report.figure(figure) if figure else report, format, output)
