from pathlib import Path
from typing import TYPE_CHECKING

import click

from clarity_bench.base.notices import say
from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("save")
@click.argument("run")
@click.argument("folder", type=click.Path(path_type=Path))
@options.with_workspace
def command(run: str, folder: Path, workspace: "Workspace") -> None:
    """Save a fitted system, for `bench predict FOLDER` on any machine."""
    from clarity_bench import load

    with options.working():
        load(run, workspace=workspace).save(folder)
    say(f"Wrote {folder}.")
