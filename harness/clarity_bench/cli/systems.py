from typing import TYPE_CHECKING

import click

from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("systems")
@click.argument("name", required=False)
@options.format_option
@options.with_workspace
def command(name: str | None, format: str, workspace: "Workspace") -> None:
    """List the installed systems, or the settings of one."""
    from clarity_bench.plugin.registry import find_system, systems
    from clarity_bench.report.inventory import SystemsReport

    shown = [find_system(name)] if name else systems()
    click.echo(SystemsReport(shown, list(workspace.benchmark.tasks), bool(name)).render(format))
