"""Options that several commands share."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clarity_bench.base.notices import say

if TYPE_CHECKING:
    from clarity_bench.report.view import Report

Command = Callable[..., None]
FORMATS = ("terminal", "json", "markdown", "latex", "csv")
FORCE = "Let -o replace a file of another kind."
FILE = click.Path(dir_okay=False, path_type=Path)


def with_workspace(command: Command) -> Command:
    """Pass the command a `workspace`."""
    folder = click.Path(file_okay=False)

    @wraps(command)
    def wrapper(benchmark: str, data_dir: str | None, runs_dir: str | None, **rest: Any) -> None:
        from clarity_bench import Workspace

        command(workspace=Workspace(benchmark, data_dir, runs_dir), **rest)

    options = [
        click.option("--runs-dir", type=folder, help="The run store.  [env: BENCH_RUNS_DIR]"),
        click.option(
            "--data-dir", type=folder, help="A copy of the hub's data.  [env: BENCH_DATA_DIR]"
        ),
        click.option("--benchmark", default="clarity", show_default=True, help="Such as sample."),
    ]
    for option in options:
        wrapper = option(wrapper)
    return wrapper


def with_output(command: Command) -> Command:
    """Pass the command a `format` and an `output`, for `show`."""
    formats = click.Choice([*FORMATS, "html"], case_sensitive=False)
    command = click.option("--force", is_flag=True, expose_value=False, callback=_keep, help=FORCE)(
        command
    )
    command = click.option("-o", "--output", type=FILE, help="Write to this file.")(command)
    return click.option("--format", type=formats, help="By default, the file's own.")(command)


def _keep(ctx: click.Context, param: click.Parameter, force: bool) -> None:
    ctx.meta["force"] = force


def show(report: "Report", format: str | None, output: Path | None) -> None:
    if output is None:
        click.echo(report.render(format or "terminal"))
    else:
        report.save(output, format, force=click.get_current_context().meta["force"])
        say(f"Wrote {output}.")


def working() -> AbstractContextManager[object]:
    """Meanwhile, what a plugin or Ray prints goes to stderr, so that stdout holds only results."""
    return redirect_stdout(sys.stderr)


def _assignments(ctx: click.Context, param: click.Parameter, pairs: list[str]) -> dict[str, str]:
    found = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} has no value. Write it as NAME=VALUE.")
        system, dot, setting = name.strip().rpartition(".")
        found[system + dot + setting.replace("-", "_")] = value.strip()
    return found


format_option = click.option(
    "--format", type=click.Choice(FORMATS, case_sensitive=False), default="terminal"
)
force_option = click.option("--force", is_flag=True, help=FORCE)
device_option = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps."
)
seeds_option = click.option(
    "--seeds", default=1, metavar="N", help="Independent runs, with mean and deviation."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Only list the jobs, with their time, disk and tokens."
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_assignments,
    help="Change a setting, or SYSTEM.SETTING of one system; may be repeated.",
)


def with_planning(command: Command) -> Command:
    """The options of every command that trains: what to run, where, and on how many rows."""
    options = [
        click.option("--profile", help="A named configuration.  [default: what suits the device]"),
        set_option,
        device_option,
        click.option(
            "--executor",
            default="local",
            show_default=True,
            help="Where the jobs run: local or ray.",
        ),
        click.option("--address", help="Ray's cluster.  [default: a local instance]"),
        click.option(
            "--limit",
            type=int,
            metavar="N",
            help="A trial: train on N rows and score the first N. Never ranked or exported.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
