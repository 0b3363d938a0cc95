import shlex
from typing import Any

import click

from clarity_bench.cli import options


@click.group("plugin")
def command() -> None:
    """Start a plugin of your own, or check one."""


@command.command()
@click.argument("name")
@click.option("--neural", is_flag=True, help="A system on the shared runner.")
@click.option("--folder", type=click.Path(), help="Where to write it.  [default: NAME]")
def new(name: str, neural: bool, folder: str | None) -> None:
    """Write a package with a small system called NAME."""
    from clarity_bench import new_plugin

    path = new_plugin(name, neural=neural, folder=folder)
    click.echo(
        f"Wrote {path}. Next:\n"
        f"  pip install -e {shlex.quote(str(path.resolve()))}\n"
        f"  bench plugin check {name}\n"
        f"  bench run --system {name} --benchmark sample"
    )


@command.command()
@click.argument("name")
@click.option("--profile", help="A named configuration.  [default: quick, or the first]")
@options.set_option
@options.device_option
@click.option("--benchmark", default="sample", show_default=True, help="Whose rows to try it on.")
def check(name: str, benchmark: str, **arguments: Any) -> None:
    """Test a system against the plugin contract."""
    from clarity_bench import Workspace, check_system

    for passed in check_system(name, workspace=Workspace(benchmark), **arguments):
        click.echo(f"ok: {passed}")
