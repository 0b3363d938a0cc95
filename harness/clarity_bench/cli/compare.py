from typing import TYPE_CHECKING

import click

from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("compare")
@click.option("--split", "splits", multiple=True, help="May be repeated.  [default: dev]")
@click.option("--task", help="By default, each task.")
@options.format_option
@options.with_workspace
def command(splits: list[str], task: str | None, format: str, workspace: "Workspace") -> None:
    """Rank your runs beside the published results."""
    from clarity_bench import leaderboard

    click.echo(leaderboard(*splits, task=task, workspace=workspace).render(format))
