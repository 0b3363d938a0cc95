from typing import Any

import click

from clarity_bench.cli import options


def _numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(each, param, ctx) for each in text.split(",")]


@click.command("ensemble")
@click.argument("runs", nargs=-1, metavar="RUN RUN...")
@click.option("--split", default="dev", show_default=True, help="dev, test, validation or cv.")
@click.option("--name", help="The new run's name.  [default: from its members]")
@click.option("--weights", metavar="2,1,...", callback=_numbers, help="One for each RUN.")
@click.option("--method", help="mean, vote or stack.  [default: mean, if all have probabilities]")
@options.device_option
@options.format_option
@options.with_workspace
def command(runs: list[str], format: str, **arguments: Any) -> None:
    """Join stored runs into a new one, without training."""
    from clarity_bench import ensemble
    from clarity_bench.report.scores import RunReport

    with options.working():
        run = ensemble(*runs, **arguments)
    click.echo(RunReport(run).render(format))
