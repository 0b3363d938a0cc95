from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("table")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--name",
    "names",
    type=(str, str),
    multiple=True,
    metavar="RUN NAME",
    help="What to call a row; may be repeated.",
)
@click.option("--split", "splits", multiple=True, help="May be repeated.  [default: dev]")
@click.option("--task", "tasks", multiple=True, help="May be repeated.  [default: each task]")
@click.option("--baseline", metavar="RUN", help="Mark the scores that differ from this run's.")
@click.option("--caption", help="The start of the caption.")
@click.option("--label", default="tab:results", show_default=True, help="For LaTeX's \\ref.")
@click.option("--digits", default=3, show_default=True, help="After the decimal point.")
@click.option("--wide", is_flag=True, help="In LaTeX, span both columns of the page.")
@options.with_output
@options.with_workspace
def command(
    runs: list[str],
    names: list[tuple[str, str]],
    format: str | None,
    output: Path | None,
    **arguments: Any,
) -> None:
    """Make a paper's table of results, in LaTeX or Markdown.

    Each RUN is a row: a name, which brings all its seeds, the id of one run, or the name of a
    published result as `bench compare` shows it.
    """
    from clarity_bench import table

    options.show(table(*runs, names=dict(names), **arguments), format, output)
