from typing import Any

import click

from clarity_bench.base.notices import printable
from clarity_bench.cli import options


@click.command("site")
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False),
    default="site",
    show_default=True,
    help="The folder to write.",
)
@click.option("--public", is_flag=True, help="Leave out the data's text and gold, for hosting.")
@options.with_workspace
def command(**arguments: Any) -> None:
    """Write the leaderboards, runs and items as a static site.

    It opens from a file or from any web server, and loads nothing from the network.
    """
    from clarity_bench import site

    click.echo(printable(str(site(**arguments))))
