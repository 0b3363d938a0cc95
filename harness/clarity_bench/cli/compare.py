from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("compare")
@click.argument("runs", nargs=-1, metavar="[RUN RUN ...]")
@click.option(
    "--split", "splits", multiple=True, help="May be repeated for boards.  [default: dev]"
)
@click.option("--task", help="By default, each task.")
@click.option("--resamples", default=10_000, show_default=True, help="For paired tests.")
@options.with_output
@options.with_workspace
def command(
    runs: list[str],
    splits: list[str],
    resamples: int,
    format: str | None,
    output: Path | None,
    **arguments: Any,
) -> None:
    """Show the leaderboard, or test the named runs against each other.

    RUN is an id, a unique prefix of one, or a name.
    """
    from clarity_bench import compare, leaderboard

    if not runs:
        options.show(leaderboard(*splits, **arguments), format, output)
    elif len(splits) > 1:
        raise click.UsageError("Runs are compared on one split at a time. Give --split once.")
    else:
        split = splits[0] if splits else None
        options.show(compare(*runs, split=split, resamples=resamples, **arguments), format, output)
