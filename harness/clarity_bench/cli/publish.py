from typing import Any

import click

from clarity_bench.base.notices import printable
from clarity_bench.cli import options


@click.command("publish")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--split", help="Which run a name means.  [default: dev]")
@click.option("--to", type=click.Path(file_okay=False), default="leaderboards", show_default=True)
@options.with_workspace
def command(runs: list[str], **arguments: Any) -> None:
    """Copy runs into leaderboards/, and render its boards again.

    The copy holds predictions, scores and provenance, and none of the data's text or gold.
    Nothing is uploaded.
    """
    from clarity_bench import publish

    for path in publish(*runs, **arguments):
        click.echo(printable(str(path)))
