from typing import TYPE_CHECKING

import click

from clarity_bench.cli import options
from clarity_bench.progress import say, size

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("runs")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--prune", is_flag=True, help="Delete the weights of each RUN, or of the benchmark.")
@click.option("--prune-unfinished", is_flag=True, help="Delete what interrupted runs left.")
@click.option(
    "--prune-cache", is_flag=True, help="Delete the states and features of frozen models."
)
@click.option("--delete", is_flag=True, help="Delete each RUN, and weights that no other uses.")
@options.format_option
@options.with_workspace
def command(
    runs: list[str],
    prune: bool,
    prune_unfinished: bool,
    prune_cache: bool,
    delete: bool,
    format: str,
    workspace: "Workspace",
) -> None:
    """List the stored runs and their size, or free some of it.

    A pruned run keeps its predictions and scores, but needs a new fit for another split.
    """
    from clarity_bench.report.storage import StoreReport
    from clarity_bench.runs import catalogue

    if (delete and not runs) or (runs and not (delete or prune)):
        raise click.UsageError(
            "Name runs to --delete or --prune them; --delete needs at least one."
        )
    freed = 0
    if delete:
        freed += catalogue.delete(*runs, workspace=workspace)
    elif prune:
        freed += catalogue.prune(*runs, workspace=workspace)
    if prune_unfinished:
        freed += catalogue.prune(unfinished=True, workspace=workspace)
    if prune_cache:
        freed += catalogue.prune_cache(workspace=workspace)
    if delete or prune or prune_unfinished or prune_cache:
        say(f"Freed {size(freed)}.")
    click.echo(StoreReport(workspace.store).render(format))
