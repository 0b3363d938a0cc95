from pathlib import Path
from typing import Any

import click

from clarity_bench.cli import options


@click.command("reproduce")
@click.argument("run")
@click.option("--split", help="Which run a name means.  [default: dev]")
@options.set_option
@click.option("--train-extra", type=options.FILE, help="The further rows that it trained on.")
@click.option("--keep", type=click.Path(), help="Keep the new run in this new folder, as a store.")
@options.device_option
@options.with_output
@options.with_workspace
def command(run: str, format: str | None, output: Path | None, **arguments: Any) -> None:
    """Fit a run again from its record, and tell how far the two agree.

    RUN is a stored or committed run's name or id, a run's folder, or its run.json. It trains from
    the start, which takes as long as the run did, and changes no stored run.
    """
    from clarity_bench import reproduce

    with options.working():
        report = reproduce(run, **arguments)
    options.show(report, format, output)
