from typing import TYPE_CHECKING

import click

from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("data")
@options.format_option
@options.with_workspace
def command(format: str, workspace: "Workspace") -> None:
    """Show the data's sizes, label counts and annotator agreement."""
    from clarity_bench import describe_data

    click.echo(describe_data(workspace=workspace).render(format))
