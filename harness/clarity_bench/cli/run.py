import sys
from contextlib import redirect_stdout
from typing import Any

import click

from clarity_bench.cli import options


@click.command("run")
@click.option("--system", "systems", multiple=True, required=True, help="May be repeated.")
@click.option("--split", default="dev", show_default=True, help="dev, test, validation or cv.")
@options.seeds_option
@click.option("--train-extra", type=options.FILE, help="Further labelled rows to train on.")
@click.option("--refit", is_flag=True, help="Also fit again the weights that were pruned.")
@options.dry_run_option
@options.with_planning
@options.format_option
@options.with_workspace
def command(systems: list[str], seeds: int, dry_run: bool, format: str, **arguments: Any) -> None:
    """Fit a system if needed, then predict, score and store."""
    import clarity_bench as cb
    from clarity_bench.report.scores import RunReport, SeedsReport

    def show(runs: list[cb.Run]) -> None:
        is_alone = len(systems) == 1
        report = SeedsReport(runs) if seeds > 1 else RunReport(runs[0], by_class=is_alone)
        with redirect_stdout(stdout):
            click.echo(report.render(format) + ("" if is_alone or format == "json" else "\n"))

    if dry_run:
        for name in ("refit", "executor", "address"):  # it estimates for this machine
            del arguments[name]
        with options.working():
            report = cb.dry_run(systems, seeds=seeds, **arguments)
        click.echo(report.render(format))
        return
    stdout = sys.stdout
    with options.working():
        cb.run_all(systems, seeds=seeds, on_system_done=show, **arguments)
