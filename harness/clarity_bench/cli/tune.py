from typing import Any

import click

from clarity_bench.cli import options


@click.command("tune")
@click.option("--system", required=True, help="One that declares a search space.")
@click.option("--split", default="validation", show_default=True, help="validation or cv.")
@click.option("--trials", default=18, show_default=True, help="In all.")
@click.option(
    "--strategy",
    default="two-phase",
    show_default=True,
    help="two-phase (random: broad, then narrow around the best) or tpe.",
)
@click.option("--seed", default=0, show_default=True, help="The seed of the search itself.")
@options.with_planning
@options.format_option
@options.with_workspace
def command(format: str, **arguments: Any) -> None:
    """Search a system's settings on training data. A setting given with --set stays fixed."""
    from clarity_bench import tune

    with options.working():
        report = tune(**arguments)
    click.echo(report.render(format))
