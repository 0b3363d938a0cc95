from typing import TYPE_CHECKING

import click

from clarity_bench.base.notices import say
from clarity_bench.base.progress import size
from clarity_bench.cli import options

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

    With --benchmark, only its runs are listed. A pruned run keeps its predictions and scores, but
    needs a new fit for another split.
    """
    import clarity_bench as cb

    if (delete and not runs) or (runs and not (delete or prune)):
        raise click.UsageError(
            "Name runs to --delete or --prune them; --delete needs at least one."
        )
    freed = 0
    if delete:
        freed += cb.delete(*runs, workspace=workspace)
    elif prune:
        freed += cb.prune(*runs, workspace=workspace)
    if prune_unfinished:
        freed += cb.prune(unfinished=True, workspace=workspace)
    if prune_cache:
        freed += cb.prune_cache(workspace=workspace)
    if delete or prune or prune_unfinished or prune_cache:
        say(f"Freed {size(freed)}.")
    source = click.get_current_context().get_parameter_source("benchmark")
    every_benchmark = source is click.core.ParameterSource.DEFAULT
    click.echo(
        cb.describe_store(every_benchmark=every_benchmark, workspace=workspace).render(format)
    )
