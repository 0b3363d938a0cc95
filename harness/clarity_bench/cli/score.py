from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("score")
@click.argument("file", type=options.FILE)
@click.option("--split", default="dev", show_default=True, help="The split that was predicted.")
@click.option("--task", help="By default, each task whose labels the file holds.")
@click.option("--column", help="The column or field of the predictions, if there are several.")
@click.option("--name", help="Store the predictions as a run with this name.")
@click.option("--allow-invalid", is_flag=True, help="Count an unknown label as a miss.")
@click.option("--partial", is_flag=True, help="Score the items that FILE has, unranked.")
@options.format_option
@options.with_workspace
def command(file: Path, format: str, **arguments: Any) -> None:
    """Score another tool's predictions.

    FILE holds a label on each line, or is a workbook, CSV, TSV, JSON, JSON Lines or Parquet. It
    may be zipped.
    """
    from clarity_bench import score
    from clarity_bench.report.scores import RunReport

    run = score(file, **arguments)
    click.echo(RunReport(run, bool(arguments["name"]), columns=run.columns).render(format))
