from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("analyze")
@click.argument("run")
@click.option("--split", help="Which run a name means.  [default: dev]")
@click.option("--task", help="By default, each task.")
@click.option("--tokenizer", help="The model whose tokens to count.  [default: the run's encoder]")
@options.with_output
@options.with_workspace
def command(run: str, format: str | None, output: Path | None, **arguments: Any) -> None:
    """Show where a run errs. The HTML page adds figures and every item."""
    from clarity_bench import analyze

    options.show(analyze(run, **arguments), format, output)
