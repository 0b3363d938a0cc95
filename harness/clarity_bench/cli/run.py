from typing import TYPE_CHECKING

import click

from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("run")
@click.option("--system", "systems", multiple=True, required=True, help="May be repeated.")
@click.option("--split", default="dev", show_default=True, help="dev, test, validation or cv.")
@options.profile_option
@options.set_option
@click.option("--seeds", default=1, metavar="N", help="Independent runs, with mean and deviation.")
@options.device_option
@options.limit_option
@options.format_option
@options.with_workspace
def command(
    systems: list[str],
    split: str,
    profile: str | None,
    settings: dict[str, str],
    seeds: int,
    device: str,
    limit: int | None,
    format: str,
    workspace: "Workspace",
) -> None:
    """Fit a system if needed, then predict, score and store."""
    from clarity_bench.report.scores import RunReport, SeedsReport
    from clarity_bench.runs.execution import execute, make_plans

    plans = make_plans(systems, split, profile, settings, device, limit, seeds, workspace)
    for start in range(0, len(plans), seeds):
        runs = [execute(plan, split) for plan in plans[start : start + seeds]]
        report = SeedsReport(runs) if seeds > 1 else RunReport(runs[0], by_class=len(plans) == 1)
        click.echo(("\n" if start and format != "json" else "") + report.render(format))
