from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("analyze")
@click.argument("run")
@click.option("--split", help="Which run a name means.  [default: dev]")
@click.option("--task", help="By default, each task.")
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Score each value of a declared column, or each year; may be repeated.",
)
@click.option(
    "--figure",
    metavar="NAME",
    help="What -o FILE.pdf, .svg or .png draws: confusion, calibration, slices, training or "
    "lengths.  [default: confusion; with --by, slices]",
)
@click.option("--tokenizer", help="The model whose tokens to count.  [default: the run's encoder]")
@options.with_output
@options.with_workspace
def command(
    run: str, figure: str | None, format: str | None, output: Path | None, **arguments: Any
) -> None:
    """Show where a run errs. With -o FILE.html, a page that also holds every item."""
    from clarity_bench import analyze

    report = analyze(run, **arguments)
    options.show(report.figure(figure) if figure else report, format, output)
